/* What an aborting process had to say: glibc's message, or the C++ exception in flight. */
#include "internal.h"

enum { MAX_MESSAGE = 1000, MAX_BASES = 16, MAX_SEARCH = 64 << 10, TERMINATE_DEPTH = 16 };

/* The Itanium C++ ABI's __cxa_exception, measured from its _Unwind_Exception. */
enum { TYPE_BEFORE = 80, HANDLER_COUNT_BEFORE = 40, OBJECT_AFTER = 32 };
static const uint64_t gnu_class = 0x474e5543432b2b00, llvm_class = 0x434c4e47432b2b00;

const char *abort_message(struct process *process)
{
	FOR_EACH (module, process->modules) {
		if ((*module)->role != MODULE_LIBC)
			continue;
		/* A size, and then the text. */
		addr_t record = memory_pointer(process->memory,
					       module_find_symbol(*module, "__abort_msg").start);
		const char *text =
			memory_string(process->memory, record + sizeof(unsigned), MAX_MESSAGE);
		if (text && *text)
			return text_copy(text, strlen(text) - text_ends(text, "\n"));
	}
	return NULL;
}

static const char *mangled_name(struct memory *memory, addr_t type)
{
	const char *name = memory_string(memory, memory_pointer(memory, type + 8), MAX_MESSAGE);
	return name ? name + (*name == '*') : NULL;
}

/* These two keep their text in the first word after the table of virtual functions. */
static bool carries_text(struct memory *memory, addr_t type)
{
	for (int i = 0; i < MAX_BASES && mangled_name(memory, type); i++) {
		if (MATCHES(mangled_name(memory, type), "St13runtime_error", "St11logic_error"))
			return true;
		/* One base follows the name; several follow their flags and their count. */
		addr_t base = memory_pointer(memory, type + 16);
		type = mangled_name(memory, base) ? base : memory_pointer(memory, type + 24);
	}
	return false;
}

static bool read_exception(struct memory *memory, addr_t header, struct crash *crash)
{
	uint64_t class = memory_pointer(memory, header), vendor = class & ~(uint64_t)1;
	/* std::terminate() counts as a handler; an exception that was dealt with has none. */
	if ((vendor != gnu_class && vendor != llvm_class) ||
	    !(uint32_t)memory_pointer(memory, header - HANDLER_COUNT_BEFORE))
		return false;
	addr_t object = header + OBJECT_AFTER;
	/* std::rethrow_exception() throws a reference to the first one. */
	if (class != vendor)
		object = memory_pointer(memory,
					header - TYPE_BEFORE - (vendor == llvm_class ? 8 : 0));
	addr_t type = memory_pointer(memory, object - OBJECT_AFTER - TYPE_BEFORE);
	const char *mangled = mangled_name(memory, type);
	if (!mangled)
		return false;
	const char *described = native_demangle(text_format("_ZTS%s", mangled));
	static const char lead[] = "typeinfo name for ";
	crash->kind = CRASH_EXCEPTION;
	crash->exception = text_starts(described, lead) ? described + strlen(lead) : mangled;
	crash->cause = text_format("an uncaught C++ exception, %s", crash->exception);
	crash->message = NULL;
	if (carries_text(memory, type))
		crash->message =
			memory_string(memory, memory_pointer(memory, object + 8), MAX_MESSAGE);
	else if (text_equals(mangled, "PKc"))
		crash->message = memory_string(memory, memory_pointer(memory, object), MAX_MESSAGE);
	return true;
}

static bool leads_to_exception(struct memory *memory, addr_t pointer, struct crash *crash)
{
	return pointer % 16 == 0 && (read_exception(memory, pointer, crash) ||
				     read_exception(memory, pointer - OBJECT_AFTER, crash) ||
				     read_exception(memory, pointer + TYPE_BEFORE, crash));
}

static bool is_terminating(const struct native_stack *stack)
{
	for (ptrdiff_t i = 0; i < MIN(arrlen(stack->frames), TERMINATE_DEPTH); i++) {
		const struct module *module = stack->frames[i].site->module;
		if (module && module->role == MODULE_CXX_RUNTIME)
			return true;
	}
	return STACK_HAS(stack, TERMINATE_DEPTH, "_ZSt9terminatev", "__cxa_*", "*__terminate*");
}

/* The runtime's own record is thread-local and has no symbol, but its frames point at it too. */
void find_exception(struct process *process, const struct thread *thread,
		    const struct native_stack *stack, struct crash *crash)
{
	if (!is_terminating(stack))
		return;
	for (int number = 0; number < REGISTER_COUNT; number++)
		if (leads_to_exception(process->memory, thread->registers.value[number], crash))
			return;
	addr_t start = stack->frames[0].sp;
	addr_t end = stack->frames[MIN(arrlen(stack->frames) - 1, TERMINATE_DEPTH)].sp;
	for (addr_t slot = start; slot < end && slot - start < MAX_SEARCH; slot += sizeof(addr_t))
		if (leads_to_exception(process->memory, memory_pointer(process->memory, slot),
				       crash))
			return;
}
