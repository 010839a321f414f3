/**
 * What each thread waits for, and who must act to end the wait.
 *
 * Decoders see only the snapshot, so the same code serves live processes and cores. They rest on
 * exported names, addresses and values, and never on a value alone.
 */
#pragma once

#include <pyhang/cuda.h>
#include <pyhang/model.h>
#include <pyhang/program.h>

/** For a wait that names no holder itself: how to look for one. */
enum seeking {
	SEEKS_NOTHING,
	SEEKS_PYTHON_LOCK,
	SEEKS_OWNED_LOCK,
	SEEKS_PYTHON_SIGNAL,
	SEEKS_NATIVE_LOCK,
	SEEKS_NATIVE_SIGNAL
};

/** All that the earlier stages know of one thread. */
struct actor {
	struct thread *thread;
	struct native_stack stack;
	struct python_thread **states; /**< Array. */
	struct call *calls;	       /**< Array: both kinds of frame. */
	struct cuda_activity cuda;
	struct python_gil *gil; /**< The GIL that it holds, or NULL. */
	const char *name, *housekeeping;
	addr_t loop; /**< The event loop that it runs, or 0. */
	bool in_loop_callback;
	/* Set by waits_decode(). */
	const char *activity;
	struct wait *wait; /**< Or NULL. */
	const struct wait *gate;
	enum seeking seeks;
	addr_t sought;
	addr_t *futures;     /**< Array. */
	actor_id *could_act; /**< Array: all that can get at what it seeks. */
};

struct task {
	struct python_task python;
	actor_id id;
	struct actor *host;   /**< The thread that it runs on, or NULL. */
	const char *activity; /**< Set by waits_decode(). */
};

/** One snapshot of one process, read. */
struct scene {
	struct process *process;
	struct native *native;
	struct python *python; /**< NULL if it is not Python. */
	struct python_snapshot *snapshot;
	struct actor *actors; /**< Array, in the order of process->threads. */
	struct task *tasks;   /**< Array. */
	/* What the decoders remember. */
	struct map by_id, completers;
	bool sought_requester;
	actor_id *requesters;
};

/** Unwinds and reads the process's current snapshot. */
struct scene *scene_read(struct process *process, struct native *native, struct python *python);
/** The waits of all threads and tasks, as an array. */
struct wait *waits_decode(struct scene *scene);
