/* docs/report.md describes the keys. None may be dropped or change its meaning. */
#include <pyhang/report.h>

#include <jansson.h>

enum { SCHEMA = 1 };

#define ARRAY_OF(array, item, value)                                                               \
	({                                                                                         \
		json_t *item##_list = json_array();                                                \
		FOR_EACH (item, array)                                                             \
			json_array_append_new(item##_list, value);                                 \
		item##_list;                                                                       \
	})

static json_t *text(const char *value)
{
	return value ? json_string(text_valid(value)) : json_null();
}

static json_t *address(addr_t value)
{
	return value ? json_sprintf("0x%" PRIx64, value) : json_null();
}

static json_t *seconds(int64_t nanoseconds)
{
	return nanoseconds < 0 ? json_null() : json_real((double)nanoseconds / SECOND);
}

static json_t *new_frame(const struct frame *frame)
{
	json_t *line = frame->line ? json_integer(frame->line) : json_null();
	if (frame->python)
		return json_pack("{ss so so so so}", "kind", "python", "function",
				 text(frame->function), "file", text(frame->file), "line", line,
				 "source", text(frame->source));
	return json_pack("{ss so so so so so so sb sb}", "kind", "native", "function",
			 text(frame->function), "module", text(frame->module), "file",
			 text(frame->file), "line", line, "address", address(frame->address),
			 "offset", address(frame->offset), "inlined", frame->inlined, "runtime",
			 frame->origin == ORIGIN_RUNTIME);
}

/* A thousand threads mostly stand in the same few frames. */
static json_t *frame_json(struct map *made, const struct frame *frame)
{
	json_t *json = map_get(made, (uintptr_t)frame);
	if (json)
		return json_incref(json);
	json = new_frame(frame);
	if (frame->variables)
		json_object_set_new(json, "locals",
				    ARRAY_OF(frame->variables, variable,
					     json_pack("{so so sb}", "name", text(variable->name),
						       "value", text(variable->value), "argument",
						       variable->is_argument)));
	map_put(made, (uintptr_t)frame, json);
	return json;
}

static json_t *cuda_json(const struct thread_report *thread)
{
	if (!thread->cuda_call)
		return json_null();
	return json_pack("{so sb}", "call", text(thread->cuda_call->function), "in_callback",
			 thread->in_cuda_callback);
}

static json_t *thread_json(struct map *made, const struct thread_report *thread)
{
	return json_pack(
		"{si si so so so so sb sb s{so so so} so sb sb so sI so}", "tid", thread->tid,
		"namespace_tid", thread->inner_tid, "name", text(thread->name), "state",
		json_stringn(&thread->state, 1), "activity", text(thread->activity), "housekeeping",
		text(thread->housekeeping), "holds_gil", thread->holds_gil, "working",
		thread->working, "cpu", "user", seconds(thread->user_time), "system",
		seconds(thread->system_time), "share",
		thread->processor_share < 0 ? json_null() : json_real(thread->processor_share),
		"cuda", cuda_json(thread), "stack_complete", thread->stack_complete,
		"stack_scanned", thread->stack_scanned, "kernel_stack",
		ARRAY_OF(thread->kernel_stack, function, text(*function)), "inherited_frames",
		(json_int_t)thread->inherited_frames, "frames",
		ARRAY_OF(thread->frames, frame, frame_json(made, *frame)));
}

static json_t *task_json(struct map *made, const struct thread_report *task)
{
	return json_pack("{so ss so so so}", "name", text(task->name), "kind",
			 task->kind == ACTOR_TASK ? "asyncio" : "greenlet", "thread",
			 task->tid ? json_integer(task->tid) : json_null(), "activity",
			 text(task->activity), "frames",
			 ARRAY_OF(task->frames, frame, frame_json(made, *frame)));
}

static json_t *crash_json(const struct crash *crash)
{
	if (!crash)
		return json_null();
	return json_pack("{ss si so so so so}", "signal", crash->signal, "thread", crash->tid,
			 "cause", text(crash->cause), "address",
			 crash->has_address ? json_sprintf("0x%" PRIx64, crash->address)
					    : json_null(),
			 "exception", text(crash->exception), "message", text(crash->message));
}

static json_t *missing_json(const struct missing_file *file)
{
	return json_pack("{so so}", "path", text(file->path), "build_id", text(file->build_id));
}

static json_t *process_json(struct map *made, const struct process_report *process)
{
	json_t *python = process->is_python
				 ? json_pack("{so sb}", "version", text(process->python_version),
					     "free_threaded", process->free_threaded)
				 : json_null();
	return json_pack("{so si si so so ss so so so sb sb so so}", "host", text(process->host),
			 "pid", process->pid, "parent", process->parent, "command",
			 ARRAY_OF(process->command, word, text(*word)), "python", python, "source",
			 process->from_core ? "core" : "live", "signal", text(process->signal),
			 "crash", crash_json(process->crash), "missing_files",
			 ARRAY_OF(process->missing_files, file, missing_json(file)), "stopped",
			 process->stopped, "forked", process->forked, "threads",
			 ARRAY_OF(process->threads, thread, thread_json(made, thread)), "tasks",
			 ARRAY_OF(process->tasks, task, task_json(made, task)));
}

/* A task stands in the lists of ids as the thread that it runs on. */
static void add_tasks(json_t *json, const struct map *tasks, const struct wait *wait)
{
	const struct thread_report *waiter = map_get(tasks, (uint64_t)wait->actor);
	json_t *names = json_array();
	pid_t *threads = NULL;
	FOR_EACH (id, wait->holders) {
		const struct thread_report *holder = map_get(tasks, (uint64_t)*id);
		json_array_append_new(names, text(holder->name));
		if (holder->tid && !CONTAINS(threads, holder->tid))
			arrput(threads, holder->tid);
	}
	json_object_set_new(json, "holders", ARRAY_OF(threads, tid, json_integer(*tid)));
	json_object_set_new(json, "task", text(waiter->name));
	json_object_set_new(json, "holder_tasks", names);
}

static json_t *wait_json(struct map *made, const struct map *tasks, const struct wait *wait)
{
	const struct resource *resource = &wait->resource;
	json_t *json = json_pack(
		"{si s{so so so so} so sb ss so so sb}", "waiter", wait->waiter, "resource", "kind",
		text(resource->kind), "name", text(resource->name ?: resource->label), "address",
		address(resource->address), "description", text(resource->label), "holders",
		ARRAY_OF(wait->holders, holder, json_integer(*holder)), "timed", wait->timed,
		"certainty", certainty_name(wait->proven && !wait->moved), "evidence",
		text(wait->evidence), "taken_at",
		wait->taken_at ? frame_json(made, wait->taken_at) : json_null(), "deadlocked",
		wait->deadlocked);
	if (wait->actor < 0)
		add_tasks(json, tasks, wait);
	return json;
}

static json_t *step_json(const struct step *step)
{
	return json_pack("{si so so so}", "thread", step->tid, "subject", text(step->subject),
			 "predicate", text(step->predicate), "details",
			 ARRAY_OF(step->details, detail,
				  json_pack("{so so}", "place", text(detail->place), "source",
					    text(detail->source))));
}

static json_t *finding_json(const struct finding *finding)
{
	return json_pack(
		"{ss ss ss so so so so so so}", "pattern", finding->pattern, "certainty",
		certainty_name(finding->proven), "severity", severity_name(finding->severity),
		"threads", ARRAY_OF(finding->threads, tid, json_integer(*tid)), "summary",
		text(finding->summary), "advice", text(finding->advice), "evidence",
		text(finding->evidence), "steps", ARRAY_OF(finding->steps, step, step_json(step)),
		"stuck_behind", ARRAY_OF(finding->stuck_behind, tid, json_integer(*tid)));
}

void render_json(const struct report *report, const struct render_options *options, FILE *out)
{
	struct map made = {0}, tasks = {0};
	FOR_EACH (process, report->processes)
		FOR_EACH (task, process->tasks)
			map_put(&tasks, (uint64_t)task->id, task);
	json_t *json = json_pack(
		"{si ss so so so so}", "schema", SCHEMA, "verdict", verdict_name(report->verdict),
		"findings", ARRAY_OF(report->findings, finding, finding_json(finding)), "waits",
		ARRAY_OF(report->waits, wait, wait_json(&made, &tasks, wait)), "processes",
		ARRAY_OF(report->processes, process, process_json(&made, process)), "warnings",
		ARRAY_OF(report->warnings, warning, text(*warning)));
	/* ASCII, because JSON lets C1 controls through, and it too ends up on terminals. */
	json_dumpf(json, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	fputc('\n', out);
	json_decref(json);
}
