/* The three formats that CPython has had for the table from instructions to lines. */
#include "internal.h"

#include <limits.h>

struct reader {
	const uint8_t *next, *end;
};

static uint8_t take(struct reader *reader)
{
	return reader->next < reader->end ? *reader->next++ : 0;
}

/* Six bits to a byte, lowest first; the lowest bit of all is the sign. */
static int64_t take_signed(struct reader *reader)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;
	for (int shift = 0; (byte & 0x40) && shift < 32; shift += 6) {
		byte = take(reader);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

static void add_run(struct line_run **runs, int64_t end, int64_t line)
{
	struct line_run run = {(int)MIN(end, INT_MAX), line > 0 && line < INT_MAX ? (int)line : 0};
	if (*runs && arrlast(*runs).line == run.line)
		arrlast(*runs).end = run.end;
	else
		arrput(*runs, run);
}

/* Objects/lnotab_notes.txt of 3.9: each pair steps to the start of the next line. */
static void decode_lnotab(struct reader *reader, int64_t line, struct line_run **runs)
{
	for (int64_t end = 0; reader->next < reader->end; line += (int8_t)take(reader)) {
		end += take(reader);
		add_run(runs, end, line);
	}
	add_run(runs, INT_MAX, line);
}

/* Objects/lnotab_notes.txt of 3.10: each pair is a range and its line. */
static void decode_ranges(struct reader *reader, int64_t line, struct line_run **runs)
{
	for (int64_t end = 0; reader->next < reader->end;) {
		end += take(reader);
		int8_t delta = (int8_t)take(reader);
		line += delta == INT8_MIN ? 0 : delta;
		add_run(runs, end, delta == INT8_MIN ? 0 : line);
	}
}

/* Objects/locations.md of 3.11: only the first byte of an entry has its top bit set. */
static void decode_locations(struct reader *reader, int64_t line, struct line_run **runs)
{
	enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
	for (int64_t end = 0; reader->next < reader->end;) {
		uint8_t head = take(reader);
		if (!(head & 0x80))
			continue;
		int form = head >> 3 & 15;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += take_signed(reader);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		end += 2L * ((head & 7) + 1);
		add_run(runs, end, form == NO_LOCATION ? 0 : line);
	}
}

struct line_run *lines_decode(enum line_format format, const uint8_t *table, size_t size,
			      int first_line)
{
	static void (*const decoders[])(struct reader *, int64_t, struct line_run **) = {
		[LINES_LNOTAB] = decode_lnotab,
		[LINES_RANGES] = decode_ranges,
		[LINES_LOCATIONS] = decode_locations,
	};
	struct line_run *runs = NULL;
	if (table)
		decoders[format](&(struct reader){table, table + size}, first_line, &runs);
	return runs;
}

int lines_find(const struct line_run *runs, int offset)
{
	/* The compiler's own instructions have no line; the one before is the best answer. */
	int line = 0;
	FOR_EACH (run, runs) {
		line = run->line ?: line;
		if (offset < run->end)
			return line;
	}
	return 0;
}
