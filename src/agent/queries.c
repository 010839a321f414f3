/* The agent's own thread. It says what it is about to ask, since a query may never return. */
#include "agent.h"

#include <stdio.h>

enum { TICK_SECONDS = 2 };

_Thread_local bool is_agent_thread;
static void *driver;

#define ASK(name, about, ...)                                                                      \
	({                                                                                         \
		TABLE.header.asking_about = (about);                                               \
		snprintf(TABLE.header.asking, sizeof(TABLE.header.asking), #name);                 \
		typeof(name) *function = NVIDIA_FUNCTION(driver, name);                            \
		CUresult result = function ? function(__VA_ARGS__) : CUDA_ERROR_NOT_INITIALIZED;   \
		TABLE.header.asking[0] = '\0';                                                     \
		result;                                                                            \
	})

/* Keeps destructions and captures off until end_asking(). Both need the lock, and drop it between.
 */
static bool begin_asking(void)
{
	/* A thread that has no slot is not followed, and might do either unseen. */
	if (state.hazards || state.captures || TABLE.header.thread_count == AGENT_THREADS)
		return false;
	state.asking = true;
	pthread_mutex_unlock(&state.lock);
	return true;
}

static void end_asking(void)
{
	ASK(cuCtxSetCurrent, 0, NULL);
	pthread_mutex_lock(&state.lock);
	state.asking = false;
	pthread_cond_broadcast(&state.answered);
}

static void ask_context(struct agent_context *context)
{
	uint64_t handle = context->handle;
	if (!handle || context->answer == CUDA_SUCCESS || !begin_asking())
		return;
	CUresult answer = ASK(cuCtxSetCurrent, handle, (CUcontext)handle);
	answer = answer ?: ASK(cuCtxGetDevice, handle, &context->device);
	answer = answer ?: ASK(cuCtxGetFlags, handle, &context->flags);
	end_asking();
	context->answer = (int32_t)answer;
}

static void ask_stream(struct agent_stream *stream)
{
	struct agent_span span = span_so_far(NULL, stream);
	uint64_t handle = stream->handle;
	stream->answer = AGENT_NOT_ASKED;
	if (!handle || !stream->may_be_asked || !begin_asking())
		return;
	CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
	CUresult answer = ASK(cuCtxSetCurrent, span.context, (CUcontext)span.context);
	answer = answer ?: ASK(cuStreamIsCapturing, handle, (CUstream)handle, &capture);
	if (!answer && !capture)
		answer = ASK(cuStreamQuery, handle, (CUstream)handle);
	end_asking();
	stream->answer = capture ? AGENT_CAPTURING : (int32_t)answer;
	if (stream->answer == CUDA_SUCCESS)
		span_finish(span);
}

static void ask_all(void)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	if (ASK(cuThreadExchangeStreamCaptureMode, 0, &mode) == CUDA_SUCCESS) {
		pthread_mutex_lock(&state.lock);
		for (uint32_t i = 0; i < TABLE.header.context_count; i++)
			ask_context(&TABLE.contexts[i]);
		for (uint32_t i = 0; i < TABLE.header.stream_count; i++)
			ask_stream(&TABLE.streams[i]);
		pthread_mutex_unlock(&state.lock);
	}
	__atomic_add_fetch(&TABLE.header.rounds, 1, __ATOMIC_RELEASE);
}

/* Whether some thread is in the same call as at the last tick. */
static bool a_call_has_lasted(void)
{
	static uint64_t serials[AGENT_THREADS];
	bool lasted = false;
	for (uint32_t i = 0; i < __atomic_load_n(&TABLE.header.thread_count, __ATOMIC_RELAXED);
	     i++) {
		const volatile struct agent_thread *thread = &TABLE.threads[i];
		uint64_t serial = thread->tid && thread->depth ? thread->calls[0].serial : 0;
		lasted |= serial && serial == serials[i];
		serials[i] = serial;
	}
	return lasted;
}

void *serve_queries(void *library)
{
	driver = library;
	is_agent_thread = true;
	pthread_setname_np(pthread_self(), AGENT_THREAD_NAME);
	TABLE.header.tid = gettid();
	sigset_t request;
	sigemptyset(&request);
	sigaddset(&request, AGENT_SIGNAL);
	for (;;)
		if (sigtimedwait(&request, NULL, &(struct timespec){TICK_SECONDS}) > 0 ||
		    a_call_has_lasted())
			ask_all();
	return NULL;
}
