/* The named kinds of deadlock. docs/patterns.md explains each. */
#include "internal.h"

/* What the patterns ask of a cycle. */
struct shape {
	size_t length;
	unsigned traits;
	bool timed, through_gil, through_callback, only_joins, only_locks;
	const struct wait *first; /* If the cycle has the GIL, this is what its holder waits for. */
};

struct pattern {
	const char *name;
	bool (*matches)(const struct shape *shape);
	/* {count} is the length, {thread} the first thread, {wanted} what that one waits for. */
	const char *summary, *advice;
};

#define TEST(name, condition)                                                                      \
	static bool name(const struct shape *shape)                                                \
	{                                                                                          \
		return condition;                                                                  \
	}

TEST(is_timed, shape->timed)
TEST(is_gil_alone, shape->through_gil && shape->length == 1)
TEST(is_cuda_callback, shape->through_gil && shape->through_callback)
TEST(is_gil_and_loader, shape->through_gil && (shape->traits & TRAIT_LOADER))
TEST(is_gil_and_join, shape->through_gil &&text_equals(shape->first->resource.kind, "join"))
TEST(is_gil_and_lock, shape->through_gil && shape->first->resource.is_lock)
TEST(is_gil_and_wait, shape->through_gil)
TEST(is_self, shape->length == 1)
TEST(is_joins, shape->only_joins)
TEST(is_locks, shape->only_locks)
TEST(is_any, shape->length > 0)

#define RELEASE_THE_GIL                                                                            \
	"Py_BEGIN_ALLOW_THREADS, py::gil_scoped_release, `with nogil`, or ctypes.CDLL for PyDLL"

/* The first match wins. */
static const struct pattern cycle_patterns[] = {
	{"timed-cycle", is_timed, "the waits form a cycle that only a timeout will break",
	 "take the locks in the same order everywhere; the timeout only hides the deadlock"},
	{"self-deadlock", is_gil_alone, "{thread} waits for the GIL, which it holds itself",
	 "do not take the GIL twice: use PyGILState_Ensure where it may be held already"},
	{"gil-vs-cuda-callback", is_cuda_callback,
	 "a CUDA callback needs the GIL, and the GIL's holder needs the CUDA driver",
	 "release the GIL around the CUDA call, or make the callback pure C"},
	{"gil-vs-loader", is_gil_and_loader,
	 "a library that is being loaded needs the GIL, and the GIL's holder needs the loader",
	 "do not call Python from a library's constructor or destructor; call an init function "
	 "after "
	 "dlopen returns, or load the library before starting threads"},
	{"gil-vs-join", is_gil_and_join, "the GIL's holder joins a thread that needs the GIL",
	 "release the GIL around the join (" RELEASE_THE_GIL
	 "); a destructor runs with the GIL held, "
	 "so close such objects explicitly"},
	{"gil-vs-native-lock", is_gil_and_lock,
	 "the GIL's holder waits for {wanted}, whose holder needs the GIL",
	 "release the GIL before taking that lock (" RELEASE_THE_GIL
	 "), or do not call Python while "
	 "holding it"},
	{"gil-vs-native-wait", is_gil_and_wait,
	 "the GIL's holder waits for {wanted}, and the thread that would end the wait needs the "
	 "GIL",
	 "release the GIL around the waiting call (" RELEASE_THE_GIL ", nogil=True in Numba)"},
	{"self-deadlock", is_self, "{thread} waits for {wanted}, and only it could end that wait",
	 "release the lock before the call that takes it again, or make it recursive"},
	{"join-cycle", is_joins, "{count} threads are waiting for each other to end",
	 "let one thread, outside the group, join the others"},
	{"lock-order", is_locks, "{count} threads each hold a lock that the next one needs",
	 "take the locks in the same order everywhere"},
	{"wait-cycle", is_any, "{count} threads are waiting for each other",
	 "do not wait for another thread while holding, or owing, something that it needs"},
};

static const char *fill(const char *text, const char *key, const char *value)
{
	const char *at = strstr(text, key);
	return at ? text_format("%.*s%s%s", (int)(at - text), text, value, at + strlen(key)) : text;
}

static void apply(struct finding *finding, const struct pattern *pattern, const struct node *first,
		  size_t count)
{
	finding->pattern = pattern->name;
	finding->advice = pattern->advice;
	finding->summary = fill(pattern->summary, "{count}", text_format("%zu", count));
	finding->summary = fill(finding->summary, "{wanted}",
				first->wait->resource.name ?: first->wait->resource.label);
	finding->summary = fill(finding->summary, "{thread}", node_name(first));
}

static struct shape shape_of(struct node **cycle)
{
	struct shape shape = {.length = arrlenu(cycle),
			      .only_joins = true,
			      .only_locks = true,
			      .first = cycle[0]->wait};
	bool in_callback = false, wants_driver = false;
	FOR_EACH (member, cycle) {
		const struct wait *wait = (*member)->wait;
		const struct thread_report *thread = (*member)->thread;
		shape.traits |= wait->traits;
		shape.timed |= wait->timed;
		shape.through_gil |= text_equals(wait->resource.kind, "gil");
		shape.only_joins &= text_equals(wait->resource.kind, "join");
		shape.only_locks &= wait->resource.is_lock;
		in_callback |= thread->in_cuda_callback;
		wants_driver |= (wait->traits & TRAIT_CUDA_DRIVER) ||
				(thread->cuda_call && !thread->in_cuda_callback);
	}
	shape.through_callback = in_callback && wants_driver;
	return shape;
}

void explain_cycle(struct finding *finding, struct node **cycle)
{
	struct shape shape = shape_of(cycle);
	const struct pattern *pattern = cycle_patterns;
	while (!pattern->matches(&shape))
		pattern++;
	apply(finding, pattern, cycle[0], shape.length);
}

void explain_lost_holder(struct finding *finding, const struct node *waiter)
{
	static const struct pattern exited = {
		"owner-exited", NULL, "{thread} waits for {wanted}, whose holder has ended",
		"release the lock on every path out of the code that takes it, errors included"};
	static const struct pattern at_exit = {
		"daemon-at-exit", NULL,
		"{thread} waits for {wanted}, held by a thread that Python stopped at exit",
		"stop and join daemon threads before the interpreter exits (in an atexit handler, "
		"say)"};
	static const struct pattern forked = {
		"lock-held-across-fork", NULL,
		"{thread} waits for {wanted}, whose holder does not exist in this forked process",
		"do not fork while other threads run: use the \"spawn\" or \"forkserver\" start "
		"method"};
	unsigned traits = waiter->wait->traits;
	apply(finding,
	      traits & TRAIT_HOLDER_PARKED ? &at_exit
	      : traits & TRAIT_FORKED	   ? &forked
					   : &exited,
	      waiter, 1);
}

void explain_standstill(struct finding *finding, const struct node *first)
{
	static const struct pattern standstill = {
		"no-thread-can-act", NULL,
		"{thread} waits for {wanted}, and no thread is left to end the wait",
		"find the code that should release or signal it: it has ended, failed or never "
		"started"};
	apply(finding, &standstill, first, 1);
}
