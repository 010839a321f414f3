/* pthread mutexes of every type, which std::mutex and the loader's locks also are. */
#include "decoder.h"

#include <linux/futex.h>
#include <pthread.h>

/* nptl/pthreadP.h */
enum {
	KIND_TYPE = 3,
	KIND_ROBUST = 16,
	KIND_INHERIT = 32,
	KIND_PROTECT = 64,
	KIND_OTHER_FLAGS = 128 | 256 | 512,
	CEILING_SHIFT = 19,
	CONTENDED = 2,
};

static bool locks_a_mutex(const struct waiter *waiter)
{
	if (WAITER_IN(waiter, "*pthread_mutex_*lock", "mtx_*lock"))
		return true;
	/* A condition's own waits use FUTEX_WAIT_BITSET; this is it taking the mutex back. */
	return waiter->operation != FUTEX_WAIT_BITSET && WAITER_IN(waiter, "pthread_cond_*wait");
}

/* 0 where the word and the rest of the mutex do not agree that it is held. */
static pid_t owner_of(const struct __pthread_mutex_s *mutex)
{
	int kind = mutex->__kind;
	if (kind & ~(KIND_TYPE | KIND_ROBUST | KIND_INHERIT | KIND_PROTECT | KIND_OTHER_FLAGS))
		return 0;
	if (kind & (KIND_ROBUST | KIND_INHERIT))
		return mutex->__lock & FUTEX_OWNER_DIED ? 0 : mutex->__lock & FUTEX_TID_MASK;
	int state =
		kind & KIND_PROTECT ? mutex->__lock & ((1 << CEILING_SHIFT) - 1) : mutex->__lock;
	return state == CONTENDED && mutex->__nusers ? MAX(mutex->__owner, 0) : 0;
}

void wait_owned_mutex(const struct waiter *waiter, struct wait *wait, pid_t inner_tid,
		      bool is_robust)
{
	const struct thread *owner = process_thread_by_inner_tid(waiter->process, inner_tid);
	wait->evidence = text_format("the mutex at 0x%" PRIx64 " records %d as its owner",
				     wait->resource.address, owner ? owner->tid : inner_tid);
	/* When the owner of a robust mutex ends, the kernel wakes a waiter. */
	if (owner || !is_robust)
		wait_owned_by(waiter, wait, owner, inner_tid);
}

bool decode_mutex(const struct waiter *waiter, struct wait *wait)
{
	pthread_mutex_t mutex;
	if (!waiter->word || !locks_a_mutex(waiter) ||
	    !memory_read(waiter->process->memory, waiter->word, &mutex, sizeof(mutex)))
		return false;
	wait_on_native(waiter, wait, "mutex", "mutex", waiter->word);
	pid_t inner_tid = owner_of(&mutex.__data);
	if (!inner_tid) {
		wait->evidence =
			text_format("the mutex at 0x%" PRIx64 " records no owner", waiter->word);
		return true;
	}
	wait_owned_mutex(waiter, wait, inner_tid, mutex.__data.__kind & KIND_ROBUST);
	return true;
}
