#include "cli.h"

#include <ctype.h>
#include <getopt.h>

const struct command *const commands[] = {&attach_command, &core_command, NULL};

enum { EVERY = ~0, FIRST_LONG_OPTION = 256 };

enum option_id {
	FORMAT,
	JSON,
	OUTPUT,
	FAIL_ON,
	ALL_FRAMES,
	TASKS,
	LOCALS,
	DEBUG_DIR,
	SYSROOT,
	LIB_PATH,
	MAX_SIZE,
	WATCH,
	NO_CHILDREN,
	NO_STOP,
	STOP_ALL_THREADS,
	HELP,
	VERSION
};

static const struct option_row {
	const char *name, *argument;
	char letter;
	int commands;
	const char *purpose;
} rows[] = {
	[FORMAT] = {"format", "FORMAT", 0, EVERY, "text (the default) or json"},
	[JSON] = {"json", NULL, 0, EVERY, "the same as --format json"},
	[OUTPUT] = {"output", "FILE", 'o', EVERY, "write the report to FILE"},
	[FAIL_ON] = {"fail-on", "LEVEL", 0, EVERY,
		     "exit with 1 on fatal (the default) or suspect findings"},
	[ALL_FRAMES] = {"all-frames", NULL, 0, EVERY,
			"show the frames of libc and the interpreter too"},
	[TASKS] = {"tasks", NULL, 0, EVERY, "show the stack of every asyncio task"},
	[LOCALS] = {"locals", NULL, 0, EVERY, "show arguments and locals, which may hold secrets"},
	[DEBUG_DIR] = {"debug-dir", "DIR", 0, EVERY,
		       "also look for debug files in DIR; repeatable"},
	[SYSROOT] = {"sysroot", "DIR", 0, CORE,
		     "the root of the machine or container that made the core"},
	[LIB_PATH] = {"lib-path", "DIR", 0, CORE,
		      "look for libraries by name in DIR first; repeatable"},
	[MAX_SIZE] = {"max-size", "SIZE", 0, CORE, "unpack a core of up to this size (1T)"},
	[WATCH] = {"watch", "TIME", 0, ATTACH,
		   "watch a busy process this long (250ms; 0 for one look)"},
	[NO_CHILDREN] = {"no-children", NULL, 0, ATTACH, "leave out the descendants"},
	[NO_STOP] = {"no-stop", NULL, 0, ATTACH,
		     "stop no thread; running ones get no native stack"},
	[STOP_ALL_THREADS] = {"stop-all", NULL, 0, ATTACH,
			      "stop every thread, even if that disturbs its system call"},
	[HELP] = {"help", NULL, 'h', EVERY, "show this help"},
	[VERSION] = {"version", NULL, 0, EVERY, "show the version"},
};

struct error *usage_error(struct error *error)
{
	return error_with_help(error, "see `pyhang --help`");
}

static struct error *choose_format(struct options *options, const char *name)
{
	options->render = text_equals(name, "text")   ? render_text
			  : text_equals(name, "json") ? render_json
						      : NULL;
	return options->render
		       ? NULL
		       : error_new("this version has the formats text and json, not \"%s\"", name);
}

static struct error *choose_stop(struct options *options, enum stop_mode mode)
{
	if (options->look.stop != STOP_SAFE && options->look.stop != mode)
		return error_new("--no-stop and --stop-all exclude each other");
	options->look.stop = mode;
	return NULL;
}

static struct error *choose_size(struct options *options, const char *text)
{
	static const char units[] = "KMGT";
	char *end;
	double size = strtod(text, &end);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	size *= unit ? (double)(1ULL << 10 * (unit - units + 1)) : 1;
	if (!MATCHES(end + !!unit, "", "[bB]", "iB") || !(size >= 1 && size < 0x1p63))
		return error_new("--max-size takes a size such as 500M or 2T, not \"%s\"", text);
	options->look.core.max_size = (uint64_t)size;
	return NULL;
}

