/* A wait on a futex that is no lock with an owner. */
#include "decoder.h"

bool decode_futex(const struct waiter *waiter, struct wait *wait)
{
	if (!waiter->word)
		return false;
	if (WAITER_IN(waiter, "pthread_cond_*wait", "cnd_*wait"))
		wait_on_native(waiter, wait, "condition", "condition variable", waiter->word);
	else if (WAITER_IN(waiter, "sem_*wait"))
		wait_on_native(waiter, wait, "semaphore", "semaphore", waiter->word);
	else
		wait_on_native(waiter, wait, "futex", "futex", waiter->word);
	wait->resource.is_lock = false;
	wait->evidence = "it records no owner";
	return true;
}
