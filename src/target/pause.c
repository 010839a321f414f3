/*
 * One pause. A short-lived thread holds the target's threads while this one copies, so that a
 * copy that blocks (on a dead file server, say) cannot keep the target stopped.
 */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

enum {
	COPY_DEADLINE_SECONDS = 1,
	/* Of a deeper stack, the outer part is read after the pause. It is the least apt to change.
	 */
	MAX_STACK_COPY = 512 << 10,
	SLEEP_ATTEMPTS = 20,
};

struct pause {
	struct tracer tracer;
	sem_t stopped, copied;
	bool overran;
};

static void *hold_threads(void *argument)
{
	struct pause *pause = argument;
	tracer_stop_threads(&pause->tracer);
	sem_post(&pause->stopped);
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += COPY_DEADLINE_SECONDS;
	pause->overran = sem_clockwait(&pause->copied, CLOCK_MONOTONIC, &deadline) != 0;
	tracer_release_threads(&pause->tracer);
	return NULL;
}

/* A thread that waits for the GIL wakes every 5 ms, so one attempt may find it awake. */
static void read_sleeping(const struct live *live, struct thread *thread, int attempts)
{
	while (!proc_read_call(live, thread) && !live->hides_calls && --attempts > 0)
		clock_sleep(50L * MICROSECOND);
}

static void copy_stack(struct process *process, const struct thread *thread)
{
	if (!register_known(&thread->registers, REGISTER_SP))
		return;
	addr_t pointer = thread->registers.value[REGISTER_SP];
	size_t used = process_stack_end(process, thread, pointer) - pointer;
	memory_prefetch(process->memory, pointer, MIN(used, MAX_STACK_COPY));
}

static void copy_threads(struct process *process, const struct thread *found, int attempts)
{
	struct thread *threads = NULL;
	FOR_EACH (next, found) {
		struct thread thread = *next;
		if (!thread.held) {
			read_sleeping(process->live, &thread, attempts);
			if (process->live->hides_calls && thread.state == 'S')
				thread.call = (struct system_call){
					CALL_OTHER, .name = "a call that is not known"};
			const char *task = text_format("task/%d", thread.tid);
			if (!thread.registers.known &&
			    faccessat(process->live->directory, task, F_OK, 0))
				continue;
		}
		copy_stack(process, &thread);
		/* There, what is read after the pause cannot be confirmed. */
		if (process->live->hides_calls && thread.call.kind == CALL_FUTEX)
			memory_prefetch(process->memory, thread.call.args[0],
					sizeof(pthread_rwlock_t));
		arrput(threads, thread);
	}
	process_set_threads(process, threads);
}

static void warn_of_tracer(struct process *process)
{
	struct proc_stat tracer = {.name = "unknown"};
	pid_t pid = process->live->tracer;
	proc_read_stat(AT_FDCWD, text_format("/proc/%d/stat", pid), &tracer);
	process_warn(process, text_format("process %d is already traced by %d (%s), so it was read "
					  "as with --no-stop; detach that tracer for a full look",
					  process->pid, pid, tracer.name));
}

static struct error *pause_traced(struct pause *pause, void (*copy)(void *), void *context)
{
	struct process *process = pause->tracer.process;
	/* Ctrl-Z must not freeze us, nor Ctrl-C end us, while we hold the target. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	sem_init(&pause->stopped, 0, 0);
	sem_init(&pause->copied, 0, 0);
	pthread_t holder;
	int failure = pthread_create(&holder, NULL, hold_threads, pause);
	if (!failure) {
		while (sem_wait(&pause->stopped))
			;
		memory_set_paused(process->memory, true);
		copy_threads(process, pause->tracer.threads,
			     pause->tracer.holds ? 1 : SLEEP_ATTEMPTS);
		copy(context);
		memory_set_paused(process->memory, false);
		sem_post(&pause->copied);
		pthread_join(holder, NULL);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (failure)
		return error_os(failure, "cannot start a thread");

	if (pause->overran) {
		process_warn(process, "copying took too long, so the threads were let go early");
		FOR_EACH (thread, process->threads)
			thread->held = false;
	}
	if (pause->tracer.refusal && !pause->tracer.holds)
		process_warn(process,
			     text_format("process %d could not be stopped (ptrace: %s), so it "
					 "was read as with --no-stop",
					 process->pid, strerror(pause->tracer.refusal)));
	return NULL;
}

struct error *live_pause(struct process *process, enum stop_mode mode, void (*copy)(void *context),
			 void *context)
{
	struct error *error = process->threads ? live_refresh(process) : NULL;
	if (error)
		return error;
	if (process->live->tracer && mode != STOP_NONE) {
		warn_of_tracer(process);
		mode = STOP_NONE;
	}
	if (process->live->hides_calls && mode != STOP_ALL)
		process_warn(
			process,
			"this kernel does not say which call a thread sleeps in, so sleeping "
			"threads were not stopped, and have no native stack or wait; --stop-all "
			"reads them, but can cut short a blocked write");
	struct thread *threads = live_list_threads(process);
	memory_forget(process->memory);
	if (mode == STOP_NONE) {
		copy_threads(process, threads, SLEEP_ATTEMPTS);
		copy(context);
		process->threads_complete = live_has_no_new_thread(process);
	} else {
		struct pause pause = {
			.tracer = {.process = process, .mode = mode, .threads = threads}};
		error = pause_traced(&pause, copy, context);
	}
	return error || process->threads ? error : live_ended(process);
}
