#include <pyhang/report.h>

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_WAITING] = "waiting",
		[VERDICT_RUNNING] = "running",
		[VERDICT_DEADLOCK] = "deadlock",
		[VERDICT_CRASHED] = "crashed",
	};
	return names[verdict];
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = {
		[SEVERITY_FATAL] = "fatal",
		[SEVERITY_SUSPECT] = "suspect",
		[SEVERITY_INFO] = "info",
	};
	return names[severity];
}

const char *certainty_name(bool proven)
{
	return proven ? "proven" : "likely";
}
