/* The lock of a C stream, which printf() and flockfile() take. */
#include "decoder.h"

enum { CONTENDED = 2 };

/* sysdeps/nptl/stdio-lock.h */
struct stream_lock {
	int32_t word, count;
	addr_t owner;
};

static const char *stream_name(const struct waiter *waiter)
{
	static const char *const streams[] = {"stdin", "stdout", "stderr"};
	struct module *libc = process_module_at(waiter->process, waiter->word);
	for (size_t i = 0; libc && i < COUNT_OF(streams); i++) {
		addr_t stream =
			module_find_symbol(libc, text_format("_IO_2_1_%s_", streams[i])).start;
		if (memory_pointer(waiter->process->memory, stream + offsetof(FILE, _lock)) ==
		    waiter->word)
			return streams[i];
	}
	return NULL;
}

bool decode_stdio(const struct waiter *waiter, struct wait *wait)
{
	struct stream_lock lock;
	/* malloc's locks look the same, but have no thread descriptor beside them. */
	if (!waiter->word || waiter->expected != CONTENDED || !waiter->libc_depth ||
	    WAITER_IN(waiter, "syscall", "pthread_*", "sem_*") ||
	    !memory_read(waiter->process->memory, waiter->word, &lock, sizeof(lock)) ||
	    lock.count < 0 || !process_is_pthread(waiter->process, lock.owner))
		return false;
	const char *name = stream_name(waiter);
	const char *label =
		name ? text_format("the lock of C's %s", name) : "the lock of a C stream";
	wait->resource = (struct resource){"stdio", name, label, "that lock", waiter->word, true};

	const struct thread *owner = process_thread_by_pthread(waiter->process, lock.owner);
	wait->evidence =
		text_format("the stream's lock at 0x%" PRIx64 " records %s as its owner",
			    waiter->word, owner ? text_format("%d", owner->tid) : "a thread");
	wait_owned_by(waiter, wait, owner, process_tid_in_pthread(waiter->process, lock.owner));
	return true;
}
