/* Threads that wait for the kernel: a pipe, a socket, a child, the clock. */
#include "decoder.h"

#include <poll.h>
#include <sys/wait.h>

enum { MAX_DESCRIPTORS_NAMED = 3 };

static const char *descriptor_name(struct process *process, int descriptor)
{
	const char *what = process->source->describe_descriptor(process, descriptor);
	return what ? text_format("%s (fd %d)", what, descriptor)
		    : text_format("fd %d", descriptor);
}

static bool uses_descriptor(enum call_kind kind)
{
	return kind == CALL_READ || kind == CALL_WRITE || kind == CALL_ACCEPT ||
	       kind == CALL_CONNECT || kind == CALL_FILE_LOCK;
}

static bool decode_child(const struct waiter *waiter, struct wait *wait)
{
	const uint64_t *args = waiter->call.args;
	pid_t child = (pid_t)args[0];
	if (text_equals(waiter->call.name, "waitid"))
		child = args[0] == P_PID ? (pid_t)args[1] : 0;
	const char *label = child > 0 ? text_format("process %d to end", child) : "a child to end";
	wait->resource = (struct resource){.kind = "child", .label = label, .again = label};
	wait->evidence = text_format("it is in %s", waiter->call.name);
	/* In another pid namespace the number is not ours. */
	const struct thread *thread = waiter->actor->thread;
	if (child > 0 && thread->tid == thread->inner_tid) {
		arrput(wait->holders, child);
		wait->proven = true;
	}
	return true;
}

bool decode_system_call(const struct waiter *waiter, struct wait *wait)
{
	const struct system_call *call = &waiter->call;
	if (call->returned)
		return false;
	if (call->kind == CALL_WAIT_CHILD)
		return decode_child(waiter, wait);
	if (!uses_descriptor(call->kind))
		return false;
	const char *name = descriptor_name(waiter->process, (int)call->args[0]);
	const char *kind = call->kind == CALL_FILE_LOCK			    ? "file-lock"
			   : text_starts(name, "pipe:")			    ? "pipe"
			   : MATCHES(name, "socket:*", "the *", "a Unix *") ? "socket"
									    : NULL;
	if (!kind)
		return false;
	const char *label = text_format("%s on %s", call->name, name);
	wait->resource =
		(struct resource){.kind = kind, .name = name, .label = label, .again = label};
	wait->evidence = text_format("it is in %s", call->name);
	return true;
}

static int *polled_descriptors(const struct waiter *waiter)
{
	struct memory *memory = waiter->process->memory;
	const uint64_t *args = waiter->call.args;
	int *descriptors = NULL;
	if (waiter->call.kind == CALL_POLL) {
		struct pollfd entry;
		for (size_t i = 0;
		     i < MIN(args[1], FD_SETSIZE) &&
		     memory_read(memory, args[0] + i * sizeof(entry), &entry, sizeof(entry));
		     i++)
			if (entry.fd >= 0)
				arrput(descriptors, entry.fd);
		return descriptors;
	}
	for (int descriptor = 0; descriptor < MIN((int)args[0], FD_SETSIZE); descriptor++) {
		addr_t word = (addr_t)descriptor / 64 * 8;
		uint64_t bits = memory_pointer(memory, args[1] + word) |
				memory_pointer(memory, args[2] + word);
		if (bits >> descriptor % 64 & 1)
			arrput(descriptors, descriptor);
	}
	return descriptors;
}

static const char *polling_activity(const struct waiter *waiter)
{
	int *descriptors = polled_descriptors(waiter);
	if (!descriptors)
		return text_format("sleeps in %s", waiter->call.name);
	const char **names = NULL;
	for (ptrdiff_t i = 0; i < MIN(arrlen(descriptors), MAX_DESCRIPTORS_NAMED); i++)
		arrput(names, descriptor_name(waiter->process, descriptors[i]));
	if (arrlen(descriptors) > MAX_DESCRIPTORS_NAMED)
		arrput(names, text_format("%td more", arrlen(descriptors) - MAX_DESCRIPTORS_NAMED));
	return text_format("waits in %s on %s", waiter->call.name, text_list(names));
}

const char *waiter_activity(const struct waiter *waiter)
{
	const struct system_call *call = &waiter->call;
	if (!thread_is_blocked(waiter->actor->thread))
		return waiter->actor->thread->state == 'D' ? "waits in the kernel" : "runs";
	if (uses_descriptor(call->kind))
		return text_format("waits in %s on %s", call->name,
				   descriptor_name(waiter->process, (int)call->args[0]));
	switch (call->kind) {
	case CALL_SLEEP:
		return "sleeps";
	case CALL_POLL:
	case CALL_SELECT:
		return polling_activity(waiter);
	case CALL_EPOLL:
		return text_format("waits in %s for events (fd %d)", call->name,
				   (int)call->args[0]);
	case CALL_PAUSE:
	case CALL_WAIT_SIGNAL:
		return text_format("waits in %s for a signal", call->name);
	case CALL_FUTEX:
		return "is being woken";
	default:
		return text_format("waits in %s", call->name);
	}
}
