/* The job's processes: starting the first, listing them all, and ending them. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { KILL_PATIENCE_SECONDS = 5 };

void say(const char *format, ...)
{
	char line[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 100) > 0)
		fprintf(stderr, "pyhang: %s\n", text_printable(line));
}

pid_t helper_fork(const char *name)
{
	pid_t pid = fork();
	if (!pid)
		prctl(PR_SET_NAME, name);
	return pid;
}

static _Noreturn void become_command(const struct job *job, bool leads_group)
{
	if (leads_group)
		setpgid(0, 0);
	/* A lookout that replaces a crashed one is no ancestor. */
	prctl(PR_SET_PTRACER, job->supervisor);
	for (int i = 0; i < 2; i++)
		if (job->outputs[i] >= 0)
			dup2(job->outputs[i], STDOUT_FILENO + i);
	setrlimit(RLIMIT_NOFILE, &job->files);
	sigaction(SIGCHLD, &job->on_child, NULL);
	sigprocmask(SIG_SETMASK, &job->mask, NULL);
	char *const *command = job->watchdog->command;
	execvp(command[0], command);
	int failure = errno;
	say("cannot run %s: %s", command[0], strerror(failure));
	_exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void job_start(struct job *job)
{
	/* As without pyhang: only a leader can `kill -- -$$`, and only others can call setsid(). */
	bool leads_group = !job->shares_group && getpgid(job->supervisor) == job->supervisor;
	job->pid = fork();
	if (!job->pid)
		become_command(job, leads_group);
	if (job->pid < 0)
		job->pid = -errno;
	else if (leads_group)
		setpgid(job->pid, job->pid);
}

void job_let_go_of_streams(struct job *job)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	dup2(nothing, STDIN_FILENO);
	/* A report may be meant for /dev/stdout. */
	if (!job->watchdog->destination.path)
		dup2(nothing, STDOUT_FILENO);
	for (int i = 0; i < 2; i++) {
		close_descriptor(&job->outputs[i]);
		job->outputs[i] = -1;
	}
}

static bool is_helper(const struct job *job, pid_t pid)
{
	for (size_t i = 0; i < MAX_HELPERS; i++)
		if (job->helpers[i] == pid)
			return true;
	return false;
}

struct descendant *job_members(const struct job *job)
{
	pid_t *reapers = NULL;
	arrput(reapers, getpid());
	if (getpid() != job->supervisor && getppid() == job->supervisor)
		arrput(reapers, job->supervisor);
	struct descendant *members = NULL, *all = live_descendants(reapers);
	FOR_EACH (member, all)
		if (member->pid == job->pid)
			arrput(members, *member);
	FOR_EACH (member, all)
		if (member->pid != job->pid && !is_helper(job, member->pid))
			arrput(members, *member);
	return members;
}

static struct descendant *survivors(const struct job *job)
{
	arena_release();
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	return job_members(job);
}

/* Each round finds what the last one's victims had just forked. */
static struct descendant *outlast(const struct job *job, int signal, int64_t patience)
{
	struct descendant *left;
	for (int64_t start = clock_now(); (left = survivors(job));) {
		int64_t waited = clock_now() - start;
		if (waited >= patience)
			break;
		FOR_EACH (member, signal ? left : NULL)
			kill(member->pid, signal);
		clock_sleep(MIN(waited / 4 + MILLISECOND, 100L * MILLISECOND));
	}
	return left;
}

void job_end(const struct job *job, int64_t grace)
{
	FOR_EACH (member, survivors(job)) {
		kill(member->pid, SIGTERM);
		kill(member->pid, SIGCONT);
	}
	if (!outlast(job, 0, grace))
		return;
	FOR_EACH (member, outlast(job, SIGKILL, (int64_t)KILL_PATIENCE_SECONDS * SECOND))
		say("process %d (%s) would not end: %s", member->pid, member->name,
		    kill(member->pid, 0) ? strerror(errno) : "it is stuck in the kernel");
}
