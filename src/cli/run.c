#include "cli.h"

static struct error *arrange_agent(void)
{
	static const char variable[] = "CUDA_INJECTION64_PATH";
	const char *path, *other = getenv(variable);
	if (other && *other && !text_ends(other, AGENT_LIBRARY))
		return error_with_help(
			error_new("%s names %s already, and CUDA loads only one", variable, other),
			"unset it, or leave out --cuda");
	struct error *error = cuda_companion(AGENT_LIBRARY, &path);
	if (!error)
		setenv(variable, path, true);
	return error;
}

static struct error *run_watchdog(const struct options *options, int *status_ret)
{
	if (!options->operands)
		return usage_error(error_new(
			"run needs a command, as in `pyhang run --timeout 30m -- pytest`"));
	const char **command = options->operands;
	arrput(command, NULL);
	return (options->load_agent ? arrange_agent() : NULL)
		       ?: watchdog_run(&(struct watchdog){(char *const *)command, options->watchdog,
							  options->look, options->destination},
				       status_ret);
}

const struct command run_command = {RUN, "run", "[--] COMMAND...",
				    "run a command, and explain and end it when it hangs",
				    .run = run_watchdog};
