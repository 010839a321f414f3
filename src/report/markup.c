#include "markup.h"

const char *markup(const char *text)
{
	/* The bracket, so that a page in a CI log issues no ##[command]. */
	static const char special[] = "&<>\"'[";
	char *result = NULL;
	text = text_printable(text ?: "");
	if (!text[strcspn(text, special)] && !strstr(text, "\xef\xbf"))
		return text;
	for (; *text; text++) {
		/* XML forbids U+FFFE and U+FFFF. */
		bool forbidden =
			text_starts(text, "\xef\xbf\xbe") || text_starts(text, "\xef\xbf\xbf");
		char entity[12] = {*text};
		if (forbidden || strchr(special, *text))
			snprintf(entity, sizeof(entity), "&#%d;", forbidden ? 0xfffd : *text);
		for (const char *next = entity; *next; next++)
			arrput(result, *next);
		text += forbidden ? 2 : 0;
	}
	arrput(result, '\0');
	return result;
}

void put_markup_lines(const char *text, FILE *out)
{
	for (char *rest = text_format("%s", text), *line; (line = strsep(&rest, "\n"));)
		fprintf(out, "%s%s", markup(line), rest ? "\n" : "");
}

const char *actor_anchor(actor_id id)
{
	return text_format("t%" PRId64, id);
}
