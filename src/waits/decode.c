#include "decoder.h"

/* The first match wins, so each lock precedes what it is built on. */
static decoder *const decoders[] = {
	/* On a condition variable or a semaphore. */
	decode_gil, decode_stop_the_world, decode_python,
	/* On a futex. */
	decode_mutex, decode_rwlock, decode_stdio, decode_join, decode_futex,
	/* On neither. */
	decode_spinlock, decode_system_call};

static bool decode(const struct waiter *waiter, struct wait *wait)
{
	pid_t tid = waiter->actor->thread->tid;
	for (size_t i = 0; i < COUNT_OF(decoders); i++) {
		*wait = (struct wait){.waiter = tid, .actor = tid, .timed = waiter->timed};
		if (decoders[i](waiter, wait))
			return true;
	}
	return false;
}

static void decode_actor(struct scene *scene, struct actor *actor)
{
	struct memory *memory = scene->process->memory;
	uint64_t late_reads = memory_late_reads(memory);
	struct waiter waiter = waiter_of(scene, actor);
	struct wait wait;
	if (!decode(&waiter, &wait)) {
		actor->activity = waiter_activity(&waiter);
		return;
	}
	wait.unconfirmed |= !actor->thread->held || memory_late_reads(memory) != late_reads;
	actor->wait = arena_copy(&wait, sizeof(wait));
}

static void take_retry_loop(struct scene *scene, struct actor *actor)
{
	struct wait *wait = actor->wait;
	if (!wait->timed || !endless_retry_of(scene->python, actor))
		return;
	wait->timed = false;
	wait->restless = true;
	wait->certain = (struct release){RELEASE_ALONE};
}

struct wait *waits_decode(struct scene *scene)
{
	FOR_EACH (actor, scene->actors)
		decode_actor(scene, actor);
	waits_relate(scene);
	struct wait *waits = NULL;
	FOR_EACH (actor, scene->actors) {
		actor->gate = gil_gate(scene, actor);
		if (!actor->wait)
			continue;
		take_retry_loop(scene, actor);
		actor->activity = text_format(
			"%s for %s%s",
			text_equals(actor->wait->resource.kind, "spinlock") ? "spins" : "waits",
			actor->wait->resource.label, actor->wait->timed ? ", with a timeout" : "");
		arrput(waits, *actor->wait);
	}
	FOR_EACH (wait, decode_tasks(scene))
		arrput(waits, *wait);
	return waits;
}