static struct error *apply(struct options *options, enum option_id id, const char *argument)
{
	switch (id) {
	case FORMAT:
	case JSON:
		return choose_format(options, id == JSON ? "json" : argument);
	case OUTPUT:
		options->output = text_equals(argument, "-") ? NULL : argument;
		break;
	case FAIL_ON:
		if (!MATCHES(argument, "fatal", "suspect"))
			return error_new("--fail-on takes fatal or suspect, not \"%s\"", argument);
		options->fail_on =
			text_equals(argument, "fatal") ? SEVERITY_FATAL : SEVERITY_SUSPECT;
		break;
	case ALL_FRAMES:
		options->all_frames = true;
		break;
	case TASKS:
		options->tasks = true;
		break;
	case LOCALS:
		options->look.native.variables = true;
		break;
	case SYSROOT:
		options->look.core.sysroot = argument;
		break;
	case LIB_PATH:
		for (char *list = text_format("%s", argument), *directory;
		     (directory = strsep(&list, ":"));)
			if (*directory)
				arrput(options->look.core.library_paths, directory);
		break;
	case MAX_SIZE:
		return choose_size(options, argument);
	case DEBUG_DIR:
		arrput(options->look.native.debug_directories, argument);
		break;
	case WATCH:
		if (!duration_parse(argument, &options->look.watch))
			return error_new("--watch takes a time such as 500ms, 2s or 1m, not \"%s\"",
					 argument);
		break;
	case NO_CHILDREN:
		options->look.children = false;
		break;
	case NO_STOP:
	case STOP_ALL_THREADS:
		return choose_stop(options, id == NO_STOP ? STOP_NONE : STOP_ALL);
	case HELP:
		options->help = true;
		break;
	case VERSION:
		options->version = true;
		break;
	}
	return NULL;
}

static struct error *take_operand(struct options *options, const char *word)
{
	if (options->command) {
		arrput(options->operands, word);
		return NULL;
	}
	for (size_t i = 0; commands[i]; i++)
		if (text_equals(commands[i]->name, word))
			options->command = commands[i];
	if (options->command)
		return NULL;
	struct error *error = error_new("no such command: \"%s\"", word);
	return MATCHES(word, "[1-9]*")
		       ? error_with_help(error, text_format("run `pyhang attach %s`", word))
		       : error;
}

static struct error *read_arguments(int argc, char **argv, struct options *options, bool *given)
{
	struct option table[COUNT_OF(rows) + 1] = {0};
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		table[i] = (struct option){rows[i].name,
					   rows[i].argument ? required_argument : no_argument, NULL,
					   FIRST_LONG_OPTION + (int)i};
	struct error *error = NULL;
	optind = 0;
	for (int found; !error && (found = getopt_long(argc, argv, "-:o:h", table, NULL)) != -1;) {
		if (found == ':')
			return error_new("%s needs a value", argv[optind - 1]);
		if (found == '?')
			return error_new("no such option: %s",
					 optopt > 0 && optopt < FIRST_LONG_OPTION
						 ? text_format("-%c", optopt)
						 : argv[optind - 1]);
		if (found == 1) {
			error = take_operand(options, optarg);
			continue;
		}
		enum option_id id = found == 'o'   ? OUTPUT
				    : found == 'h' ? HELP
						   : (enum option_id)(found - FIRST_LONG_OPTION);
		given[id] = true;
		error = apply(options, id, optarg);
	}
	while (!error && optind < argc)
		error = take_operand(options, argv[optind++]);
	return error;
}

struct error *options_parse(int argc, char **argv, struct options *ret)
{
	*ret = (struct options){.render = render_text,
				.look = {.children = true,
					 .watch = 250L * MILLISECOND,
					 .core.max_size = 1ULL << 40}};
	bool given[COUNT_OF(rows)] = {0};
	struct error *error = read_arguments(argc, argv, ret, given);
	if (error)
		return error->help ? error : usage_error(error);
	if (ret->help || ret->version)
		return NULL;
	if (!ret->command)
		return usage_error(error_new("no command given; try `pyhang attach PID`"));
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (given[i] && !(rows[i].commands & (int)ret->command->id))
			return usage_error(error_new("--%s does not apply to %s", rows[i].name,
						     ret->command->name));
	ret->look.all_lines = ret->all_frames || ret->render != render_text;
	return NULL;
}

void options_print_help(const struct command *command)
{
	puts("pyhang tells why a Python process hangs.\n\nUsage:");
	for (size_t i = 0; commands[i]; i++)
		if (!command || command == commands[i])
			printf("  pyhang %s [OPTION]... %s\n      %s\n", commands[i]->name,
			       commands[i]->operands, commands[i]->purpose);
	puts("\nOptions:");
	for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
		if (command && !(row->commands & (int)command->id))
			continue;
		const char *letter = row->letter ? text_format("-%c, ", row->letter) : "";
		printf("  %-20s%s\n",
		       text_format("%s--%s %s", letter, row->name, row->argument ?: ""),
		       row->purpose);
	}
	puts("\nExit status: 0 running or waiting, 1 deadlock or crashed, 2 no report.\nSee "
	     "pyhang(1) for "
	     "more.");
}
