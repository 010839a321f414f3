#include "link.h"

enum { MAX_LISTED = 512, FEW_WAITS = 48 };

struct scene *family_scene(const struct family *family, pid_t pid)
{
	return map_get(&family->by_pid, (uint64_t)pid);
}

void add_threads(actor_id **ids, const struct scene *scene, bool housekeepers_too,
		 const struct actor *except)
{
	FOR_EACH (actor, scene->actors)
		if (actor != except && (housekeepers_too || !actor->housekeeping) &&
		    arrlen(*ids) <= MAX_LISTED)
			arrput(*ids, actor->thread->tid);
}

struct release release_by_listed(actor_id *ids)
{
	return arrlen(ids) > MAX_LISTED ? (struct release){RELEASE_ALONE} : release_by_any(ids);
}

static bool is_readable_python(const struct scene *scene)
{
	return scene->snapshot->interpreters;
}

actor_id *descriptor_users(struct scene *scene, int descriptor)
{
	if (!is_readable_python(scene) || descriptor <= STDERR_FILENO)
		return NULL;
	return actors_of_roots(scene->relations,
			       reach_descriptor(relations_reach(scene->relations), descriptor),
			       NULL);
}

actor_id *unexplored_threads(struct scene *scene)
{
	return is_readable_python(scene)
		       ? actors_of_roots(scene->relations,
					 reach_unexplored(relations_reach(scene->relations)), NULL)
		       : NULL;
}

static bool is_asked_for(const struct family *family, const struct scene *scene)
{
	return !family_scene(family, scene->process->parent);
}

bool descends_from(const struct family *family, const struct scene *scene, pid_t ancestor)
{
	for (ptrdiff_t i = 0; scene && i < arrlen(family->scenes);
	     i++, scene = family_scene(family, scene->process->parent))
		if (scene->process->parent == ancestor)
			return true;
	return false;
}

/* Under forkserver the child is a grandchild. Its pid is as the waiter's namespace has it. */
static bool is_awaited(const struct family *family, const struct scene *scene,
		       const struct actor *waiter)
{
	const struct process *process = scene->process, *parent = waiter->scene->process;
	pid_t child = waiter->beyond.child;
	if (!child)
		return process->parent == parent->pid;
	bool in_ours = parent->threads[0].tid == parent->threads[0].inner_tid;
	return in_ours ? process->pid == child
		       : process->threads[0].inner_tid == child &&
				 descends_from(family, scene, parent->pid);
}

void link_child(struct family *family, struct actor *waiter, bool matters)
{
	struct wait *wait = waiter->wait;
	const struct scene *own = waiter->scene;
	actor_id *certain = NULL, *likely = NULL;
	FOR_EACH (scene, family->scenes) {
		if (!is_awaited(family, *scene, waiter))
			continue;
		arrput(wait->holders, (*scene)->actors[0].thread->tid);
		arrput(likely, (*scene)->actors[0].thread->tid);
		/* Any thread can end a process, but it is the main one that does. */
		add_threads(&certain, *scene, true, NULL);
	}
	wait->proven = wait->holders;
	if (!wait->holders && waiter->beyond.child &&
	    waiter->thread->tid == waiter->thread->inner_tid)
		arrput(wait->holders, waiter->beyond.child);
	if (!likely || (!waiter->beyond.child && !own->children_seen))
		return;
	/* Another thread may start one more. */
	if (!waiter->beyond.child)
		add_threads(&certain, own, true, waiter);
	wait->certain = release_by_listed(certain);
	wait->likely = release_by_listed(likely);
}

static void link_actor(struct family *family, struct actor *actor, bool matters)
{
	static linker *const linkers[] = {[BEYOND_CHILD] = link_child,
					  [BEYOND_CHANNELS] = link_channels,
					  [BEYOND_FILE_LOCK] = link_file_lock,
					  [BEYOND_MEMORY] = link_shared_memory,
					  [BEYOND_POOL] = link_pool_result};
	if (!actor->beyond.kind || !actor->scene->process->live)
		return;
	if (!actor->unlinked)
		actor->unlinked = arena_copy(actor->wait, sizeof(*actor->wait));
	*actor->wait = *actor->unlinked;
	linkers[actor->beyond.kind](family, actor, matters);
	actor->wait->unconfirmed = true;
	/* What it waits for may have come since it was stopped. */
	if (actor->scene->process->stopped)
		actor->wait->certain = actor->wait->likely = (struct release){RELEASE_ALONE};
}

/* As within a process, an idle worker is left to anyone; see narrow() in relate.c. */
static struct actor **waits_that_matter(struct family *family)
{
	struct actor **pending = NULL;
	FOR_EACH (scene, family->scenes) {
		FOR_EACH (actor, (*scene)->actors) {
			const struct wait *wait = actor->wait;
			bool is_main = actor == (*scene)->actors;
			if (wait &&
			    (wait->resource.is_lock ||
			     (is_main && (is_asked_for(family, *scene) ||
					  MATCHES(wait->resource.kind, "child", "join")))) &&
			    !wait->idle)
				arrput(pending, actor);
		}
	}
	return pending;
}

void waits_link(struct scene **scenes, bool thorough)
{
	struct family family = {scenes, .thorough = thorough};
	pid_t *pids = NULL;
	size_t count = 0;
	FOR_EACH (scene, scenes) {
		arrput(pids, (*scene)->process->pid);
		map_put(&family.by_pid, (uint64_t)(*scene)->process->pid, *scene);
		FOR_EACH (actor, (*scene)->actors) {
			map_put(&family.actors, (uint64_t)actor->thread->tid, actor);
			count += actor->beyond.kind == BEYOND_CHANNELS;
		}
	}
	family.census = census_create(pids);
	family.is_small = count <= FEW_WAITS;
	struct map linked = {0};
	for (struct actor **pending = waits_that_matter(&family); arrlen(pending);) {
		struct actor *actor = arrpop(pending);
		if (!actor || !actor->wait || !map_add(&linked, (uintptr_t)actor))
			continue;
		link_actor(&family, actor, true);
		FOR_EACH (id, actor->wait->holders)
			arrput(pending, map_get(&family.actors, (uint64_t)*id));
	}
	FOR_EACH (scene, scenes)
		FOR_EACH (actor, (*scene)->actors)
			if (actor->wait && !map_get(&linked, (uintptr_t)actor))
				link_actor(&family, actor, false);
}
