/* What a live process's file descriptors refer to. Nothing here opens them. */
#include "internal.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/stat.h>

const char *live_descriptor_link(const struct process *process, int descriptor)
{
	const struct live *live = process->live;
	return proc_read_link(live->directory,
			      text_format("task/%d/fd/%d", live->reader, descriptor));
}

const char *live_file_link(struct process *process, const char *path)
{
	AUTO_CLOSE int file = process->source->open_file(process, path);
	return file < 0 ? NULL : proc_read_link(AT_FDCWD, text_format("/proc/self/fd/%d", file));
}

bool live_descriptor_is_pipe(const struct process *process, int descriptor)
{
	return text_starts(live_descriptor_link(process, descriptor), "pipe:");
}

static char *read_details(const struct live *live, int descriptor)
{
	return proc_read(live->directory,
			 text_format("task/%d/fdinfo/%d", live->reader, descriptor), NULL);
}

/* From what is cached: the file's server may be the very thing that hangs. */
static bool is_named_pipe(const struct live *live, int descriptor)
{
	struct statx status;
	return !statx(live->directory, text_format("task/%d/fd/%d", live->reader, descriptor),
		      AT_STATX_DONT_SYNC, STATX_TYPE, &status) &&
	       S_ISFIFO(status.stx_mode);
}

struct endpoint live_endpoint(struct process *process, int descriptor)
{
	const char *link = live_descriptor_link(process, descriptor);
	struct endpoint endpoint = {.description = link};
	if (text_starts(link, "socket:[")) {
		endpoint.kind = ENDPOINT_SOCKET;
		socket_describe(process->live, strtoull(link + strlen("socket:["), NULL, 10),
				&endpoint);
	} else if (text_contains(link, "pidfd")) {
		endpoint.pid = (pid_t)proc_status_number(read_details(process->live, descriptor),
							 "Pid", 10);
		endpoint.kind = endpoint.pid > 0 ? ENDPOINT_PROCESS : ENDPOINT_OTHER;
	} else if (text_starts(link, "pipe:") ||
		   (text_starts(link, "/") && is_named_pipe(process->live, descriptor))) {
		endpoint.kind = ENDPOINT_PIPE;
		endpoint.peer = link;
	}
	return endpoint;
}

const char *live_describe_descriptor(struct process *process, int descriptor)
{
	return live_endpoint(process, descriptor).description;
}

/* "tfd:        5 events:       19 data: ..." */
struct polled *live_epoll_set(const struct process *process, int descriptor)
{
	struct polled *set = NULL;
	char *text = read_details(process->live, descriptor);
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *events = strstr(line, "events:");
		if (text_starts(line, "tfd:") && events)
			arrput(set, ((struct polled){(int)strtol(line + strlen("tfd:"), NULL, 10),
						     strtoul(events + strlen("events:"), NULL, 16) &
							     EPOLLOUT}));
	}
	return set;
}
