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

const char *origin_name(enum frame_origin origin)
{
	static const char *const names[] = {
		[ORIGIN_USER] = "user",	      [ORIGIN_PACKAGE] = "package",
		[ORIGIN_STDLIB] = "stdlib",   [ORIGIN_LIBRARY] = "library",
		[ORIGIN_RUNTIME] = "runtime",
	};
	return names[origin];
}

const char *launcher_name(enum launcher launcher)
{
	static const char *const names[] = {
		[LAUNCHER_SLURM] = "slurm",	  [LAUNCHER_PMI] = "pmi",
		[LAUNCHER_OPEN_MPI] = "openmpi",  [LAUNCHER_ENVIRONMENT] = "environment",
		[LAUNCHER_TORCHRUN] = "torchrun", [LAUNCHER_TORCH] = "torch",
		[LAUNCHER_DASK] = "dask",
	};
	return names[launcher];
}

const char *sample_state_name(enum sample_state state)
{
	static const char *const names[] = {
		[SAMPLE_RUNNING] = "running", [SAMPLE_GIL] = "gil", [SAMPLE_WAITING] = "waiting"};
	return names[state];
}

const char *motion_name(enum motion motion)
{
	static const char *const names[] = {
		[MOTION_NONE] = "unmoved",
		[MOTION_IN_PLACE] = "in-place",
		[MOTION_MOVED] = "moved",
		[MOTION_NEW] = "new",
	};
	return names[motion];
}
