/* Whether a thread has moved, told without stopping it. */
#include "internal.h"

static uint64_t count_switches(const struct process *process, const struct thread *thread)
{
	char *status = proc_read(process->live->directory,
				 text_format("task/%d/status", thread->tid), NULL);
	uint64_t switches = proc_status_number(status, "voluntary_ctxt_switches", 10) +
			    proc_status_number(status, "nonvoluntary_ctxt_switches", 10);
	arena_free(status);
	return switches;
}

/* The call's number is left out: our own stop turns a timed call into restart_syscall. */
static bool same_place(const struct thread *one, const struct thread *other)
{
	return one->registers.value[REGISTER_SP] == other->registers.value[REGISTER_SP] &&
	       one->registers.value[REGISTER_PC] == other->registers.value[REGISTER_PC] &&
	       one->call.args[0] == other->call.args[0];
}

bool thread_mark(struct process *process, struct thread *thread, int64_t deadline)
{
	struct thread now = {.tid = thread->tid};
	/* A thread that we stopped has to run before it sleeps again. */
	while (!proc_read_call(process->live, &now)) {
		if (clock_now() > deadline)
			return false;
		clock_sleep(200L * MICROSECOND);
	}
	thread->switches = count_switches(process, thread);
	return same_place(thread, &now);
}

bool thread_unmoved(struct process *process, const struct thread *thread)
{
	struct thread now = {.tid = thread->tid};
	return proc_read_call(process->live, &now) && same_place(thread, &now) &&
	       count_switches(process, thread) == thread->switches;
}

struct map live_thread_runs(const struct process *process)
{
	struct map runs = {0};
	int directory = process->live->directory;
	FOR_EACH (tid, proc_list(directory, "task")) {
		char *line = proc_read(directory, text_format("task/%d/schedstat", *tid), NULL);
		const char *last = line ? strrchr(line, ' ') : NULL;
		if (last)
			map_put(&runs, (uint64_t)*tid, NEW(uint64_t, strtoull(last, NULL, 10)));
		arena_free(line);
	}
	return runs;
}
