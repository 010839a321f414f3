/* Keeps the table from CUPTI's callbacks. Launches are noted on entry, since one may never return.
 */
#include "agent.h"

#include <fnmatch.h>

enum kind {
	UNCLASSIFIED,
	PLAIN,
	KERNEL,
	KERNEL_WITH_CONFIG,
	HOST_FUNCTION,
	GRAPH,
	STREAM_CREATE,
	STREAM_DESTROY,
	STREAM_SYNCHRONIZE,
	STREAM_QUERY,
	STREAM_WAIT,
	CONTEXT_SYNCHRONIZE,
	NAMED_CONTEXT_SYNCHRONIZE,
	CONTEXT_END,
	EVENT_RECORD,
	EVENT_SYNCHRONIZE,
	EVENT_QUERY,
	EVENT_DESTROY,
	CAPTURE_BEGIN,
	CAPTURE_END,
	OTHER_CALLBACK,
	PER_THREAD = 0x80,
};

/* The first match wins. By name, so that a later driver's variants are known too. */
static const struct {
	const char *pattern;
	enum kind kind;
} kinds[] = {
	{"cuLaunchKernelEx?(_pt*)", KERNEL_WITH_CONFIG},
	{"cuLaunch?(Cooperative)Kernel?(_pt*)", KERNEL},
	{"cuLaunchHostFunc*", HOST_FUNCTION},
	{"cuStreamAddCallback*", HOST_FUNCTION},
	{"cuGraphLaunch?(_pt*)", GRAPH},
	{"cu*StreamCreate*", STREAM_CREATE},
	{"cuStreamDestroy*", STREAM_DESTROY},
	{"cuStreamSynchronize*", STREAM_SYNCHRONIZE},
	{"cuStreamQuery*", STREAM_QUERY},
	{"cuStreamWaitEvent*", STREAM_WAIT},
	{"cuCtxSynchronize", CONTEXT_SYNCHRONIZE},
	{"cuCtxSynchronize_v2", NAMED_CONTEXT_SYNCHRONIZE},
	{"cu*Ctx@(Destroy|Detach|Release|Reset)*", CONTEXT_END},
	{"cuEventRecord*", EVENT_RECORD},
	{"cuEventSynchronize", EVENT_SYNCHRONIZE},
	{"cuEventQuery", EVENT_QUERY},
	{"cuEventDestroy*", EVENT_DESTROY},
	{"cuStreamBeginCapture*", CAPTURE_BEGIN},
	{"cuStreamEndCapture*", CAPTURE_END},
	{"@(cuUserObjectCreate|cu*Register@(Async|Start|Complete)*|cuGraphLaunch*)",
	 OTHER_CALLBACK},
};

/* What a call's exit needs of its entry. */
struct call {
	struct agent_stream *stream;
	struct agent_span span;
};

static _Thread_local struct {
	struct call calls[AGENT_NESTING];
	uint64_t serial;
	int creating_streams;
} mine;

static unsigned classify(CUpti_CallbackId id, const char *name)
{
	static _Atomic uint8_t known[4096];
	unsigned kind = id < sizeof(known) ? known[id] : UNCLASSIFIED;
	if (kind)
		return kind;
	for (size_t i = 0; !kind && i < sizeof(kinds) / sizeof(*kinds); i++)
		kind = fnmatch(kinds[i].pattern, name, FNM_EXTMATCH) ? UNCLASSIFIED : kinds[i].kind;
	kind = (kind ?: PLAIN) | (strstr(name, "_ptsz") ? PER_THREAD : 0);
	if (id < sizeof(known))
		known[id] = (uint8_t)kind;
	return kind;
}

static bool stream_argument(enum kind kind, const void *arguments, CUstream *ret)
{
	switch (kind) {
	case KERNEL:
		*ret = ((const cuLaunchKernel_params *)arguments)->hStream;
		return true;
	case KERNEL_WITH_CONFIG: {
		const CUlaunchConfig *config = ((const cuLaunchKernelEx_params *)arguments)->config;
		*ret = config ? config->hStream : NULL;
		return config;
	}
	case GRAPH:
		*ret = ((const cuGraphLaunch_params *)arguments)->hStream;
		return true;
	case EVENT_RECORD:
		*ret = ((const cuEventRecord_params *)arguments)->hStream;
		return true;
	case HOST_FUNCTION:
	case STREAM_DESTROY ... STREAM_WAIT:
	case CAPTURE_BEGIN:
	case CAPTURE_END:
		*ret = ((const cuStreamSynchronize_params *)arguments)->hStream;
		return true;
	default:
		return false;
	}
}

