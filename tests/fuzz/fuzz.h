/* libFuzzer targets. docs/testing.md says how to run them. */
#pragma once

#include <pyhang/look.h>
#include <pyhang/report.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct look_options fuzz_options = {.native.variables = true,
						 .core.max_size = 4 << 20};

static inline void report_to_nowhere(struct process *process)
{
	struct report report = core_report(process, &fuzz_options);
	FILE *out = fopen("/dev/null", "we");
	render_text(&report, &(struct render_options){.all_frames = true}, out);
	render_json(&report, &(struct render_options){0}, out);
	fclose(out);
}
