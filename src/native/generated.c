/* Names for generated code, where its compiler has left them: GDB's JIT interface, or a perf map.
 */
#include "internal.h"

#include <sys/stat.h>

#include <gelf.h>

enum { MAX_OBJECTS = 20000, MAX_OBJECT_SIZE = 64 << 20, MAX_MAP_SIZE = 256 << 20 };

static void name_range(struct site **sites, addr_t start, uint64_t size, const char *name,
		       size_t length)
{
	FOR_EACH (site, sites)
		if ((*site)->address - start < size)
			(*site)->symbol = text_copy(name, length);
}

/* An object file whose sections have been given the addresses that they were loaded at. */
static void name_from_object(char *image, size_t size, struct site **sites)
{
	Elf *elf = elf_memory(image, size);
	GElf_Ehdr header;
	struct symbol_table table = gelf_getehdr(elf, &header) ? symbol_table_of(elf, SHT_SYMTAB)
							       : (struct symbol_table){0};
	for (size_t i = 0; i < table.count; i++) {
		const Elf64_Sym *symbol = &table.symbols[i];
		GElf_Shdr section;
		if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
		    symbol->st_name >= table.strings_size ||
		    !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section))
			continue;
		const char *name = table.strings + symbol->st_name;
		name_range(sites,
			   symbol->st_value + (header.e_type == ET_REL ? section.sh_addr : 0),
			   symbol->st_size, name, strlen(name));
	}
	elf_end(elf);
}

static bool all_named(struct site **sites)
{
	FOR_EACH (site, sites)
		if (!(*site)->symbol)
			return false;
	return true;
}

/* The GDB manual, "JIT Compilation Interface". */
static void name_from_descriptor(struct memory *memory, addr_t descriptor, struct site **sites)
{
	struct {
		addr_t next, previous, image;
		uint64_t size;
	} entry = {memory_pointer(memory, descriptor + 16)};
	struct map seen = {0};
	for (int i = 0; i < MAX_OBJECTS && !all_named(sites) && map_add(&seen, entry.next) &&
			memory_read(memory, entry.next, &entry, sizeof(entry));
	     i++) {
		char *image = entry.size < MAX_OBJECT_SIZE
				      ? memory_copy(memory, entry.image, entry.size)
				      : NULL;
		if (image)
			name_from_object(image, entry.size, sites);
		arena_free(image);
	}
}

/* "START SIZE name" in hexadecimal; a later line wins. */
static void name_from_perf_map(struct process *process, struct site **sites)
{
	AUTO_CLOSE int file = process->source->open_file(
		process, text_format("/tmp/perf-%d.map", process->threads[0].inner_tid));
	struct stat status;
	/* As for a source file: it may be a link to one of the kernel's. */
	char *text = file < 0 || fstat(file, &status) || !status.st_size
			     ? NULL
			     : file_read_all(file, MAX_MAP_SIZE, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		addr_t start = strtoull(line, &line, 16);
		uint64_t size = strtoull(line, &line, 16);
		if (*line)
			name_range(sites, start, size, line + 1, strlen(line + 1));
	}
	arena_free(text);
}

void name_generated_code(struct process *process, struct site **all)
{
	struct site **sites = NULL;
	FOR_EACH (site, all) {
		const struct mapping *mapping = process_mapping_at(process, (*site)->address);
		if (!(*site)->module && mapping && mapping->executable)
			arrput(sites, *site);
	}
	if (!sites)
		return;
	name_from_perf_map(process, sites);
	FOR_EACH (module, process->modules)
		if ((*module)->role == MODULE_OTHER && !all_named(sites))
			name_from_descriptor(
				process->memory,
				module_find_symbol(*module, "__jit_debug_descriptor").start, sites);
}
