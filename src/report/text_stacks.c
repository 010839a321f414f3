/* Stacks for people: those of the findings first, equal ones once, the runtime's frames folded. */
#include "text.h"

enum { MAX_NAMES = 4, MAX_PERIOD = 8, MAX_COMMAND = 160 };

struct group {
	const struct thread_report **threads; /* Array. */
	size_t rank;
};

static const struct frame **shown_frames(const struct page *page, const struct frame **frames)
{
	const struct frame **shown = NULL;
	FOR_EACH (frame, frames)
		if ((*frame)->origin != ORIGIN_RUNTIME)
			arrput(shown, *frame);
	return page->options->all_frames || !shown ? frames : shown;
}

static bool same_line(const struct frame *one, const struct frame *other)
{
	return one == other || (one->address == other->address && one->line == other->line &&
				hash_text(one->function) == hash_text(other->function) &&
				hash_text(one->file) == hash_text(other->file));
}

/* How many frames from @p start on repeat the @p period frames before them. */
static size_t repeated(const struct frame **frames, size_t start, size_t period)
{
	size_t end = start;
	while (start >= period && end < arrlenu(frames) &&
	       same_line(frames[end], frames[end - period]))
		end++;
	return (end - start) / period * period;
}

static size_t fold_recursion(const struct frame **frames, size_t start, struct detail **lines)
{
	for (size_t period = 1; period <= MAX_PERIOD; period++) {
		size_t count = repeated(frames, start, period);
		if (count < 3 * period)
			continue;
		const char *what =
			period == 1 ? "that frame" : text_format("those %zu frames", period);
		arrput(*lines, ((struct detail){text_format("... %s %zu more times", what,
							    count / period)}));
		return count;
	}
	return 0;
}

static size_t count_nameless(const struct frame **frames, size_t start)
{
	size_t end = start;
	while (end < arrlenu(frames) && !frames[end]->function && !frames[end]->python &&
	       frames[end]->module == frames[start]->module)
		end++;
	return end - start;
}

static struct detail frame_line(const struct frame *frame, size_t more_like_it)
{
	const char *label = frame_label(frame);
	if (frame->python && frame->origin == ORIGIN_USER && frame->file)
		label = text_format("%.*s%s", (int)(path_basename(frame->file) - frame->file),
				    frame->file, label);
	if (more_like_it)
		label = text_format("%s, and %s there", label,
				    text_plural(more_like_it, "more frame", "more frames"));
	return (struct detail){frame->inlined ? text_format("%s, inlined", label) : label,
			       frame->source};
}

static void put_frames(const struct page *page, const struct frame **all)
{
	const struct frame **frames = shown_frames(page, all);
	struct detail *lines = NULL;
	for (size_t i = 0, taken; i < arrlenu(frames); i += taken) {
		taken = fold_recursion(frames, i, &lines);
		if (taken)
			continue;
		taken = page->options->all_frames ? 1 : MAX(count_nameless(frames, i), 1);
		arrput(lines, frame_line(frames[i], taken - 1));
		FOR_EACH (variable, frames[i]->variables)
			arrput(lines, ((struct detail){text_format("    %s = %s", variable->name,
								   variable->value)}));
	}
	page_details(page, lines, "    ");
}

static void put_stack(const struct page *page, const struct thread_report *thread)
{
	const struct frame **own = NULL, **inherited = NULL;
	FOR_EACH (frame, thread->frames) {
		if ((size_t)(frame_end - frame) > thread->inherited_frames)
			arrput(own, *frame);
		else if (page->options->all_frames || (*frame)->origin == ORIGIN_USER)
			arrput(inherited, *frame);
	}
	FOR_EACH (function, thread->kernel_stack) {
		page_put(page, FAINT, text_format("    %s (the kernel)", *function));
		page_end_line(page);
	}
	put_frames(page, own);
	if (inherited) {
		page_put(page, FAINT, "    inherited through fork:");
		page_end_line(page);
		put_frames(page, inherited);
	}
}

static const char *actor_label(const struct thread_report *actor)
{
	if (actor->kind == ACTOR_THREAD)
		return text_format("\"%s\" (%d)", actor->name, actor->tid);
	return text_format("%s \"%s\"", actor->kind == ACTOR_TASK ? "task" : "greenlet",
			   actor->name);
}

static const char *group_subject(const struct thread_report **threads)
{
	const char **names = NULL;
	for (ptrdiff_t i = 0; i < MIN(arrlen(threads), MAX_NAMES); i++)
		arrput(names, actor_label(threads[i]));
	if (arrlen(threads) > MAX_NAMES)
		arrput(names, text_format("%td more", arrlen(threads) - MAX_NAMES));
	return text_format("%s%s", text_list(names), arrlen(threads) > 1 ? ": each" : "");
}

