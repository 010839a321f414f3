/* The input is a saved report. */
#include "fuzz.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int file = memfd_create("report", MFD_CLOEXEC);
	struct report report;
	if (write(file, data, size) == (ssize_t)size &&
	    !report_read(text_format("/proc/self/fd/%d", file), &report))
		render_to_nowhere(&report);
	arena_release();
	return 0;
}
