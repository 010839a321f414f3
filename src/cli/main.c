#include "cli.h"

#include <errno.h>
#include <sys/resource.h>

static const char version[] = "0.1.0";

static struct error *write_report(const struct options *options, const struct report *report)
{
	const char *name = options->output ?: "the report";
	FILE *out = options->output ? fopen(options->output, "we") : stdout;
	if (!out)
		return error_os(errno, "cannot write %s", name);
	const char *no_colour = getenv("NO_COLOR");
	struct render_options style = {
		.colour = isatty(fileno(out)) && !(no_colour && *no_colour) &&
			  !text_equals(getenv("TERM"), "dumb"),
		.all_frames = options->all_frames,
		.tasks = options->tasks,
	};
	options->render(report, &style, out);
	bool failed = ferror(out);
	return fclose(out) || failed ? error_os(errno, "cannot write %s", name) : NULL;
}

static int exit_status(const struct options *options, const struct report *report)
{
	return report->findings && report->findings[0].severity <= options->fail_on ? EXIT_HUNG
										    : EXIT_HEALTHY;
}

/* A look keeps a few files open for each process, and a tree can have a thousand. */
static void allow_many_files(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static struct error *run(int argc, char **argv, int *status_ret)
{
	struct options options;
	struct report report;
	struct error *error = options_parse(argc, argv, &options);
	if (error)
		return error;
	if (options.help) {
		options_print_help(options.command);
		return NULL;
	}
	if (options.version) {
		printf("pyhang %s\n", version);
		return NULL;
	}
	allow_many_files();
	error = options.command->run(&options, &report) ?: write_report(&options, &report);
	if (!error)
		*status_ret = exit_status(&options, &report);
	return error;
}

int main(int argc, char **argv)
{
	int status = EXIT_HEALTHY;
	const struct error *error = run(argc, argv, &status);
	if (!error)
		return status;
	fprintf(stderr, "pyhang: %s\n", text_printable(error->message));
	if (error->help)
		fprintf(stderr, "help: %s\n", text_printable(error->help));
	return EXIT_TROUBLE;
}
