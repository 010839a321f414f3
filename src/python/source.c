/* Source lines, read as Python reads them: any line ending, a BOM, a declared encoding. */
#include "internal.h"

#include <uniconv.h>

enum { MAX_SOURCE_SIZE = 64 << 20, MAX_LINE_LENGTH = 400 };

static const char blanks[] = " \t\f";

/* PEP 263. */
static const char *declared_encoding(const char **lines)
{
	for (ptrdiff_t i = 0; i < MIN(arrlen(lines), 2); i++) {
		const char *word = lines[i][0] == '#' ? strstr(lines[i], "coding") : NULL;
		word = word ? word + strlen("coding") : "";
		if (*word != ':' && *word != '=')
			continue;
		word += 1 + strspn(word + 1, blanks);
		char *name = text_copy(word, strcspn(word, " \t;:"));
		for (char *dash; (dash = strchr(name, '_'));)
			*dash = '-';
		return strcasecmp(name, "latin-1") == 0 ? "latin1" : name;
	}
	return NULL;
}

const char **source_split(char *bytes, size_t size)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	const char **lines = NULL;
	char *end = bytes + size;
	if (text_starts(bytes, byte_order_mark))
		bytes += strlen(byte_order_mark);
	while (bytes < end) {
		char *line = bytes;
		bytes += strcspn(bytes, "\r\n");
		char *last = bytes;
		bytes += text_starts(bytes, "\r\n") ? 2 : 1;
		while (last > line && strchr(blanks, last[-1]))
			last--;
		*last = '\0';
		arrput(lines, line + strspn(line, blanks));
	}

	const char *encoding = declared_encoding(lines);
	for (ptrdiff_t i = 0; encoding && !MATCHES(encoding, "[uU][tT][fF]*") && i < arrlen(lines);
	     i++) {
		uint8_t *decoded =
			u8_strconv_from_encoding(lines[i], encoding, iconveh_question_mark);
		if (decoded)
			lines[i] = text_format("%s", decoded);
		free(decoded);
	}
	return lines;
}

struct source {
	const char **lines;
};

static struct source *source_read(struct process *process, const char *file)
{
	AUTO_CLOSE int descriptor = file[0] == '<' ? -1 : process->source->open_file(process, file);
	size_t size = 0;
	char *bytes = descriptor < 0 ? NULL : file_read_all(descriptor, MAX_SOURCE_SIZE, &size);
	/* A NUL would shift every later line, and Python accepts none. */
	return NEW(struct source,
		   .lines = bytes && strlen(bytes) == size ? source_split(bytes, size) : NULL);
}

const char *source_line(struct python *python, const char *file, int line)
{
	if (!file)
		return NULL;
	struct source *source = map_get(&python->sources, hash_text(file));
	if (!source) {
		source = source_read(python->process, file);
		map_put(&python->sources, hash_text(file), source);
	}
	if (line < 1 || line > arrlen(source->lines))
		return NULL;
	return text_shorten(source->lines[line - 1], MAX_LINE_LENGTH);
}
