/* What a frame holds: its arguments and locals. */
#include "internal.h"

enum { MAX_VARIABLES = 1 << 16, TAKES_POSITIONAL_REST = 4, TAKES_KEYWORD_REST = 8 };

static void add_names(struct python *python, addr_t tuple, const char ***names)
{
	addr_t *members = object_members(python, tuple);
	for (ptrdiff_t i = 0; i < MIN(arrlen(members), MAX_VARIABLES); i++)
		arrput(*names, object_name(python, members[i]) ?: "?");
	arrfree(members);
}

const char **code_variable_names(struct python *python, struct python_code *code)
{
	if (code->has_variable_names)
		return code->variable_names;
	code->has_variable_names = true;
	add_names(python, POINTER(python, code->address, code_variable_names),
		  &code->variable_names);
	code->plain_variables = arrlenu(code->variable_names);
	add_names(python, POINTER(python, code->address, code_cell_names), &code->variable_names);
	add_names(python, POINTER(python, code->address, code_free_names), &code->variable_names);
	return code->variable_names;
}

size_t code_argument_count(struct python *python, const struct python_code *code)
{
	uint32_t flags = NUMBER(python, code->address, code_flags, uint32_t);
	return (size_t)NUMBER(python, code->address, code_argument_count, uint32_t) +
	       NUMBER(python, code->address, code_keyword_count, uint32_t) +
	       !!(flags & TAKES_POSITIONAL_REST) + !!(flags & TAKES_KEYWORD_REST);
}

addr_t frame_slot(struct python *python, const struct python_frame *frame, size_t index)
{
	return untagged(memory_pointer(python->memory, AT(python, frame->address, frame_slots) +
							       index * sizeof(addr_t)));
}

addr_t cell_contents(struct python *python, addr_t object)
{
	return object_is(python, object, "cell") ? POINTER(python, object, cell_value) : object;
}

struct python_variable *frame_variables(struct python *python, const struct python_frame *frame)
{
	const char **names = code_variable_names(python, frame->code);
	struct python_variable *variables = NULL;
	for (size_t i = 0; i < arrlenu(names); i++) {
		addr_t value = cell_contents(python, frame_slot(python, frame, i));
		if (value)
			arrput(variables, ((struct python_variable){names[i], value}));
	}
	return variables;
}

addr_t frame_get(struct python *python, const struct python_frame *frame, const char *name)
{
	const char **names = frame ? code_variable_names(python, frame->code) : NULL;
	/* Before 3.11 an argument that a closure shares is named twice, and its first slot empty.
	 */
	for (size_t i = 0; i < arrlenu(names); i++)
		if (text_equals(names[i], name) && frame_slot(python, frame, i))
			return cell_contents(python, frame_slot(python, frame, i));
	return 0;
}

struct variable *python_variables(struct python *python, const struct python_frame *frame)
{
	const char **names = code_variable_names(python, frame->code);
	size_t arguments = MIN(code_argument_count(python, frame->code), arrlenu(names));
	struct variable *shown = NULL;
	FOR_EACH (variable, frame_variables(python, frame)) {
		if (arrlen(shown) == MAX_VARIABLES_SHOWN)
			break;
		bool is_argument = false;
		for (size_t i = 0; i < arguments; i++)
			is_argument |= text_equals(names[i], variable->name);
		arrput(shown,
		       ((struct variable){variable->name, object_repr(python, variable->value),
					  is_argument}));
	}
	return shown;
}

addr_t *function_captures(struct python *python, addr_t function)
{
	addr_t *captures = object_members(
		python,
		function_code(python, function) ? POINTER(python, function, function_closure) : 0);
	FOR_EACH (cell, captures)
		*cell = cell_contents(python, *cell);
	return captures;
}
