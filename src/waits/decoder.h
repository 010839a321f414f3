/* What a decoder is given, and the helpers that all of them share. */
#pragma once

#include <pyhang/objects.h>
#include <pyhang/waits.h>

/** A thread that may be waiting. */
struct waiter {
	struct scene *scene;
	struct process *process;
	struct actor *actor;
	/** With CALL_RESTARTED resolved to the call that was restarted. */
	struct system_call call;
	/** How many of the innermost frames are libc's: one call into it. */
	size_t libc_depth;
	const char *entry; /**< The name of that call, or NULL. */
	/** The futex that it sleeps on; 0 unless that still has the expected value. */
	addr_t word;
	uint32_t expected;
	int operation; /**< FUTEX_WAIT and so on, without flags. */
	bool timed;
};

/**
 * Recognises one kind of wait and fills in @p wait, which starts as one that ends by itself. An
 * unknown holder is no failure: say why in the evidence.
 */
typedef bool decoder(const struct waiter *waiter, struct wait *wait);
decoder decode_gil, decode_mutex, decode_rwlock, decode_stdio, decode_join, decode_futex,
	decode_system_call;

struct waiter waiter_of(struct scene *scene, struct actor *actor);
/** Whether a function of the innermost call into libc matches one of the patterns. */
bool waiter_in(const struct waiter *waiter, const char *const *patterns);
#define WAITER_IN(waiter, ...) waiter_in(waiter, (const char *const[]){__VA_ARGS__, NULL})
/** The module that called into libc, or NULL. */
struct module *waiter_caller(const struct waiter *waiter);
/** What a thread that waits for no lock is doing, in words. */
const char *waiter_activity(const struct waiter *waiter);

struct actor *actor_of(const struct scene *scene, const struct thread *thread);
/** The innermost module on the stack that is not libc, the C++ runtime or Python; or NULL. */
struct module *actor_library(const struct actor *actor);

/** Describes a native object by its symbol or its library. @p noun is as in "a mutex". */
void wait_on_native(const struct waiter *waiter, struct wait *wait, const char *kind,
		    const char *noun, addr_t address);
/** Describes a wait for a thread, which may be NULL, to end. */
void wait_on_thread(struct wait *wait, const struct thread *joined);
/** The holder was read from the target, and only it can release. */
void wait_held_by(struct wait *wait, const struct thread *holder);
/** As wait_held_by(), for an owner field that may name a thread which is gone. */
void wait_owned_by(const struct waiter *waiter, struct wait *wait, const struct thread *owner,
		   pid_t inner_tid);
