/* Files that hold reports, as editors and other systems leave them. */
#include "json_read.h"

#include <errno.h>
#include <fcntl.h>
#include <uniconv.h>

enum { MAX_REPORT_SIZE = 1 << 30 };

/* PowerShell's > writes UTF-16, and Notepad a mark before UTF-8. */
static const char *as_utf8(const char *bytes, size_t *size)
{
	if (text_starts(bytes, "\xff\xfe") || text_starts(bytes, "\xfe\xff")) {
		uint8_t *converted = u8_conv_from_encoding("UTF-16", iconveh_question_mark, bytes,
							   *size, NULL, NULL, size);
		*size = converted ? *size : 0;
		bytes = text_copy(converted ? (char *)converted : "", *size);
		free(converted);
	}
	size_t mark = text_starts(bytes, "\xef\xbb\xbf") ? 3 : 0;
	*size -= mark;
	return bytes + mark;
}

static struct error *explain(const char *text, const json_error_t *problem)
{
	if (!*text)
		return error_new("it is empty");
	if (text_starts(text, "\177ELF"))
		return error_with_help(error_new("it is not a report"),
				       "for a core, run `pyhang core`");
	if (text[strspn(text, " \t\r\n")] != '{')
		return error_with_help(error_new("it is not a JSON report"),
				       "save one with --json");
	if (json_error_code(problem) == json_error_premature_end_of_input)
		return error_new("it is cut off at line %d", problem->line);
	return error_new("line %d: %s", problem->line, problem->text);
}

static struct error *read_file(const char *path, struct report *ret)
{
	AUTO_CLOSE int file =
		text_equals(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	size_t size;
	const char *text = file < 0 ? NULL : file_read_all(file, MAX_REPORT_SIZE, &size);
	if (!text)
		return error_new("%s",
				 errno == EFBIG ? "it is larger than 1 GiB" : strerror(errno));
	text = as_utf8(text, &size);
	json_error_t problem;
	json_t *json = json_loadb(text, size, JSON_ALLOW_NUL, &problem);
	struct error *error = json ? report_from_json(&(struct report_pool){0}, json, ret)
				   : explain(text, &problem);
	json_decref(json);
	return error;
}

struct error *report_read(const char *path, struct report *ret)
{
	struct error *error = read_file(path, ret);
	if (error)
		error->message = text_format("cannot read %s: %s",
					     text_equals(path, "-") ? "standard input" : path,
					     error->message);
	return error;
}
