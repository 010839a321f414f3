/**
 * How the process of a core came to its end: a fault, an abort, or a signal from outside.
 */
#pragma once

#include <pyhang/model.h>
#include <pyhang/native.h>

/**
 * NULL unless the process faulted or aborted itself. Where a handler caught the signal and raised
 * it again, the thread is put back to where the signal first found it, so call this before
 * anything else reads the threads.
 */
struct crash *crash_examine(struct process *process, struct native *native);
/** "SIGABRT" */
const char *signal_name(int signal);