#define SHAPE_OF(launch)                                                                           \
	(struct agent_kernel)                                                                      \
	{                                                                                          \
		.grid = {(launch)->gridDimX, (launch)->gridDimY, (launch)->gridDimZ}, .block = {   \
			(launch)->blockDimX,                                                       \
			(launch)->blockDimY,                                                       \
			(launch)->blockDimZ                                                        \
		}                                                                                  \
	}

static void note_kernel(struct agent_stream *stream, enum kind kind, const CUpti_CallbackData *data,
			int32_t tid)
{
	struct agent_kernel *kernel = &stream->kernels[stream->kernel_count++ % AGENT_RECENT];
	*kernel =
		kind == KERNEL
			? SHAPE_OF((const cuLaunchKernel_params *)data->functionParams)
			: SHAPE_OF(((const cuLaunchKernelEx_params *)data->functionParams)->config);
	kernel->number = stream->last = ++state.number;
	kernel->tid = tid;
	kernel->name = (uintptr_t)data->symbolName;
	strncpy(kernel->name_start, data->symbolName ?: "", sizeof(kernel->name_start) - 1);
}

static void note_host_work(struct agent_stream *stream, enum kind kind, const void *arguments,
			   int32_t tid)
{
	uint64_t function =
		kind == GRAPH ? 0 : (uintptr_t)((const cuLaunchHostFunc_params *)arguments)->fn;
	stream->last = ++state.number;
	stream->host_work[stream->host_work_count++ % AGENT_RECENT] =
		(struct agent_host_work){stream->last, function, tid};
}

static bool is_hazard(enum kind kind)
{
	return kind == STREAM_DESTROY || kind == CONTEXT_END || kind == CAPTURE_BEGIN;
}

static void await_answer(void)
{
	state.hazards++;
	while (state.asking)
		pthread_cond_wait(&state.answered, &state.lock);
}

static struct agent_span span_of(enum kind kind, const CUpti_CallbackData *data,
				 const struct agent_stream *stream)
{
	const void *arguments = data->functionParams;
	switch (kind) {
	case CONTEXT_SYNCHRONIZE:
		return span_so_far(data->context, NULL);
	case NAMED_CONTEXT_SYNCHRONIZE:
		return span_so_far(((const cuCtxSynchronize_v2_params *)arguments)->ctx
					   ?: data->context,
				   NULL);
	case EVENT_SYNCHRONIZE:
	case EVENT_QUERY:
		return event_get(((const cuEventSynchronize_params *)arguments)->hEvent);
	case STREAM_WAIT:
		return event_get(((const cuStreamWaitEvent_params *)arguments)->hEvent);
	default:
		return stream ? span_so_far(NULL, stream) : (struct agent_span){0};
	}
}

static struct call enter(enum kind kind, bool per_thread, const CUpti_CallbackData *data,
			 int32_t tid)
{
	if (is_hazard(kind))
		await_answer();
	CUstream handle;
	struct agent_stream *stream = stream_argument(kind, data->functionParams, &handle)
					      ? stream_for(data->context, handle, per_thread)
					      : NULL;
	struct call call = {stream, span_of(kind, data, stream)};
	if ((kind == HOST_FUNCTION || kind == GRAPH) && !state.launching++)
		state.settled = state.number;
	mine.creating_streams += kind == STREAM_CREATE;
	TABLE.header.has_other_callbacks |= kind == OTHER_CALLBACK;
	if (kind == EVENT_DESTROY || kind == EVENT_RECORD)
		event_set(((const cuEventSynchronize_params *)data->functionParams)->hEvent,
			  (struct agent_span){0});
	if (stream && kind == STREAM_DESTROY)
		stream_forget(stream);
	/* What is captured does not run. */
	if (!stream || stream->capturing)
		return call;
	if (kind == KERNEL || kind == KERNEL_WITH_CONFIG)
		note_kernel(stream, kind, data, tid);
	else if (kind == HOST_FUNCTION || kind == GRAPH)
		note_host_work(stream, kind, data->functionParams, tid);
	return call;
}