static void put_group(const struct page *page, const struct group *group)
{
	const struct thread_report *first = group->threads[0];
	double user = 0, system = 0;
	FOR_EACH (thread, group->threads) {
		user += (double)(*thread)->user_time / SECOND;
		system += (double)(*thread)->system_time / SECOND;
	}
	page_end_line(page);
	page_put(page, BOLD, text_format("  %s ", group_subject(group->threads)));
	page_put(
		page, PLAIN,
		text_format("%s%s", first->holds_gil ? "holds the GIL and " : "", first->activity));
	if (first->user_time >= 0)
		page_put(page, FAINT,
			 text_format("   [%sCPU %.2f s user, %.2f s system]",
				     first->state == 'D' ? "state D; " : "", user, system));
	page_end_line(page);
	put_stack(page, first);
	const char *caveat = !first->frames && first->kind == ACTOR_THREAD
				     ? "no stack: it was running, and was not stopped"
			     : !first->stack_complete
				     ? "the native stack could not be followed to its end"
			     : first->stack_scanned && page->options->all_frames
				     ? "some frames were found by searching the stack"
				     : NULL;
	if (caveat) {
		page_put(page, FAINT, text_format("    (%s)", caveat));
		page_end_line(page);
	}
}

static int compare_groups(const void *left, const void *right)
{
	return COMPARE((*(struct group *const *)left)->rank, (*(struct group *const *)right)->rank);
}

static struct group **group_threads(const struct thread_report **actors, const struct map *ranks)
{
	struct group **groups = NULL;
	struct map by_stack = {0};
	FOR_EACH (next, actors) {
		const struct thread_report *thread = *next;
		const size_t *rank = map_get(ranks, (uint64_t)thread->id);
		uint64_t key =
			hash_mix(hash_text(thread->activity), 2U * thread->holds_gil + !rank);
		FOR_EACH (frame, thread->frames)
			key = hash_mix(key, (uintptr_t)*frame);
		struct group *group = map_get(&by_stack, key);
		if (!group) {
			group = NEW(struct group,
				    .rank = rank ? *rank : UINT32_MAX + arrlenu(groups));
			map_put(&by_stack, key, group);
			arrput(groups, group);
		}
		arrput(group->threads, thread);
	}
	SORT(groups, compare_groups);
	return groups;
}

static void put_aside(const struct page *page, const char *text)
{
	page_end_line(page);
	page_put(page, FAINT, text_format("  %s", text));
	page_end_line(page);
}

static void put_process(const struct page *page, const struct process_report **equals,
			const struct map *ranks)
{
	const struct process_report *process = equals[0];
	page_put(page, BOLD,
		 text_format("%s, %s:", process_label(process),
			     text_plural(arrlenu(process->threads), "thread", "threads")));
	page_put(page, PLAIN, text_format(" %s", command_text(process, MAX_COMMAND)));
	if (arrlen(equals) > 1)
		page_put(page, FAINT,
			 text_format("   (and %s like it)",
				     text_plural(arrlenu(equals) - 1, "more process",
						 "more processes")));
	page_end_line(page);
	const struct thread_report **shown = NULL;
	const char **housekeepers = NULL;
	size_t folded = 0, hidden_tasks = 0;
	FOR_EACH (thread, process->threads) {
		if (!thread->housekeeping || page->options->all_frames ||
		    map_get(ranks, (uint64_t)thread->id))
			arrput(shown, thread);
		else if (folded++, !CONTAINS(housekeepers, thread->housekeeping))
			arrput(housekeepers, thread->housekeeping);
	}
	FOR_EACH (task, process->tasks) {
		if (page->options->tasks || task->kind == ACTOR_GREENLET ||
		    map_get(ranks, (uint64_t)task->id))
			arrput(shown, task);
		else
			hidden_tasks++;
	}
	FOR_EACH (group, group_threads(shown, ranks))
		put_group(page, *group);
	if (folded)
		put_aside(page, text_format("%s: %s",
					    text_plural(folded, "housekeeping thread",
							"housekeeping threads"),
					    text_list(housekeepers)));
	if (hidden_tasks)
		put_aside(page, text_format("%s not shown; see --tasks",
					    text_plural(hidden_tasks, "asyncio task is",
							"asyncio tasks are")));
}

void page_stacks(const struct page *page)
{
	struct map ranks = {0};
	size_t next = 0;
	FOR_EACH (finding, page->report->findings)
		FOR_EACH (step,
			  finding == page->report->findings || finding->severity != SEVERITY_INFO
				  ? finding->steps
				  : NULL)
			if (!map_get(&ranks, (uint64_t)step->actor))
				map_put(&ranks, (uint64_t)step->actor, NEW(size_t, next++));
	struct family_line *lines = family_lines(page->report, &ranks);
	if (arrlen(page->report->processes) > 1)
		page_tree(page, lines, &ranks);
	for (int in_finding = 1; in_finding >= 0; in_finding--) {
		FOR_EACH (line, lines) {
			if ((line->rank != SIZE_MAX) != in_finding)
				continue;
			if (arrlen(page->report->processes) > 1)
				page_end_line(page);
			put_process(page, line->processes, &ranks);
		}
	}
}
