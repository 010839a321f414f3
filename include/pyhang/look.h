/**
 * Drives the stages through a look: prepare while the target runs, pause to copy what can change,
 * then think. A part that fails leaves a warning and the rest of the report.
 */
#pragma once

#include <pyhang/model.h>
#include <pyhang/native.h>

struct look_options {
	enum stop_mode stop;
	bool children;
	/** How long to watch a process that uses a processor, in nanoseconds; 0 for one look. */
	int64_t watch;
	/** Find source lines for the runtime's frames too, which the text report folds. */
	bool all_lines;
	struct native_options native; /**< Its `variables` stands for Python's too. */
	struct core_options core;
};

/** Looks at the processes of the array @p pids. Fails only if one of those cannot be read. */
struct error *look_at_processes(const pid_t *pids, const struct look_options *options,
				struct report *ret);
struct error *look_at_core(const char *path, const struct look_options *options,
			   struct report *ret);
/** The second half of look_at_core(), for a core that is open. */
struct report core_report(struct process *process, const struct look_options *options);
