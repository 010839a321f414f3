/*
 * Stops threads with PTRACE_SEIZE and PTRACE_INTERRUPT. Neither sends a signal, so when the
 * tracing thread ends, however it ends, the kernel lets every thread go on.
 */
#include "internal.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
	/* A thread that has not stopped by then is in state D, or starved; it is read as it is. */
	STOP_DEADLINE = 150 * MILLISECOND,
	EAGER_POLLING = 2 * MILLISECOND,
	SIGNAL_DEADLINE = 100 * MILLISECOND,
	MAX_LISTINGS = 8,
};

struct hold {
	size_t index; /* In tracer->threads. */
	pid_t tid;
	enum { INTERRUPTED, STOPPED, GONE } state;
	int signal; /* It was about to take this, and still must. */
};

static bool restarts_cleanly(const struct process *process, const struct system_call *call)
{
	switch (call->kind) {
	case CALL_NONE:
	case CALL_FUTEX:
	case CALL_SLEEP:
	case CALL_POLL:
	case CALL_SELECT:
	case CALL_WAIT_CHILD:
	case CALL_PAUSE:
	case CALL_RESTARTED:
		return true;
	case CALL_READ:
		return live_descriptor_is_pipe(process, (int)call->args[0]);
	default:
		return false;
	}
}

static bool should_stop(const struct tracer *tracer, struct thread *thread)
{
	/* Read at the last moment, to keep small the gap in which it can enter another call. */
	bool asleep = proc_read_call(tracer->process->live, thread);
	asleep |= tracer->process->live->hides_calls && thread->state != 'R';
	/* Threads that a signal has stopped have had their calls interrupted already. */
	if (!asleep || tracer->mode == STOP_ALL || thread->state == 'T')
		return true;
	return thread->state != 'D' && !tracer->process->live->hides_calls &&
	       restarts_cleanly(tracer->process, &thread->call);
}

static void interrupt(struct tracer *tracer, size_t index)
{
	pid_t tid = tracer->threads[index].tid;
	if (ptrace(PTRACE_SEIZE, tid, 0, 0)) {
		if (errno != ESRCH)
			tracer->refusal = errno;
		return;
	}
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	arrput(tracer->holds, ((struct hold){.index = index, .tid = tid}));
}

static void read_registers(struct thread *thread, bool stopped_by_signal)
{
	struct user_regs_struct raw;
	struct iovec vector = {&raw, sizeof(raw)};
	if (ptrace(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, &vector) ||
	    vector.iov_len != sizeof(raw))
		return;
	thread->held = true;
	thread->registers = processor_registers(&raw);
	thread->thread_pointer = processor_thread_pointer(&raw);
	thread->call = processor_blocked_call(&raw);
	if (!stopped_by_signal && processor_undo_interruption(&raw))
		ptrace(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS, &vector);
}

static void poll_hold(struct tracer *tracer, struct hold *hold)
{
	/* WNOWAIT leaves a pending signal with the kernel, which delivers it even if we are killed.
	 */
	siginfo_t event = {0};
	int failed = waitid(P_PID, (id_t)hold->tid, &event,
			    WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);
	if (!failed && !event.si_pid)
		return;
	if (failed || event.si_code != CLD_TRAPPED) {
		hold->state = GONE;
		return;
	}
	bool is_event = event.si_status >> 8 == PTRACE_EVENT_STOP;
	int signal = event.si_status & 0xff;
	hold->state = STOPPED;
	hold->signal = is_event ? 0 : signal;
	read_registers(&tracer->threads[hold->index], is_event && signal != SIGTRAP);
}

static void await_stops(struct tracer *tracer, int64_t deadline)
{
	for (int64_t start = clock_now();;) {
		bool waiting = false;
		FOR_EACH (hold, tracer->holds) {
			if (hold->state == INTERRUPTED)
				poll_hold(tracer, hold);
			waiting |= hold->state == INTERRUPTED;
		}
		int64_t now = clock_now();
		if (!waiting || now > deadline)
			return;
		if (now - start < EAGER_POLLING)
			sched_yield();
		else
			clock_sleep(100L * MICROSECOND);
	}
}

