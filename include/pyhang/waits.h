/**
 * What each thread waits for, and who must act to end the wait.
 *
 * Decoders see only the snapshot, so the same code serves live processes and cores. They rest on
 * exported names, addresses and values, and never on a value alone.
 */
#pragma once

#include <pyhang/cuda.h>
#include <pyhang/model.h>
#include <pyhang/python.h>

/** All that the earlier stages know of one thread. */
struct actor {
	struct thread *thread;
	struct native_stack stack;
	struct python_thread **states; /**< Array. */
	struct call *calls;	       /**< Array: both kinds of frame. */
	struct cuda_activity cuda;
	struct python_gil *gil; /**< The GIL that it holds, or NULL. */
	const char *activity;	/**< Set by waits_decode(). */
};

/** One snapshot of one process, read. */
struct scene {
	struct process *process;
	struct native *native;
	struct python *python; /**< NULL if it is not Python. */
	struct python_snapshot *snapshot;
	struct actor *actors; /**< Array, in the order of process->threads. */
};

/** Unwinds and reads the process's current snapshot. */
struct scene *scene_read(struct process *process, struct native *native, struct python *python);
/** The waits of all threads, as an array. */
struct wait *waits_decode(struct scene *scene);
