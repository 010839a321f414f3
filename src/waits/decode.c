#include "decoder.h"

/* The first match wins, so each lock precedes what it is built on. */
static decoder *const decoders[] = {
	/* On a condition variable or a semaphore. */
	decode_gil, decode_stop_the_world, decode_python,
	/* On a futex; the first takes all of those of its libc. */
	decode_musl, decode_mutex, decode_rwlock, decode_stdio, decode_join,
	/* Spinning, or on whatever the driver sleeps on. */
	decode_spinlock, decode_cuda,
	/* What is left. */
	decode_futex, decode_system_call};

static bool decode(const struct waiter *waiter, struct wait *wait)
{
	pid_t tid = waiter->actor->thread->tid;
	for (size_t i = 0; i < COUNT_OF(decoders); i++) {
		*wait = (struct wait){.waiter = tid, .actor = tid, .timed = waiter->timed};
		/* A thread of the driver's that has no lock to take waits for the GPU to give it
		 * work. */
		if (decoders[i] == decode_cuda && cuda_is_idle(&waiter->actor->cuda))
			return false;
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
		actor->plain_activity = waiter_activity(&waiter);
		return;
	}
	wait.unconfirmed |= !actor->thread->held || memory_late_reads(memory) != late_reads;
	wait.idle = is_idle_worker(actor);
	actor->wait = arena_copy(&wait, sizeof(wait));
}

void waits_decode(struct scene *scene)
{
	FOR_EACH (actor, scene->actors)
		decode_actor(scene, actor);
	waits_relate(scene);
	FOR_EACH (actor, scene->actors)
		actor->gate = gil_gate(scene, actor);
	scene->task_waits = decode_tasks(scene);
	FOR_EACH (wait, decode_streams(scene))
		arrput(scene->task_waits, *wait);
}

static const char *activity_of(const struct actor *actor, const struct wait *wait)
{
	if (actor->plain_activity && !wait->names_peer)
		return actor->plain_activity;
	const char *verb = actor->beyond.call ? text_format("waits in %s", actor->beyond.call)
			   : text_equals(wait->resource.kind, "spinlock") ? "spins"
									  : "waits";
	return text_format("%s for %s%s", verb, wait->resource.label,
			   wait->timed ? ", with a timeout" : "");
}

struct wait *waits_list(struct scene *scene)
{
	struct wait *waits = NULL;
	FOR_EACH (actor, scene->actors) {
		actor->activity = actor->plain_activity;
		if (!actor->wait)
			continue;
		struct wait wait = *actor->wait;
		if (wait.timed && endless_retry_of(scene->python, actor)) {
			wait.timed = false;
			wait.restless = true;
			wait.certain = (struct release){RELEASE_ALONE};
			wait.doubt = text_format("the wait of %d does time out, but its library "
						 "tries again for ever",
						 wait.waiter);
		}
		actor->activity = activity_of(actor, &wait);
		arrput(waits, wait);
	}
	FOR_EACH (wait, scene->task_waits)
		arrput(waits, *wait);
	return waits;
}
