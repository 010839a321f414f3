/* The command line: options in, a report and an exit status out. */
#pragma once

#include <pyhang/look.h>
#include <pyhang/report.h>

enum { EXIT_HEALTHY, EXIT_HUNG, EXIT_TROUBLE };
enum command_id { ATTACH = 1 << 0, CORE = 1 << 1 };

struct options {
	const char **operands; /**< Array, after the command's name. */
	const struct command *command;
	bool help, version;
	renderer *render;
	const char *output;
	enum severity fail_on;
	bool all_frames, tasks;
	struct look_options look;
};

struct command {
	enum command_id id;
	const char *name, *operands, *purpose;
	struct error *(*run)(const struct options *options, struct report *ret);
};

extern const struct command attach_command, core_command;
extern const struct command *const commands[]; /**< Ends in NULL. */

struct error *options_parse(int argc, char **argv, struct options *ret);
void options_print_help(const struct command *command);
struct error *usage_error(struct error *error);
