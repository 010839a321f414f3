/* Puts each Python frame just inside the native frame that evaluates it. */
#include "internal.h"

static addr_t frame_size(const struct native_stack *stack, ptrdiff_t index)
{
	if (index + 1 >= arrlen(stack->frames) || stack->frames[index + 1].interrupted)
		return 0;
	return stack->frames[index + 1].sp - stack->frames[index].sp;
}

static bool is_named_evaluator(const struct native_frame *frame)
{
	return text_starts(frame->site->symbol, "_PyEval_EvalFrameDefault");
}

/* Before 3.11 each Python frame has one native frame of the evaluator, and nothing links them. */
static ptrdiff_t *find_evaluators(const struct native_stack *stack)
{
	addr_t size = 0;
	for (ptrdiff_t i = 1; !size && i < arrlen(stack->frames); i++)
		if (is_named_evaluator(&stack->frames[i]))
			size = frame_size(stack, i);
	ptrdiff_t *evaluators = NULL;
	for (ptrdiff_t i = 0; i < arrlen(stack->frames); i++) {
		/* In a stripped interpreter its cold part has no name, but the same frame. */
		const struct site *site = stack->frames[i].site;
		if (is_named_evaluator(&stack->frames[i]) ||
		    (size && !site->symbol && site->module &&
		     site->module->role == MODULE_INTERPRETER && frame_size(stack, i) == size))
			arrput(evaluators, i);
	}
	return evaluators;
}

/* Both of these give each Python frame the index of the native frame that it goes before. */

static void place_by_count(const struct native_stack *stack, ptrdiff_t count, ptrdiff_t *places)
{
	ptrdiff_t *evaluators = find_evaluators(stack);
	ptrdiff_t spare = arrlen(evaluators) - count;
	/* The innermost evaluator may be just entering or leaving, and so have no frame. */
	if (stack->complete ? spare < 0 || spare > 1 : spare > 0)
		return;
	for (ptrdiff_t i = 0; i < count; i++)
		places[i] = i < arrlen(evaluators) ? evaluators[i + MAX(spare, 0)]
						   : arrlen(stack->frames);
}

static void place_by_address(const struct native_stack *stack, const struct python_frame **frames,
			     ptrdiff_t *places)
{
	ptrdiff_t index = 0;
	for (ptrdiff_t i = 0; i < arrlen(frames); i++) {
		while (index < arrlen(stack->frames) &&
		       frames[i]->c_stack - stack->frames[index].sp >= frame_size(stack, index))
			index++;
		places[i] = index;
	}
	if (places[0] == arrlen(stack->frames) && stack->complete)
		memset(places, 0, arrlenu(frames) * sizeof(*places));
}

/* A thread in several interpreters has a chain in each, and they may alternate. */
static const struct python_frame **merge_chains(struct python_thread **states)
{
	const struct python_frame **frames = NULL;
	ptrdiff_t *taken = NEW_ARRAY(ptrdiff_t, arrlenu(states));
	for (;;) {
		ptrdiff_t best = -1;
		for (ptrdiff_t i = 0; i < arrlen(states); i++)
			if (taken[i] < arrlen(states[i]->frames) &&
			    (best < 0 || states[i]->frames[taken[i]].c_stack <
						 states[best]->frames[taken[best]].c_stack))
				best = i;
		if (best < 0)
			return frames;
		arrput(frames, &states[best]->frames[taken[best]++]);
	}
}

struct call *python_interleave(const struct native_stack *stack, struct python_thread **states)
{
	const struct python_frame **frames = merge_chains(states);
	ptrdiff_t *places = NEW_ARRAY(ptrdiff_t, arrlenu(frames));
	if (frames && frames[0]->c_stack)
		place_by_address(stack, frames, places);
	else if (frames)
		place_by_count(stack, arrlen(frames), places);

	struct call *calls = NULL;
	arrsetcap(calls, arrlenu(frames) + arrlenu(stack->frames));
	for (ptrdiff_t index = 0, next = 0; index <= arrlen(stack->frames); index++) {
		for (; next < arrlen(frames) && places[next] <= index; next++)
			arrput(calls, ((struct call){.python = frames[next]}));
		if (index < arrlen(stack->frames))
			arrput(calls, ((struct call){.native = &stack->frames[index]}));
	}
	arrfree(frames);
	arena_free(places);
	return calls;
}
