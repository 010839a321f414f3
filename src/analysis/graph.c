#include <pyhang/analysis.h>

struct solver {
	const struct graph_node *nodes;
	const struct graph_wait *waits;
	size_t *open_waits; /* For each node. */
	size_t *needed;	    /* For each wait: how many more must become live to end it. */
	size_t **watching_node, **watching_group;
	size_t *newly_live; /* Array. */
};

static void add_wait(struct solver *solver, const struct graph_wait *wait)
{
	size_t index = (size_t)(wait - solver->waits);
	if (wait->mode == RELEASE_ALONE || (wait->mode == RELEASE_ALL && !arrlen(wait->by)))
		return;
	solver->open_waits[wait->waiter]++;
	solver->needed[index] = wait->mode == RELEASE_ALL ? arrlenu(wait->by) : 1;
	if (wait->mode == RELEASE_ANYONE)
		arrput(solver->watching_group[solver->nodes[wait->waiter].group], index);
	if (wait->mode == RELEASE_ALL || wait->mode == RELEASE_ANY)
		FOR_EACH (node, wait->by)
			arrput(solver->watching_node[*node], index);
}

static void notify(struct solver *solver, size_t **watching)
{
	FOR_EACH (index, *watching) {
		size_t waiter = solver->waits[*index].waiter;
		if (solver->needed[*index] && !--solver->needed[*index] &&
		    !--solver->open_waits[waiter])
			arrput(solver->newly_live, waiter);
	}
	arrfree(*watching);
}

bool *graph_solve(const struct graph_node *nodes, const struct graph_wait *waits)
{
	if (!nodes)
		return NULL;
	size_t count = arrlenu(nodes);
	struct solver solver = {.nodes = nodes,
				.waits = waits,
				.open_waits = NEW_ARRAY(size_t, count),
				.needed = NEW_ARRAY(size_t, arrlenu(waits)),
				.watching_node = NEW_ARRAY(size_t *, count),
				.watching_group = NEW_ARRAY(size_t *, count)};
	FOR_EACH (wait, waits)
		add_wait(&solver, wait);
	for (size_t node = 0; node < count; node++)
		if (!solver.open_waits[node])
			arrput(solver.newly_live, node);

	bool *live = NEW_ARRAY(bool, count);
	while (arrlen(solver.newly_live)) {
		size_t node = arrpop(solver.newly_live);
		live[node] = true;
		notify(&solver, &solver.watching_node[node]);
		if (nodes[node].is_thread)
			notify(&solver, &solver.watching_group[nodes[node].group]);
	}
	arena_free(solver.open_waits);
	arena_free(solver.needed);
	return live;
}
