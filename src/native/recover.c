/*
 * Two kinds of frame defeat call frame information: generated code, which has none, and a function
 * that needs the frame pointer, in a thread that was left asleep and shows only its pc and sp.
 */
#include "internal.h"

enum { MAX_FRAME_SIZE = 128 << 10, FRAMES_TO_CHECK = 24 };

static bool is_return_address(struct process *process, addr_t address)
{
	const struct mapping *mapping = process_mapping_at(process, address);
	return mapping && mapping->executable && processor_follows_call(process->memory, address);
}

/* A stale return address seldom leads to a chain of further good ones. */
static bool chain_holds(struct native *native, struct registers registers)
{
	for (int depth = 0; depth < FRAMES_TO_CHECK; depth++) {
		struct registers caller = {0};
		addr_t pc = registers.value[REGISTER_PC];
		if (depth && processor_signal_return(native->process->memory, &registers, &caller))
			return true;
		if (!is_return_address(native->process, pc))
			return false;
		if (cfi_step(native->cfi, pc - 1, &registers, &caller) != STEP_DONE)
			return true;
		registers = caller;
	}
	return true;
}

static bool step_by_prologue(struct native *native, addr_t address, addr_t start,
			     struct registers registers, struct registers *caller_ret)
{
	addr_t guess = processor_guess_frame_pointer(native->process->memory, start,
						     registers.value[REGISTER_SP]);
	register_set(&registers, REGISTER_FP, guess);
	return guess && cfi_step(native->cfi, address, &registers, caller_ret) == STEP_DONE &&
	       chain_holds(native, *caller_ret);
}

/* Where the call names its target, that must be the code that we are in. */
static bool may_have_called(struct process *process, addr_t return_address, addr_t address,
			    addr_t start)
{
	addr_t callee = processor_callee(process->memory, return_address);
	if (!callee)
		return true;
	return start ? callee == start
		     : process_module_at(process, callee) == process_module_at(process, address);
}

bool recover_caller(struct native *native, addr_t address, const struct registers *registers,
		    addr_t stack_end, struct registers *caller_ret, bool *scanned_ret)
{
	struct process *process = native->process;
	addr_t start = cfi_function_start(native->cfi, address);
	if (start && step_by_prologue(native, address, start, *registers, caller_ret))
		return true;

	addr_t pointer = registers->value[REGISTER_SP];
	for (addr_t slot = pointer; slot < stack_end && slot - pointer < MAX_FRAME_SIZE;
	     slot += sizeof(addr_t)) {
		*caller_ret = processor_return_through(process->memory, slot);
		addr_t pc = caller_ret->value[REGISTER_PC];
		if (is_return_address(process, pc) &&
		    may_have_called(process, pc, address, start) &&
		    chain_holds(native, *caller_ret)) {
			*scanned_ret = true;
			return true;
		}
	}
	return false;
}
