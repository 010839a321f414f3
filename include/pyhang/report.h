/**
 * Renderers. All text in the model may be the target's, so each escapes it for its own medium.
 */
#pragma once

#include <pyhang/model.h>

struct render_options {
	bool colour;
	bool all_frames; /**< Do not fold the frames of libc and the interpreter. */
	bool tasks;	 /**< Show every asyncio task, not only those of a finding. */
};

typedef void renderer(const struct report *report, const struct render_options *options, FILE *out);
renderer render_text, render_json;

const char *verdict_name(enum verdict verdict);
const char *severity_name(enum severity severity);
const char *certainty_name(bool proven);
