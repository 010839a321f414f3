/*
 * Each signal must reach the processes that it would have reached without pyhang, once. The kernel
 * does not say whether one was sent to a process or to its group, so a witness sits in the group
 * with every signal blocked, and is asked whether it has that signal too.
 */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { WITNESS_PATIENCE_MS = 1000 };

static sigset_t only(int number)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

static _Noreturn void bear_witness(int socket)
{
	for (int i = 0; i <= STDERR_FILENO; i++)
		close(i);
	for (int number; recv(socket, &number, sizeof(number), 0) > 0;) {
		sigset_t set = only(number);
		int pending = sigtimedwait(&set, NULL, &(struct timespec){0});
		send(socket, &pending, sizeof(pending), MSG_NOSIGNAL);
	}
	_exit(0);
}

/* Linux signals the youngest of a group first, so the witness has it before we do. */
static bool was_witnessed(int socket, int number)
{
	int pending = 0;
	while (recv(socket, &pending, sizeof(pending), MSG_DONTWAIT) > 0)
		;
	return send(socket, &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	       poll(&(struct pollfd){socket, POLLIN}, 1, WITNESS_PATIENCE_MS) > 0 &&
	       recv(socket, &pending, sizeof(pending), 0) > 0 && pending == number;
}

struct error *signals_take_over(struct job *job, struct signals *ret)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	job->shares_group = terminal >= 0;
	sigset_t all;
	sigfillset(&all);
	/* Faults of our own. */
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	sigprocmask(SIG_BLOCK, &all, &job->mask);
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &job->on_child);
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_os(errno, "cannot make a socket");
	job->helpers[0] = helper_fork("signal-witness");
	if (job->helpers[0] < 0)
		return error_os(errno, "cannot start a process");
	close(ends[!job->helpers[0] ? 0 : 1]);
	if (!job->helpers[0])
		bear_witness(ends[1]);
	*ret = (struct signals){signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC), ends[0]};
	return ret->incoming < 0 ? error_os(errno, "cannot receive signals") : NULL;
}

bool signals_next(const struct signals *signals, struct caught *ret)
{
	struct signalfd_siginfo info;
	while (read(signals->incoming, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		/* A write of ours can cause SIGPIPE. */
		if (number == SIGCHLD || (pid_t)info.ssi_pid == getpid())
			continue;
		*ret = (struct caught){number, (pid_t)info.ssi_pid,
				       was_witnessed(signals->witness, number)};
		return true;
	}
	return false;
}

void signal_pass_on(const struct job *job, struct caught signal)
{
	pid_t group = getpgid(job->pid);
	if (!signal.to_group || group <= 0)
		kill(job->pid, signal.number);
	else if (group != getpgrp())
		killpg(group, signal.number);
}

void signals_dismiss_witness(const struct job *job)
{
	if (!waitpid(job->helpers[0], NULL, WNOHANG) && !kill(job->helpers[0], SIGKILL))
		waitpid(job->helpers[0], NULL, 0);
}

void signal_suffer(int number)
{
	sigset_t set = only(number);
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	prctl(PR_SET_DUMPABLE, 1);
}
