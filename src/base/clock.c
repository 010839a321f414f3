#include <pyhang/base.h>

#include <time.h>

int64_t clock_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

double clock_date(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / SECOND;
}

void clock_sleep(int64_t nanoseconds)
{
	if (nanoseconds > 0)
		nanosleep(&(struct timespec){nanoseconds / SECOND, nanoseconds % SECOND}, NULL);
}

bool duration_parse(const char *text, int64_t *ret)
{
	static const struct {
		const char *suffix;
		double seconds;
	} units[] = {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"", 1}};
	const double longest = 365 * 86400.0;

	double seconds = 0;
	do {
		size_t digits = strspn(text, "0123456789.");
		char *end;
		double amount = strtod(text, &end);
		if (!digits || end != text + digits)
			return false;
		size_t unit = 0;
		while (!text_starts(end, units[unit].suffix))
			unit++;
		seconds += amount * units[unit].seconds;
		text = end + strlen(units[unit].suffix);
	} while (*text);
	if (seconds > longest)
		return false;
	*ret = (int64_t)(seconds * SECOND);
	return true;
}

const char *duration_text(int64_t nanoseconds)
{
	int64_t seconds = (nanoseconds + SECOND / 2) / SECOND;
	if (seconds < 60)
		return text_format("%.3gs", (double)nanoseconds / SECOND);
	int64_t hours = seconds / 3600, minutes = seconds / 60 % 60;
	return text_format("%s%s%s", hours ? text_format("%" PRId64 "h", hours) : "",
			   minutes ? text_format("%" PRId64 "m", minutes) : "",
			   seconds % 60 ? text_format("%" PRId64 "s", seconds % 60) : "");
}
