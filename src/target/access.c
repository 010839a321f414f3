/* Why the kernel refused us a process, and what to do about it. */
#include "internal.h"

#include <fcntl.h>
#include <linux/capability.h>

struct error *access_explain(const struct access_facts *facts)
{
	const char *denied = text_format("no permission to read process %d", facts->pid);
	if (facts->yama_scope >= 3)
		return error_with_help(
			error_new("%s: Yama forbids all tracing (kernel.yama.ptrace_scope is 3)",
				  denied),
			"only a reboot lifts that; make the process dump a core instead");
	if (!facts->may_trace_any && facts->our_user == 0)
		return error_with_help(
			error_new("%s: this %s lacks the capability SYS_PTRACE", denied,
				  facts->in_container ? "container" : "shell"),
			"use `docker exec --privileged` or `docker run --cap-add SYS_PTRACE`; in "
			"Kubernetes, `kubectl debug --profile=general`, or add SYS_PTRACE to "
			"securityContext.capabilities");
	const char *as_root = text_format(
		"run `sudo pyhang attach %d`%s", facts->pid,
		facts->in_container ? "; the container also needs --cap-add SYS_PTRACE" : "");
	if (!facts->may_trace_any && facts->our_user != facts->their_user)
		return error_with_help(error_new("%s: it belongs to another user (uid %u)", denied,
						 facts->their_user),
				       as_root);
	if (!facts->may_trace_any && facts->yama_scope > 0)
		return error_with_help(
			error_new("%s: Yama lets only %s trace it (kernel.yama.ptrace_scope is %d)",
				  denied,
				  facts->yama_scope == 1 ? "its ancestors and root" : "root",
				  facts->yama_scope),
			as_root);
	if (!facts->may_trace_any)
		return error_with_help(
			error_new("%s: it has more privileges than we do, or is not dumpable",
				  denied),
			as_root);
	return error_with_help(
		error_new("%s: a seccomp, AppArmor or SELinux policy forbids it", denied),
		"run pyhang outside the sandbox, for example on the container's host");
}

struct error *access_denied(const struct process *process)
{
	const char *ours = proc_read(AT_FDCWD, "/proc/self/status", NULL);
	const char *theirs = proc_read(process->live->directory, "status", NULL);
	const char *yama = proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", NULL);
	return access_explain(&(struct access_facts){
		.pid = process->pid,
		.our_user = geteuid(),
		.their_user = (uid_t)proc_status_number(theirs, "Uid", 10),
		.may_trace_any = proc_status_number(ours, "CapEff", 16) >> CAP_SYS_PTRACE & 1,
		.in_container = !access("/.dockerenv", F_OK) ||
				!access("/run/.containerenv", F_OK) ||
				getenv("KUBERNETES_SERVICE_HOST"),
		.yama_scope = yama ? (int)strtol(yama, NULL, 10) : 0,
	});
}
