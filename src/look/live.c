/* Looks at live processes: once, and again while something moves and nothing is proven. */
#include "subject.h"

enum { FURTHER_LOOKS = 2 };

static void copy_python(void *context)
{
	struct subject *subject = context;
	if (subject->python)
		python_copy(subject->python);
}

static struct error *look_once(struct subject *subject)
{
	struct error *error =
		live_pause(subject->process, subject->options->stop, copy_python, subject);
	if (error)
		return error;
	subject_think(subject);
	motion_record(subject);
	return NULL;
}

static struct error *first_look(pid_t pid, const struct look_options *options, struct subject **ret)
{
	struct process *process;
	struct error *error = live_open(pid, &process);
	if (error)
		return error;
	int64_t start = clock_now(), used = live_processor_time(process);
	*ret = subject_create(process, options);
	/* A process that works in bursts may be asleep at the very moment of the pause. */
	used = live_processor_time(process) - used;
	(*ret)->busy = used > (clock_now() - start) / 4;
	return look_once(*ret);
}

static struct report confirmed_report(struct subject **subjects)
{
	struct report report = subjects_report(subjects);
	if (report.verdict != VERDICT_DEADLOCK)
		return report;
	FOR_EACH (subject, subjects)
		motion_confirm(*subject, &report);
	return subjects_report(subjects);
}

static bool is_proven(const struct report *report)
{
	return report->verdict == VERDICT_DEADLOCK && report->findings[0].proven;
}

static void watch(struct subject **subjects, int64_t duration, struct report *report)
{
	struct subject **watched = NULL;
	FOR_EACH (subject, subjects) {
		/* What rests on inference has to last, too. */
		bool in_doubt = (*subject)->busy || report->verdict == VERDICT_DEADLOCK;
		if (in_doubt && !(*subject)->process->stopped) {
			motion_start_watch(*subject);
			arrput(watched, *subject);
		}
	}
	int64_t start = clock_now();
	for (int look = 1; watched && look <= FURTHER_LOOKS && !is_proven(report); look++) {
		clock_sleep(start + duration * look / FURTHER_LOOKS - clock_now());
		for (ptrdiff_t i = arrlen(watched) - 1; i >= 0; i--) {
			struct subject *subject = watched[i];
			struct error *error = look_once(subject);
			if (!error)
				continue;
			/* Its last look stands, but what ended was not deadlocked. */
			process_warn(subject->process, error->message);
			FOR_EACH (wait, subject->waits)
				wait->moved = true;
			arrdel(watched, i);
		}
		*report = confirmed_report(subjects);
	}
}

static void add_descendants(const pid_t *pids, const struct look_options *options, struct map *seen,
			    struct subject ***subjects)
{
	FOR_EACH (pid, pids) {
		FOR_EACH (descendant, live_descendants(*pid)) {
			struct subject *subject;
			if (!map_add(seen, (uint64_t)*descendant))
				continue;
			struct error *error = first_look(*descendant, options, &subject);
			if (!error)
				arrput(*subjects, subject);
			else if (!error->gone)
				process_warn((*subjects)[0]->process, error->message);
		}
	}
}

struct error *look_at_processes(const pid_t *pids, const struct look_options *options,
				struct report *ret)
{
	struct subject **subjects = NULL, *subject;
	struct map seen = {0};
	FOR_EACH (pid, pids) {
		if (!map_add(&seen, (uint64_t)*pid))
			continue;
		struct error *error = first_look(*pid, options, &subject);
		if (error)
			return error;
		arrput(subjects, subject);
	}
	if (!subjects)
		return error_new("no process to look at");
	if (options->children)
		add_descendants(pids, options, &seen, &subjects);
	*ret = confirmed_report(subjects);
	if (options->watch && !is_proven(ret))
		watch(subjects, options->watch, ret);
	return NULL;
}
