/* Shared by the files of the python stage. */
#pragma once

#include "layout.h"

enum { MAX_ITEMS = 100000, MAX_PYTHON_FRAMES = 1000000 };

/** The instructions before @p end, back to the previous run, belong to @p line (0 for none). */
struct line_run {
	int end, line;
};

struct line_run *lines_decode(enum line_format format, const uint8_t *table, size_t size,
			      int first_line);
int lines_find(const struct line_run *runs, int offset);

struct python_code *code_read(struct python *python, addr_t address);
const struct frame *code_place(struct python *python, struct python_code *code, int offset);
/** False for what is no frame of Python code, or one that has not started. */
bool frame_read(struct python *python, addr_t address, struct python_frame *ret);
/** The frames from @p innermost outwards, as an array. */
struct python_frame *frames_read(struct python *python, addr_t innermost, addr_t cframe);
void frames_touch(struct python *python, addr_t innermost);

/** The lines of a source file as an array, decoded as Python would. */
const char **source_split(char *bytes, size_t size);
/** Without its indentation; NULL where the file or the line is missing. */
const char *source_line(struct python *python, const char *file, int line);

/** The object's type and its bases, as an array. */
const struct python_type **object_lineage(struct python *python, addr_t object);
bool integer_read(struct python *python, addr_t object, uint64_t *magnitude_ret,
		  bool *negative_ret);
/** As object_text(), but remembered: for the strings that serve as names. */
const char *object_name(struct python *python, addr_t text);
const struct python_type *type_read(struct python *python, addr_t address);

const char **code_variable_names(struct python *python, struct python_code *code);
size_t code_argument_count(struct python *python, const struct python_code *code);
/** The variables come first, and then the value stack. */
addr_t frame_slot(struct python *python, const struct python_frame *frame, size_t index);
/** What a cell holds; any other object is returned as it is. */
addr_t cell_contents(struct python *python, addr_t object);
