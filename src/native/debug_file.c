/* Finds a module's DWARF, and the compilation unit of an address. */
#include "internal.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>

struct unit_range {
	Dwarf_Addr start, end;
	Dwarf_Die unit;
};

static Elf *open_beside_target(const struct module *module, const char *path)
{
	struct process *process = module->process;
	return elf_open_matching(process->source->open_file(process, path), module->build_id);
}

/* A folder of debug files may be the target's or ours. In ours, the target's names stay inside it.
 */
static Elf *open_in(const struct module *module, const char *directory, const char *name)
{
	AUTO_CLOSE int ours = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return open_beside_target(module, text_format("%s/%s", directory, name))
		       ?: elf_open_matching(ours < 0 ? -1 : open_regular_file(ours, name),
					    module->build_id);
}

/* Without a build id, nothing shows that a debug file belongs to the module. */
static Elf *find_debug_file(struct module *module, const struct native_options *options)
{
	if (!module->build_id || strlen(module->build_id) < 4)
		return NULL;
	const char **directories = NULL;
	FOR_EACH (directory, options->debug_directories)
		arrput(directories, *directory);
	arrput(directories, "/usr/lib/debug");

	GElf_Word checksum;
	const char *link = module->elf ? dwelf_elf_gnu_debuglink(module->elf, &checksum) : NULL;
	const char *folder = text_copy(module->path, (size_t)(module->name - module->path));
	Elf *elf = NULL;
	FOR_EACH (directory, directories) {
		elf = elf
			      ?: open_in(module, *directory,
					 text_format(".build-id/%.2s/%s.debug", module->build_id,
						     module->build_id + 2));
		if (link && !elf)
			elf = open_in(module, *directory, text_format("%s%s", folder, link))
				      ?: open_in(module, *directory, link);
	}
	if (elf || !link)
		return elf;
	return open_beside_target(module, text_format("%s%s", folder, link))
		       ?: open_beside_target(module, text_format("%s.debug/%s", folder, link));
}

static void close_dwarf(void *dwarf)
{
	dwarf_end(dwarf);
}

static Dwarf *open_dwarf(Elf *elf)
{
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!dwarf)
		return NULL;
	arena_defer(close_dwarf, dwarf);
	/* libdw also accepts a file that has nothing but .debug_frame. */
	Dwarf_CU *first;
	return dwarf_get_units(dwarf, NULL, &first, NULL, NULL, NULL, NULL) == 0 ? dwarf : NULL;
}

Dwarf *module_dwarf(struct module *module, const struct native_options *options)
{
	struct module_names *names = module_names(module);
	if (!names->debug_sought) {
		names->debug_sought = true;
		names->dwarf = open_dwarf(module_elf(module));
		if (!names->dwarf) {
			Elf *debug_file = find_debug_file(module, options);
			names->dwarf = open_dwarf(debug_file);
			names->from_debug_file = symbol_table_of(debug_file, SHT_SYMTAB);
		}
	}
	return names->dwarf;
}

static struct unit_range *list_unit_ranges(Dwarf *dwarf)
{
	struct unit_range *ranges = NULL, range = {0};
	arrput(ranges, range); /* So that an empty list is not made again. */
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &range.unit, NULL) == 0;) {
		Dwarf_Addr base;
		for (ptrdiff_t next = 0;
		     (next = dwarf_ranges(&range.unit, next, &base, &range.start, &range.end)) > 0;)
			if (range.start) /* The linker leaves discarded code at 0. */
				arrput(ranges, range);
	}
	return ranges;
}

bool module_find_unit(struct module *module, Dwarf_Addr address, Dwarf_Die *ret)
{
	struct module_names *names = module_names(module);
	if (dwarf_addrdie(names->dwarf, address, ret))
		return true;
	/* clang writes no .debug_aranges, which is all that libdw looks at. */
	if (!names->units)
		names->units = list_unit_ranges(names->dwarf);
	FOR_EACH (range, names->units) {
		if (range->start <= address && address < range->end) {
			*ret = range->unit;
			return true;
		}
	}
	return false;
}
