/* Which ranks hold up a job. docs/jobs.md explains each finding. */
#include "internal.h"

/* Looks further apart than this may have caught each rank as it waited for a late one. */
enum { MAX_SECONDS_APART = 30, MAX_PLACES = 8, MAX_LIST = 60 };

struct review {
	struct report *report;
	struct finding *findings; /* Array. */
	struct map deadlocked;	  /* Actors. */
	struct map deadlocks;	  /* From each rank to its first fatal finding. */
	struct map processes;	  /* From each actor to its process. */
	struct map blamed;	  /* The ranks at fault. */
};

/* Arrays of a team's members, in its order. */
struct roll {
	const struct member **waiting, **deadlocked, **elsewhere;
	struct range *missing;
};

static uint64_t rank_key(const struct membership *member)
{
	return hash_mix(hash_text(member->job), (uint64_t)member->rank);
}

static int compare_places(const void *left, const void *right)
{
	const struct member **one = *(const struct member **const *)left,
			    **other = *(const struct member **const *)right;
	return COMPARE(arrlen(one), arrlen(other)) ?: COMPARE(one[0], other[0]);
}

static const char *call_of(const struct member *member)
{
	return collective_label(member->thread->collective);
}

/* An array of arrays, the smallest first: those in the same call, or else at the same line too. */
static const struct member ***by_place(const struct member **members, bool by_call_alone)
{
	const struct member ***places = NULL;
	struct map known = {0};
	FOR_EACH (member, members) {
		const struct thread_report *thread = (*member)->thread;
		const struct frame *line = by_call_alone ? NULL : thread_own_line(thread);
		uint64_t key = hash_mix(hash_text(line ? frame_label(line) : NULL),
					hash_text(member_waits(*member) ? call_of(*member) : NULL));
		const size_t *place = map_get(&known, key);
		if (!place) {
			map_put(&known, key, place = NEW(size_t, arrlenu(places)));
			arrput(places, NULL);
		}
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the place was made above
		arrput(places[*place], *member);
	}
	SORT(places, compare_places);
	return places;
}

static const char *verb(const struct member **members, const char *one, const char *many)
{
	return text_format("%s %s", members_text(members), arrlen(members) > 1 ? many : one);
}

/* "ranks 0,2 wait in all_reduce", with @p for_whom before "in". */
static const char *waiting_text(const struct member **waiting, const char *for_whom)
{
	const struct member ***calls = by_place(waiting, true);
	return text_format("%s%s in %s", verb(waiting, "waits", "wait"), for_whom,
			   arrlen(calls) > 1 ? "collectives" : call_of(waiting[0]));
}

static const char *them(size_t count)
{
	return count > 1 ? " for them" : " for it";
}

static void add_steps(struct finding *finding, const struct member **members)
{
	const struct member ***places = by_place(members, false);
	for (ptrdiff_t i = 0; i < MIN(arrlen(places), MAX_PLACES); i++) {
		const struct member *first = places[i][0];
		struct step step = step_of(first->speaker, first->thread, members_text(places[i]));
		if (first->speaker->stopped)
			step.predicate = "is stopped";
		else if (first->speaker->crash)
			step.predicate = "has crashed";
		else if (member_waits(first))
			step.predicate = text_format("waits in %s", call_of(first));
		if (member_waits(first) && step.details)
			arrsetlen(step.details, 1);
		if (arrlen(places[i]) > 1)
			step.subject = text_format("each of %s", step.subject);
		arrput(finding->steps, step);
		arrput(finding->threads, step.tid);
	}
}

static struct finding *add(struct review *review, const char *pattern, enum severity severity,
			   const struct member **blamed, const struct member **others)
{
	struct finding finding = {pattern, severity, .is_of_job = true,
				  .ranks = blamed ? members_list(blamed) : NULL};
	add_steps(&finding, blamed);
	add_steps(&finding, others);
	FOR_EACH (member, blamed)
		map_add(&review->blamed, rank_key((*member)->process->member));
	arrput(review->findings, finding);
	return &arrlast(review->findings);
}

