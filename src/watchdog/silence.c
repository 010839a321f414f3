/*
 * Notices the job's output, for --silence. A terminal or a file stays the job's own and is watched
 * with inotify. Pipes and sockets give no such events, so their bytes go through a relay.
 */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* False once either side is closed, which the other then learns from our exit. */
static bool copy_some(int from, int to, int *owed)
{
	char bytes[1 << 16];
	ssize_t size = read(from, bytes, sizeof(bytes));
	*owed -= (int)size;
	return size > 0 && file_write_all(to, bytes, (size_t)size);
}

static _Noreturn void relay(int from, int to, int job_is_over, _Atomic bool *relayed)
{
	struct pollfd watched[] = {{from, POLLIN}, {job_is_over, POLLIN}, {to, 0}};
	int owed = 0;
	while (poll(watched, COUNT_OF(watched), -1) > 0 && !watched[2].revents) {
		if (watched[1].revents) {
			watched[1].fd = -1;
			ioctl(from, FIONREAD, &owed);
			while (owed > 0 && copy_some(from, to, &owed))
				;
			/* The supervisor waits for our exit, and the job's daemons may write on. */
			if (fork())
				break;
		} else if (copy_some(from, to, &(int){0})) {
			atomic_store(relayed, true);
		} else {
			break;
		}
	}
	_exit(0);
}

static struct error *start_relay(struct job *job, const struct listener *listener, int index,
				 int job_is_over)
{
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) ? -1 : helper_fork("output-relay");
	if (pid < 0)
		return error_os(errno, "cannot relay the output for --silence");
	if (!pid) {
		int unneeded[] = {ends[1], listener->job_is_over, job->outputs[0], STDIN_FILENO,
				  STDERR_FILENO - index};
		for (size_t i = 0; i < COUNT_OF(unneeded); i++)
			close_descriptor(&unneeded[i]);
		relay(ends[0], STDOUT_FILENO + index, job_is_over, listener->relayed);
	}
	close(ends[0]);
	job->outputs[index] = ends[1];
	job->helpers[1 + index] = pid;
	return NULL;
}

static bool watch_in_place(const struct listener *listener, int output, const struct stat *status)
{
	return (S_ISREG(status->st_mode) || isatty(output)) &&
	       inotify_add_watch(listener->changes, text_format("/proc/self/fd/%d", output),
				 IN_MODIFY) >= 0;
}

struct error *listener_start(struct job *job, struct listener *ret)
{
	int ends[2];
	void *shared = mmap(NULL, sizeof(*ret->relayed), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC))
		return error_os(errno, "cannot watch the output for --silence");
	AUTO_CLOSE int job_is_over = ends[0];
	*ret = (struct listener){inotify_init1(IN_NONBLOCK | IN_CLOEXEC), ends[1], shared};
	struct stat status[2] = {0};
	struct error *error = NULL;
	for (int i = 0; i < 2 && !error; i++) {
		fstat(STDOUT_FILENO + i, &status[i]);
		/* One pipe for both keeps their order. */
		if (i && status[0].st_dev == status[1].st_dev &&
		    status[0].st_ino == status[1].st_ino)
			job->outputs[1] = job->outputs[0] < 0
						  ? -1
						  : fcntl(job->outputs[0], F_DUPFD_CLOEXEC, 0);
		else if (!watch_in_place(ret, STDOUT_FILENO + i, &status[i]))
			error = start_relay(job, ret, i, job_is_over);
	}
	return error;
}

bool listener_heard(const struct listener *listener)
{
	char events[4096];
	bool changed = read(listener->changes, events, sizeof(events)) > 0;
	while (changed && read(listener->changes, events, sizeof(events)) == sizeof(events))
		;
	return atomic_exchange(listener->relayed, false) || changed;
}

void listener_drain(const struct job *job, const struct listener *listener, int64_t patience)
{
	close(listener->job_is_over);
	int64_t start = clock_now();
	for (size_t i = 1; i < MAX_HELPERS; i++)
		while (job->helpers[i] && !waitpid(job->helpers[i], NULL, patience ? WNOHANG : 0) &&
		       clock_now() - start < patience)
			clock_sleep(MILLISECOND);
}