static bool add_new_threads(struct tracer *tracer, struct map *known)
{
	bool found = false;
	FOR_EACH (tid, proc_list(tracer->process->live->directory, "task")) {
		struct thread thread;
		if (map_add(known, (uint64_t)*tid) &&
		    live_read_thread(tracer->process, *tid, &thread)) {
			arrput(tracer->threads, thread);
			found = true;
		}
	}
	return found;
}

static void swap_threads(struct thread *one, struct thread *other)
{
	struct thread kept = *one;
	*one = *other;
	*other = kept;
}

/*
 * Threads that wait without a timeout lose least by a stop, so they stop first and go last. Returns
 * their number, having put them first, and the main thread last.
 */
static size_t stop_idle_threads(struct tracer *tracer)
{
	struct thread *threads = tracer->threads;
	size_t idle = 0;
	for (size_t i = 0; i < arrlenu(threads); i++) {
		if (threads[i].tid == tracer->process->pid)
			swap_threads(&threads[i], &arrlast(threads));
		if (threads[i].tid == tracer->process->pid || !should_stop(tracer, &threads[i]) ||
		    threads[i].call.kind != CALL_FUTEX || threads[i].call.args[3])
			continue;
		swap_threads(&threads[i], &threads[idle]);
		interrupt(tracer, idle++);
	}
	return idle;
}

void tracer_stop_threads(struct tracer *tracer)
{
	struct map known = {0};
	FOR_EACH (thread, tracer->threads)
		map_add(&known, (uint64_t)thread->tid);
	size_t next = stop_idle_threads(tracer);
	/* Their registers are read while the others still run. */
	await_stops(tracer, clock_now() + EAGER_POLLING);

	int64_t deadline = 0;
	for (int listing = 0; listing < MAX_LISTINGS; listing++) {
		for (; next < arrlenu(tracer->threads); next++)
			if (should_stop(tracer, &tracer->threads[next]))
				interrupt(tracer, next);
		deadline = deadline ?: clock_now() + STOP_DEADLINE;
		await_stops(tracer, deadline);
		tracer->process->threads_complete = !add_new_threads(tracer, &known);
		if (tracer->process->threads_complete)
			break;
	}
}

static uint64_t signal_mask(const char *status, const char *key)
{
	const char *line = strstr(status, key);
	return line ? strtoull(line + strlen(key), NULL, 16) : 0;
}

static bool has_signal_for_main_thread(const struct tracer *tracer)
{
	char status[4096];
	AUTO_CLOSE int file =
		openat(tracer->process->live->directory, "status", O_RDONLY | O_CLOEXEC);
	ssize_t size = read(file, status, sizeof(status) - 1);
	status[MAX(size, 0)] = '\0';
	return !tracer->process->stopped &&
	       signal_mask(status, "\nShdPnd:") & ~signal_mask(status, "\nSigBlk:");
}

static void release(const struct hold *hold)
{
	if (hold->state == STOPPED)
		ptrace(PTRACE_DETACH, hold->tid, 0, (long)hold->signal);
}

/*
 * A signal to the process goes to the first thread that runs again. Python's handlers run only in
 * the main thread, and only if the signal wakes it, so that thread is stopped last and goes first.
 */
void tracer_release_threads(const struct tracer *tracer)
{
	FOR_EACH (hold, tracer->holds) {
		if (hold->tid != tracer->process->pid)
			continue;
		release(hold);
		for (int64_t end = clock_now() + SIGNAL_DEADLINE;
		     arrlen(tracer->holds) > 1 && has_signal_for_main_thread(tracer) &&
		     clock_now() < end;)
			clock_sleep(50L * MICROSECOND);
	}
	for (ptrdiff_t i = arrlen(tracer->holds) - 1; i >= 0; i--)
		if (tracer->holds[i].tid != tracer->process->pid)
			release(&tracer->holds[i]);
}
