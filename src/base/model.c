#include <pyhang/model.h>

const struct frame *thread_own_line(const struct thread_report *thread)
{
	const struct frame *best = NULL;
	const char *previous = NULL;
	for (size_t i = 0; i + thread->inherited_frames < arrlenu(thread->frames); i++) {
		const struct frame *frame = thread->frames[i];
		/* multiprocessing starts its processes with `python -c`. */
		if (best && text_equals(frame->file, "<string>") &&
		    text_contains(previous, "/multiprocessing/"))
			break;
		previous = frame->python ? frame->file : previous;
		/* A lock's wrapper says less than its caller. */
		if (frame->python &&
		    (!best || frame->origin < best->origin ||
		     (frame->origin == best->origin &&
		      MATCHES(best->function, "__enter__", "__aenter__", "acquire"))))
			best = frame;
	}
	return best;
}
