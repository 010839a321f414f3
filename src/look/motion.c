/* What one instant cannot tell: who works, who stands still, and whether late reads were true. */
#include "subject.h"

/* Below this a thread only wakes to look at its timers. */
static const double working_share = 0.1;
enum {
	/* What one of our own stops may cost a thread. */
	COST_OF_A_STOP = 100 * MICROSECOND,
	SETTLE_DEADLINE = 500 * MILLISECOND,
};

struct history {
	uint64_t place;
	int looks, looks_awake;
	bool moved;
	int64_t time_at_start;
};

static struct map waits_by_actor(const struct wait *waits)
{
	struct map found = {0};
	FOR_EACH (wait, waits)
		map_put(&found, (uint64_t)wait->actor, wait);
	return found;
}

/* A thread that runs is never at the same instruction twice, but may stay in one Python call. */
static uint64_t place_of(const struct actor *actor, const struct wait *wait)
{
	uint64_t place = actor->gil ? actor->gil->switches : 0;
	if (wait)
		place = hash_mix(hash_mix(place, wait->resource.address), wait->progress);
	FOR_EACH (call, actor->calls)
		if (call->python)
			place = hash_mix(hash_mix(place, call->python->address),
					 (uint64_t)call->python->offset);
	return place;
}

static struct history *history_of(struct subject *subject, actor_id id)
{
	struct history *history = map_get(&subject->histories, (uint64_t)id);
	if (!history) {
		history = NEW_ARRAY(struct history, 1);
		map_put(&subject->histories, (uint64_t)id, history);
	}
	return history;
}

void motion_start_watch(struct subject *subject)
{
	subject->watched_since = clock_now();
	FOR_EACH (thread, subject->process->threads)
		history_of(subject, thread->tid)->time_at_start =
			live_thread_time(subject->process, thread);
}

static double share_of(const struct subject *subject, const struct thread *thread,
		       const struct history *history)
{
	int64_t used = live_thread_time(subject->process, thread) - history->time_at_start -
		       (int64_t)subject->looks * COST_OF_A_STOP;
	return MIN((double)MAX(used, 0) / (double)(clock_now() - subject->watched_since), 1);
}

/* Whether it has been at this place in every look. */
static bool stays(struct subject *subject, actor_id id, uint64_t place)
{
	struct history *history = history_of(subject, id);
	history->moved |= history->looks++ && history->place != place;
	history->place = place;
	return !history->moved && history->looks == subject->looks;
}

static void record_tasks(struct subject *subject)
{
	struct thread_report *report = subject->report.tasks;
	FOR_EACH (task, subject->scene->tasks) {
		uint64_t place = task->python.awaited;
		FOR_EACH (frame, task->python.frames)
			place = hash_mix(hash_mix(place, frame->address), (uint64_t)frame->offset);
		(report++)->steady = stays(subject, task->id, place);
	}
}

void motion_record(struct subject *subject)
{
	struct map waits = waits_by_actor(subject->waits);
	struct thread_report *report = subject->report.threads, *busiest = NULL;
	double total = 0;
	subject->looks++;
	record_tasks(subject);
	FOR_EACH (actor, subject->scene->actors) {
		const struct wait *wait = map_get(&waits, (uint64_t)report->tid);
		struct history *history = history_of(subject, report->tid);
		report->working &= !report->housekeeping;
		history->looks_awake += report->working;
		subject->busy |= report->working || report->blocks_loop;
		report->steady = stays(subject, report->id, place_of(actor, wait));
		if (subject->watched_since && !report->housekeeping &&
		    !(wait && wait->polls && report->steady)) {
			report->processor_share = share_of(subject, actor->thread, history);
			/* On a crowded machine a thread can be always ready and seldom run. */
			report->working = report->processor_share >= working_share ||
					  history->looks_awake == subject->looks;
			total += report->processor_share;
			if (!busiest || report->processor_share > busiest->processor_share)
				busiest = report;
		} else if (wait && wait->polls) {
			report->working = false;
		}
		report++;
	}
	/* Many threads may share the work so that none stands out. */
	if (busiest && total >= working_share)
		busiest->working = true;
}

static bool includes(const actor_id *ids, const actor_id *others)
{
	FOR_EACH (id, others)
		if (!CONTAINS(ids, *id))
			return false;
	return true;
}

/* What both readings agree on. */
static struct release agreed(struct release first, struct release second)
{
	if (first.mode == second.mode && includes(first.by, second.by) &&
	    includes(second.by, first.by))
		return first;
	if (first.mode == RELEASE_ALONE || second.mode == RELEASE_ALONE ||
	    first.mode == RELEASE_ANYONE || second.mode == RELEASE_ANYONE)
		return (struct release){RELEASE_ALONE};
	struct release either = {RELEASE_ANY};
	FOR_EACH (id, first.by)
		arrput(either.by, *id);
	FOR_EACH (id, second.by)
		arrput(either.by, *id);
	return either;
}

static void compare_readings(struct wait *wait, const struct wait *again)
{
	if (!again || wait->resource.address != again->resource.address ||
	    wait->progress != again->progress || wait->timed != again->timed ||
	    (wait->proven && !(again->proven && includes(wait->holders, again->holders)))) {
		wait->moved = true;
		return;
	}
	wait->certain = agreed(wait->certain, again->certain);
	wait->likely = agreed(wait->likely, again->likely);
}

struct suspect {
	struct wait *wait;
	struct thread *thread;
};

static struct suspect *find_suspects(struct subject *subject, const struct report *report)
{
	struct map analysed = waits_by_actor(report->waits), threads = {0};
	FOR_EACH (thread, subject->process->threads)
		map_put(&threads, (uint64_t)thread->tid, thread);
	struct suspect *suspects = NULL;
	bool in_doubt = false;
	FOR_EACH (wait, subject->waits) {
		if (((struct wait *)map_get(&analysed, (uint64_t)wait->actor))->deadlocked) {
			arrput(suspects,
			       ((struct suspect){wait, map_get(&threads, (uint64_t)wait->waiter)}));
			in_doubt |= wait->unconfirmed;
		}
	}
	return in_doubt ? suspects : NULL;
}

/*
 * If the threads sleep from before a second reading until after it, that reading is as good as a
 * simultaneous one. A thread that polls cannot get past a holder that sleeps, so it need only be
 * seen in its wait in between.
 */
void motion_confirm(struct subject *subject, const struct report *report)
{
	struct process *process = subject->process;
	struct suspect *suspects = find_suspects(subject, report);
	if (!suspects)
		return;
	int64_t deadline = clock_now() + SETTLE_DEADLINE;
	FOR_EACH (next, suspects)
		if (!next->wait->polls && !next->wait->restless)
			next->wait->moved |= !thread_mark(process, next->thread, deadline);
	process->threads_complete &= live_has_no_new_thread(process);
	memory_forget(process->memory);
	struct map again =
		waits_by_actor(waits_decode(scene_read(process, subject->native, subject->python)));
	FOR_EACH (next, suspects) {
		compare_readings(next->wait, map_get(&again, (uint64_t)next->wait->actor));
		if (next->wait->polls && !next->wait->restless)
			next->wait->moved |= !thread_mark(process, next->thread, deadline);
	}
	FOR_EACH (next, suspects) {
		if (!next->wait->polls && !next->wait->restless)
			next->wait->moved |= !thread_unmoved(process, next->thread);
		next->wait->unconfirmed = false;
		subject->busy |= next->wait->moved;
	}
}