static bool all_watched(const struct member **waiting)
{
	FOR_EACH (member, waiting)
		if (!(*member)->thread->collective->watched)
			return false;
	return true;
}

static bool any_moves_data(const struct member **waiting)
{
	FOR_EACH (member, waiting)
		if ((*member)->thread->collective->moves_data)
			return true;
	return false;
}

static double seconds_apart(const struct member **waiting)
{
	double first = waiting[0]->thread->collective->time, last = first;
	FOR_EACH (member, waiting) {
		first = MIN(first, (*member)->thread->collective->time);
		last = MAX(last, (*member)->thread->collective->time);
	}
	return last - first;
}

static void add_deadlocked(struct review *review, const struct roll *roll)
{
	struct finding *finding =
		add(review, "rank-deadlocked", SEVERITY_FATAL, roll->deadlocked, roll->waiting);
	const struct finding *own =
		map_get(&review->deadlocks, rank_key(roll->deadlocked[0]->process->member));
	finding->proven = own && own->proven;
	finding->summary =
		text_format("%s deadlocked, and %s", verb(roll->deadlocked, "is", "are"),
			    waiting_text(roll->waiting, them(arrlenu(roll->deadlocked))));
	finding->advice = "fix that deadlock, which is explained next; the other ranks only wait";
}

static const char *calls_text(const struct member ***calls)
{
	const char **parts = NULL;
	for (ptrdiff_t i = 0; i < MIN(arrlen(calls), 3); i++)
		arrput(parts,
		       text_format("%s in %s", members_text(calls[i]), call_of(calls[i][0])));
	if (arrlen(calls) > 3)
		arrput(parts, "the rest in others");
	return text_list(parts);
}

/* @p doubt says why it may be no deadlock, or is NULL. */
static void add_mismatch(struct review *review, const struct member **members, const char *doubt)
{
	const struct member ***calls = by_place(members, true), **others = NULL;
	const struct member **odd = arrlen(calls) > 1 ? calls[0] : NULL;
	FOR_EACH (member, members)
		if (!odd || !text_equals(call_of(*member), call_of(odd[0])))
			arrput(others, *member);
	struct finding *finding = add(review, "collective-mismatch",
				      doubt ? SEVERITY_SUSPECT : SEVERITY_FATAL, odd, others);
	finding->summary =
		odd ? text_format("the ranks are in different collectives: %s", calls_text(calls))
		    : text_format("%s, but in different groups that wait for each other",
				  waiting_text(members, ""));
	finding->evidence =
		doubt
			?: "each stood in its call while it was watched, moved no data, and "
			   "waits only for ranks that do the same";
	finding->advice =
		"have every rank call the same collectives in the same order: look for one "
		"under a test of the rank, or in a loop whose length differs between ranks";
}

static const char *doubt_of_mismatch(const struct team *team, const struct member **members)
{
	if (team->membership->launcher == LAUNCHER_TORCH)
		return "no launcher shows that these processes are one job";
	if (seconds_apart(members) > MAX_SECONDS_APART)
		return text_format("the ranks were seen %.0f s apart, and may have moved between; "
				   "look at all hosts at once",
				   seconds_apart(members));
	return NULL;
}

/* Those of the ranks elsewhere that are in the group of some waiting one. */
static const struct member **awaited(const struct roll *roll, int size)
{
	const struct member **members = NULL;
	bool *wanted = NEW_ARRAY(bool, (size_t)size);
	struct map seen = {0};
	FOR_EACH (member, roll->waiting) {
		const char *text = (*member)->thread->collective->group;
		if (!map_add(&seen, hash_text(text)))
			continue;
		const struct range *group = ranges_parse(text);
		if (!group)
			return roll->elsewhere;
		FOR_EACH (range, group)
			for (int rank = range->first; rank <= MIN(range->last, size - 1); rank++)
				wanted[rank] = true;
	}
	FOR_EACH (member, roll->elsewhere)
		if (wanted[(*member)->process->member->rank])
			arrput(members, *member);
	return members;
}

