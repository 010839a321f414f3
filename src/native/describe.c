/* From a site to the frames that a report shows. */
#include "internal.h"

#include <dwarf.h>

enum { MAX_SCOPE_DEPTH = 200 };

static bool is_container(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type;
}

/* dwarf_getscopes() leaves an inlined function by its definition, not by its caller. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_SCOPE_DEPTH
static bool collect_scopes(Dwarf_Die *parent, Dwarf_Addr address, int depth, bool thorough,
			   Dwarf_Die **scopes)
{
	Dwarf_Die child;
	if (depth > MAX_SCOPE_DEPTH || dwarf_child(parent, &child))
		return false;
	do {
		int tag = dwarf_tag(&child);
		if (dwarf_haspc(&child, address) > 0) {
			collect_scopes(&child, address, depth + 1, false, scopes);
			arrput(*scopes, child);
			return true;
		}
		/* A lambda or a local class has its code inside a function that does not cover it.
		 */
		bool may_nest =
			thorough && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block);
		if ((is_container(tag) || may_nest) &&
		    collect_scopes(&child, address, depth + 1, thorough, scopes))
			return true;
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

/* The blocks and functions that cover an address, as an array, innermost first. */
static Dwarf_Die *unit_scopes_at(Dwarf_Die *unit, Dwarf_Addr address)
{
	Dwarf_Die *scopes = NULL;
	if (!collect_scopes(unit, address, 0, false, &scopes))
		collect_scopes(unit, address, 0, true, &scopes);
	return scopes;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Dwarf_Word die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
	return number;
}

static const char *function_name(Dwarf_Die *function)
{
	const char *mangled = string_of(function, DW_AT_linkage_name);
	const char *demangled = native_demangle(mangled);
	return demangled != mangled ? demangled : string_of(function, DW_AT_name);
}

static const char *full_path(Dwarf_Die *unit, const char *file)
{
	const char *directory = string_of(unit, DW_AT_comp_dir);
	return file && file[0] != '/' && text_starts(directory, "/")
		       ? text_format("%s/%s", directory, file)
		       : file;
}

static void add_frame(const struct frame ***frames, const struct frame *frame)
{
	arrput(*frames, arena_copy(frame, sizeof(*frame)));
}

/* Adds the inlined frames, and leaves in @p frame the place of the function that holds them. */
static void add_inlined(Dwarf_Die *unit, Dwarf_Die *scopes, struct frame *frame,
			const struct frame ***frames)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, frame->offset);
	frame->file = full_path(unit, dwarf_linesrc(line, NULL, NULL));
	dwarf_lineno(line, &frame->line);

	Dwarf_Files *files = NULL;
	dwarf_getsrcfiles(unit, &files, NULL);
	FOR_EACH (scope, scopes) {
		if (dwarf_tag(scope) == DW_TAG_subprogram && !frame->function)
			frame->function = function_name(scope);
		if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
			continue;
		struct frame inlined = *frame;
		inlined.inlined = true;
		inlined.function = function_name(scope);
		add_frame(frames, &inlined);
		frame->file = full_path(
			unit, dwarf_filesrc(files, die_number(scope, DW_AT_call_file), NULL, NULL));
		frame->line = (int)die_number(scope, DW_AT_call_line);
	}
}

static enum frame_origin origin_of(const struct module *module)
{
	return !module || module->role == MODULE_OTHER || module->role == MODULE_CUDA_DRIVER
		       ? ORIGIN_LIBRARY
		       : ORIGIN_RUNTIME;
}

const struct frame **native_describe(struct native *native, struct site *site, bool with_lines)
{
	const struct frame ***frames = &site->frames[with_lines];
	if (*frames)
		return *frames;
	struct module *module = site->module;
	struct frame frame = {.origin = origin_of(module),
			      .function = native_demangle(site->symbol),
			      .address = site->address};
	if (module) {
		frame.module = module->path;
		frame.is_support = module_is_support(module);
		frame.offset = site->address - module->bias;
	}
	if (module && with_lines) {
		Dwarf *dwarf = module_dwarf(module, native->options);
		if (!frame.function)
			frame.function =
				native_demangle(symbol_table_at(&module->names->from_debug_file,
								module->bias, site->address)
							.name);
		Dwarf_Die unit;
		if (dwarf && module_find_unit(module, frame.offset, &unit)) {
			site->scopes = unit_scopes_at(&unit, frame.offset);
			add_inlined(&unit, site->scopes, &frame, frames);
		}
	}
	add_frame(frames, &frame);
	return *frames;
}
