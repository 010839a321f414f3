#include "decoder.h"

struct actor *actor_of(const struct scene *scene, const struct thread *thread)
{
	return thread ? &scene->actors[thread - scene->process->threads] : NULL;
}

struct module *actor_library(const struct actor *actor)
{
	FOR_EACH (frame, actor->stack.frames) {
		struct module *module = frame->site->module;
		if (module && (module->role == MODULE_OTHER || module->role == MODULE_CUDA_DRIVER))
			return module;
	}
	return NULL;
}

struct scene *scene_read(struct process *process, struct native *native, struct python *python)
{
	struct scene *scene = NEW(struct scene, .process = process, .native = native,
				  .python = python, .snapshot = python_read(python));
	cuda_mark_modules(process);
	FOR_EACH (thread, process->threads)
		arrput(scene->actors,
		       ((struct actor){.thread = thread, .stack = native_unwind(native, thread)}));
	native_name_sites(native);

	FOR_EACH (state, scene->snapshot->threads)
		if ((*state)->thread)
			arrput(actor_of(scene, (*state)->thread)->states, *state);
	FOR_EACH (gil, scene->snapshot->gils)
		if ((*gil)->holder && (*gil)->holder->thread)
			actor_of(scene, (*gil)->holder->thread)->gil = *gil;
	FOR_EACH (actor, scene->actors) {
		actor->calls = python_interleave(&actor->stack, actor->states);
		actor->cuda = cuda_activity(&actor->stack);
	}
	return scene;
}