static void add_late(struct review *review, const struct member **late,
		     const struct member **waiting)
{
	struct finding *finding =
		add(review, "rank-not-arrived",
		    all_watched(waiting) ? SEVERITY_SUSPECT : SEVERITY_INFO, late, waiting);
	finding->summary = text_format("%s not arrived, and %s", verb(late, "has", "have"),
				       waiting_text(waiting, them(arrlenu(late))));
	finding->advice = "if that work ends, as a checkpoint does, the job goes on; if not, the "
			  "cause is at that line, and the ranks that wait are not at fault";
}

static const char *missing_text(const struct range *missing, const char *one, const char *many)
{
	bool several = ranges_count(missing) > 1;
	return text_format("rank%s %s %s", several ? "s" : "",
			   text_shorten(ranges_text(missing), MAX_LIST), several ? many : one);
}

static void add_missing(struct review *review, const struct roll *roll)
{
	struct finding *finding =
		add(review, "rank-missing", SEVERITY_SUSPECT, NULL, roll->waiting);
	finding->ranks = ranges_text(roll->missing);
	finding->summary =
		text_format("%s missing from the reports%s%s",
			    missing_text(roll->missing, "is", "are"), roll->waiting ? ", and " : "",
			    roll->waiting ? waiting_text(roll->waiting, "") : "");
	finding->advice = "check that every host gave a report; if so, the rank has died or never "
			  "started: see its log, and `dmesg` on its host";
}

/* Each rank that is here waits, and none is known to be at fault. */
static void add_all_waiting(struct review *review, const struct roll *roll)
{
	const struct member **waiting = roll->waiting;
	bool stands = all_watched(waiting) && !any_moves_data(waiting);
	if (stands && arrlen(by_place(waiting, true)) > 1)
		return add_mismatch(
			review, waiting,
			roll->missing
				? "some ranks are not in this report, and may only be late"
				: "it could not be seen that these calls wait for each other");
	stands &= !roll->missing;
	struct finding *finding = add(review, stands ? "collective-stalled" : "in-collective",
				      stands ? SEVERITY_SUSPECT : SEVERITY_INFO, NULL, waiting);
	finding->summary =
		text_format("%s, and %s", waiting_text(waiting, ""),
			    roll->missing ? missing_text(roll->missing, "is not in this report",
							 "are not in this report")
			    : stands	  ? "no data is seen to move"
					  : "no rank is missing");
	finding->advice =
		roll->missing
			? "run `pyhang attach --json` on each host, and `pyhang report` on all"
		: stands ? "compare the sizes, roots and tags that the ranks pass, and how often "
			   "each has called it; then look at the network and the GPUs"
			 : "look again in a while: a large transfer looks like this too";
}

static void add_moving(struct review *review, const struct roll *roll)
{
	bool passes = false;
	FOR_EACH (member, roll->elsewhere)
		passes |= (*member)->thread->collective && !(*member)->speaker->stopped;
	if (!passes)
		return;
	struct finding *finding = add(review, "ranks-moving", SEVERITY_INFO, NULL, roll->elsewhere);
	finding->summary = text_format("%s through collectives, and no rank stands still in one",
				       verb(roll->elsewhere, "passes", "pass"));
	finding->advice =
		"if the job is slow, see where the time went; --watch 10s gives more samples";
}

static struct roll call_roll(const struct review *review, const struct team *team)
{
	struct roll roll = {0};
	int next = 0;
	FOR_EACH (member, team->members) {
		int rank = member->process->member->rank;
		if (rank > next)
			arrput(roll.missing, ((struct range){next, rank - 1}));
		next = rank + 1;
		const struct thread_report *thread = member->thread;
		const struct member ***list =
			map_get(&review->deadlocked, (uint64_t)thread->id) ||
					map_get(&review->deadlocked, (uint64_t)thread->main_task)
				? &roll.deadlocked
			: member_waits(member) ? &roll.waiting
					       : &roll.elsewhere;
		arrput(*list, member);
	}
	if (next < team->membership->size)
		arrput(roll.missing, ((struct range){next, team->membership->size - 1}));
	return roll;
}

