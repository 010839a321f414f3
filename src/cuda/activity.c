#include <pyhang/cuda.h>

void cuda_mark_modules(struct process *process)
{
	FOR_EACH (module, process->modules)
		if (MATCHES((*module)->name, "libcuda.so*", "libnvidia-*", "libcudadebugger.so*"))
			(*module)->role = MODULE_CUDA_DRIVER;
}

static enum module_role role_of(const struct native_frame *frame)
{
	return frame->site->module ? frame->site->module->role : MODULE_OTHER;
}

/* A program may bring its own allocator, and the driver then calls that as it would libc's. */
static bool is_allocator(const struct native_frame *frame)
{
	return MATCHES(frame->site->symbol, "*alloc", "*memalign", "free", "cfree", "tc_*",
		       "_Zn[wa]*", "_Zd[la]*");
}

static bool calls_back(const struct native_frame *frames, ptrdiff_t driver)
{
	for (ptrdiff_t i = driver; i > 0 && !frames[i].interrupted; i--)
		if (!module_is_support(frames[i - 1].site->module))
			return !is_allocator(&frames[i - 1]);
	return false;
}

/* Some drivers leave no frame of their entry point; the runtime's name is then the best one. */
static struct site *runtime_call(const struct native_stack *stack, ptrdiff_t from)
{
	for (ptrdiff_t i = from; i < arrlen(stack->frames); i++) {
		if (role_of(&stack->frames[i]) == MODULE_INTERPRETER)
			break;
		if (MATCHES(stack->frames[i].site->symbol, "cuda[A-Z]*"))
			return stack->frames[i].site;
	}
	return NULL;
}

struct cuda_activity cuda_activity(const struct native_stack *stack)
{
	struct cuda_activity activity = {0};
	const struct native_frame *frames = stack->frames;
	struct site *named = NULL;
	ptrdiff_t outermost = -1;
	for (ptrdiff_t i = 0; i < arrlen(frames); i++) {
		if (role_of(&frames[i]) != MODULE_CUDA_DRIVER)
			continue;
		if (i == 0 || role_of(&frames[i - 1]) != MODULE_CUDA_DRIVER)
			activity.in_callback |= calls_back(frames, i);
		if (MATCHES(frames[i].site->symbol, "cu[A-Z]*"))
			named = frames[i].site;
		outermost = i;
	}
	if (outermost >= 0)
		activity.call = named ?: runtime_call(stack, outermost) ?: frames[outermost].site;
	return activity;
}
