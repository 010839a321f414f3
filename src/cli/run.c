#include "cli.h"

static struct error *run_watchdog(const struct options *options, int *status_ret)
{
	if (!options->operands)
		return usage_error(error_new(
			"run needs a command, as in `pyhang run --timeout 30m -- pytest`"));
	const char **command = options->operands;
	arrput(command, NULL);
	return watchdog_run(&(struct watchdog){(char *const *)command, options->watchdog,
					       options->look, options->destination},
			    status_ret);
}

const struct command run_command = {RUN, "run", "[--] COMMAND...",
				    "run a command, and explain and end it when it hangs",
				    .run = run_watchdog};