static void review_team(struct review *review, const struct team *team)
{
	struct roll roll = call_roll(review, team);
	const struct member **stuck = find_mismatch(team);
	const struct member **late = awaited(&roll, team->membership->size);
	bool lacks_ranks = roll.missing && review->report->is_joined;
	if (roll.deadlocked && roll.waiting)
		add_deadlocked(review, &roll);
	else if (stuck)
		add_mismatch(review, stuck, doubt_of_mismatch(team, stuck));
	else if (late)
		add_late(review, late, roll.waiting);
	else if (roll.waiting && !lacks_ranks)
		add_all_waiting(review, &roll);
	else if (!roll.deadlocked && !lacks_ranks)
		add_moving(review, &roll);
	if (lacks_ranks)
		add_missing(review, &roll);
}

static const struct process_report *process_of(const struct review *review,
					       const struct finding *finding)
{
	return finding->steps ? map_get(&review->processes, (uint64_t)finding->steps->actor) : NULL;
}

static void index_report(struct review *review)
{
	FOR_EACH (process, review->report->processes) {
		FOR_EACH (thread, process->threads)
			map_put(&review->processes, (uint64_t)thread->id, process);
		FOR_EACH (task, process->tasks)
			map_put(&review->processes, (uint64_t)task->id, process);
	}
	FOR_EACH (wait, review->report->waits)
		if (wait->deadlocked)
			map_add(&review->deadlocked, (uint64_t)wait->actor);
	FOR_EACH (finding, review->report->findings) {
		const struct process_report *process = process_of(review, finding);
		if (process && process->member && finding->severity == SEVERITY_FATAL &&
		    !map_get(&review->deadlocks, rank_key(process->member)))
			map_put(&review->deadlocks, rank_key(process->member), finding);
	}
}

/*
 * Crashes; then at each severity the job's findings, those of the ranks that they blame, and the
 * rest. That a rank is busy or idle, or that its launcher waits, is noise beside them.
 */
static int weight_in_job(const struct review *review, const struct finding *finding)
{
	const struct process_report *process = process_of(review, finding);
	bool blamed =
		process && process->member && map_get(&review->blamed, rank_key(process->member));
	if (process && process->crash && !finding->is_of_job)
		return 0;
	bool of_members = true;
	FOR_EACH (step, finding->steps) {
		const struct process_report *other =
			map_get(&review->processes, (uint64_t)step->actor);
		of_members &= other && other->member;
	}
	if (finding->severity == SEVERITY_INFO && !finding->is_of_job && review->findings &&
	    (!blamed || !of_members || MATCHES(finding->pattern, "busy", "idle")))
		return -1;
	int place = finding->is_of_job ? 0 : blamed ? 1 : of_members ? 2 : 3;
	return 1 + (4 * (int)finding->severity + place) * WEIGHTS + finding_weight(finding);
}

void analyze_teams(struct report *report)
{
	struct review review = {report};
	const struct team *teams = teams_of(report);
	if (!teams && !report->is_joined)
		return;
	index_report(&review);
	FOR_EACH (team, teams)
		if (!team->membership->worker)
			review_team(&review, team);

	struct finding *own = report->findings, *all = NULL;
	FOR_EACH (finding, own)
		arrput(all, *finding);
	FOR_EACH (finding, review.findings) {
		arrput(all, *finding);
		if (finding->severity == SEVERITY_FATAL)
			report->verdict = MAX(report->verdict, VERDICT_DEADLOCK);
	}
	FOR_EACH (wait, report->waits)
		wait->cause = wait->cause ? all + (wait->cause - own) : NULL;
	int *weights = NULL;
	FOR_EACH (finding, all)
		arrput(weights, weight_in_job(&review, finding));
	report->findings = all;
	findings_sort(report, weights);
}
