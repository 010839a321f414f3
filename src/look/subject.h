/* One process through all its looks. */
#pragma once

#include <pyhang/look.h>
#include <pyhang/waits.h>

struct subject {
	const struct look_options *options;
	struct process *process;
	struct native *native;
	struct python *python;
	/* The latest look. */
	struct scene *scene;
	struct wait *waits; /**< Array. */
	struct process_report report;
	/* Across looks. */
	bool busy;
	int looks;
	int64_t watched_since;
	struct map histories;
};

struct subject *subject_create(struct process *process, const struct look_options *options);
/** Reads the process's current snapshot into the scene, the waits and the report. */
void subject_think(struct subject *subject);
/** Joins the subjects, an array, into one analysed report. */
struct report subjects_report(struct subject **subjects);

/** Adds the latest look to what is known of each thread's motion. */
void motion_record(struct subject *subject);
/** Notes the processor time of each thread, for motion_record() to measure from. */
void motion_start_watch(struct subject *subject);
/** Marks as moved the deadlocked waits that do not hold up when they are read again. */
void motion_confirm(struct subject *subject, const struct report *report);
