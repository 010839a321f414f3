#include <pyhang/model.h>

const struct frame *thread_own_line(const struct thread_report *thread)
{
	const struct frame *best = NULL;
	for (size_t i = 0; i + thread->inherited_frames < arrlenu(thread->frames); i++) {
		const struct frame *frame = thread->frames[i];
		/* A lock's wrapper says less than its caller. */
		if (frame->python &&
		    (!best || frame->origin < best->origin ||
		     (frame->origin == best->origin &&
		      MATCHES(best->function, "__enter__", "__aenter__", "acquire"))))
			best = frame;
	}
	return best;
}
