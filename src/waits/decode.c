#include "decoder.h"

/* The first match wins, so each lock precedes what it is built on. */
static decoder *const decoders[] = {
	decode_gil, /* a condition variable */
	decode_mutex,	    decode_rwlock, decode_stdio,
	decode_join,	    decode_futex, /* an address and nothing more */
	decode_system_call,
};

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

struct wait *waits_decode(struct scene *scene)
{
	struct memory *memory = scene->process->memory;
	struct wait *waits = NULL, wait;
	FOR_EACH (actor, scene->actors) {
		uint64_t late_reads = memory_late_reads(memory);
		struct waiter waiter = waiter_of(scene, actor);
		if (!decode(&waiter, &wait)) {
			actor->activity = waiter_activity(&waiter);
			continue;
		}
		actor->activity = text_format("waits for %s%s", wait.resource.label,
					      wait.timed ? ", with a timeout" : "");
		wait.unconfirmed = !actor->thread->held || memory_late_reads(memory) != late_reads;
		arrput(waits, wait);
	}
	return waits;
}