static void note_success(enum kind kind, const CUpti_CallbackData *data, const struct call *call)
{
	struct agent_stream *stream = call->stream;
	/* During a capture, events tie streams to the graph and not to each other. */
	struct agent_span span = state.captures ? (struct agent_span){0} : call->span;
	switch (kind) {
	case STREAM_SYNCHRONIZE:
	case STREAM_QUERY:
	case CONTEXT_SYNCHRONIZE:
	case NAMED_CONTEXT_SYNCHRONIZE:
	case EVENT_SYNCHRONIZE:
	case EVENT_QUERY:
		return span_finish(call->span);
	case EVENT_RECORD:
		return event_set(((const cuEventRecord_params *)data->functionParams)->hEvent,
				 span);
	case STREAM_WAIT:
		if (stream) {
			stream->earlier_wait = stream->last_wait;
			stream->last_wait = stream->last = ++state.number;
			stream->awaited = span;
		}
		return;
	case CAPTURE_BEGIN:
		state.captures++;
		if (stream)
			stream->capturing = true;
		return;
	default:
		return;
	}
}

static void leave(enum kind kind, const CUpti_CallbackData *data, const struct call *call)
{
	if (*(const CUresult *)data->functionReturnValue == CUDA_SUCCESS)
		note_success(kind, data, call);
	state.hazards -= is_hazard(kind);
	state.launching -= kind == HOST_FUNCTION || kind == GRAPH;
	mine.creating_streams -= kind == STREAM_CREATE;
	if (kind == CAPTURE_END && call->stream && call->stream->capturing) {
		call->stream->capturing = false;
		state.captures--;
	}
}

static bool waits(enum kind kind)
{
	return kind == STREAM_SYNCHRONIZE || kind == EVENT_SYNCHRONIZE ||
	       kind == CONTEXT_SYNCHRONIZE || kind == NAMED_CONTEXT_SYNCHRONIZE;
}

static void on_entry(struct agent_thread *thread, unsigned class, const CUpti_CallbackData *data)
{
	enum kind kind = class & ~PER_THREAD;
	struct call call = {0};
	if (kind != PLAIN) {
		pthread_mutex_lock(&state.lock);
		call = enter(kind, class & PER_THREAD, data, thread->tid);
		pthread_mutex_unlock(&state.lock);
	}
	if (thread->depth < AGENT_NESTING) {
		mine.calls[thread->depth] = call;
		thread->calls[thread->depth] =
			(struct agent_call){(uintptr_t)data->functionName, ++mine.serial,
					    waits(kind) ? call.span : (struct agent_span){0}};
	}
	__atomic_store_n(&thread->depth, thread->depth + 1, __ATOMIC_RELEASE);
}

static void on_return(struct agent_thread *thread, enum kind kind, const CUpti_CallbackData *data)
{
	/* The call that loaded us was entered before we listened. */
	if (!thread->depth)
		return;
	__atomic_store_n(&thread->depth, thread->depth - 1, __ATOMIC_RELEASE);
	if (kind == PLAIN || kind == KERNEL || kind == KERNEL_WITH_CONFIG)
		return;
	pthread_mutex_lock(&state.lock);
	leave(kind, data,
	      thread->depth < AGENT_NESTING ? &mine.calls[thread->depth] : &(struct call){0});
	pthread_mutex_unlock(&state.lock);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data)
{
	pthread_mutex_lock(&state.lock);
	if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
		context_for(data->context);
		stream_for(data->context, CU_STREAM_LEGACY, false);
	} else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
		context_forget(data->context);
	} else if (id == CUPTI_CBID_RESOURCE_STREAM_CREATED && mine.creating_streams) {
		/* The driver makes streams for itself too, which are not ours to query. */
		struct agent_stream *stream =
			stream_for(data->context, data->resourceHandle.stream, false);
		if (stream)
			stream->may_be_asked = true;
	}
	pthread_mutex_unlock(&state.lock);
}

void on_cupti(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	if (!TABLE.header.version || is_agent_thread)
		return;
	if (domain == CUPTI_CB_DOMAIN_RESOURCE)
		return on_resource(id, data);
	const CUpti_CallbackData *call = data;
	struct agent_thread *thread = domain == CUPTI_CB_DOMAIN_DRIVER_API ? own_thread() : NULL;
	if (thread && call->callbackSite == CUPTI_API_ENTER)
		on_entry(thread, classify(id, call->functionName), call);
	else if (thread)
		on_return(thread, classify(id, call->functionName) & ~PER_THREAD, call);
}
