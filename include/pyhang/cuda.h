/**
 * CUDA, as far as the stacks show it. Nothing here loads or calls the driver.
 */
#pragma once

#include <pyhang/native.h>

struct cuda_activity {
	/** The call into CUDA that the thread is in: named if any of its frames is. Or NULL. */
	struct site *call;
	/** The driver has called code that is not its own, and that code has not returned. */
	bool in_callback;
};

/** Gives the libraries of NVIDIA's driver their role. */
void cuda_mark_modules(struct process *process);
struct cuda_activity cuda_activity(const struct native_stack *stack);
