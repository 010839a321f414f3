#include "cli.h"

#include <pyhang/analysis.h>

static struct error *read_difference(const char *one, const char *other, struct report *ret)
{
	struct report earlier;
	struct error *error = report_read(one, &earlier) ?: report_read(other, ret);
	if (error)
		return error;
	if (ret->time && earlier.time > ret->time) {
		struct report later = earlier;
		earlier = *ret;
		*ret = later;
	}
	return compare_reports(&earlier, ret);
}

static struct error *read_reports(const struct options *options, struct report *ret)
{
	const char **files = options->operands;
	if (options->diff)
		return arrlen(files) == 2 ? read_difference(files[0], files[1], ret)
					  : usage_error(error_new("--diff takes two reports"));
	return arrlen(files) == 1
		       ? report_read(files[0], ret)
		       : usage_error(error_new("report takes one file, or two with --diff"));
}

const struct command report_command = {
	REPORT, "report", "FILE",
	"show a saved JSON report again, in any format; - is standard input", read_reports};
