/* Shared by the files of the crash stage. */
#pragma once

#include <pyhang/crash.h>

/** What glibc printed before it aborted, or NULL. */
const char *abort_message(struct process *process);
/** Fills in the C++ exception that the thread is terminating for, if there is one. */
void find_exception(struct process *process, const struct thread *thread,
		    const struct native_stack *stack, struct crash *crash);
/** Whether a function among the first @p count frames matches one of the patterns. */
bool stack_has(const struct native_stack *stack, size_t count, const char *const *patterns);
#define STACK_HAS(stack, count, ...)                                                               \
	stack_has(stack, count, (const char *const[]){__VA_ARGS__, NULL})
