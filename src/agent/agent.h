/*
 * The CUDA agent: a library that the driver loads into the target. It needs only libc, allocates
 * nothing, and never holds its lock across a call into the driver.
 */
#pragma once

#include <pyhang/agent_table.h>
#include <pyhang/nvidia.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

extern EXPORTED struct agent_table pyhang_cuda_table;
#define TABLE pyhang_cuda_table
EXPORTED int InitializeInjection(void);

/* What the callbacks and the agent's thread agree on, under the lock. */
extern struct agent_state {
	pthread_mutex_t lock;
	pthread_cond_t answered;
	/* Calls in flight that could end a stream or a context or begin a capture; and captures. */
	int hazards, captures;
	bool asking;
	/* Host work that is numbered but perhaps not yet on its stream, and the last number before
	 * it. */
	int launching;
	uint64_t number, settled;
} state;

extern _Thread_local bool is_agent_thread;

/* table.c. All but the first need the lock. Each gives NULL where its table is full. */

struct agent_thread *own_thread(void);
struct agent_context *context_for(CUcontext context);
struct agent_stream *stream_for(CUcontext context, CUstream handle, bool per_thread);
/** The work that is surely on @p stream by now, or on all of @p context where that is NULL. */
struct agent_span span_so_far(CUcontext context, const struct agent_stream *stream);
void span_finish(struct agent_span span);
void stream_forget(struct agent_stream *stream);
void context_forget(CUcontext context);
void event_set(CUevent event, struct agent_span span);
/** Zeroes for an event that is not known. */
struct agent_span event_get(CUevent event);

/* callbacks.c */
void on_cupti(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

/* queries.c */
void *serve_queries(void *driver);
