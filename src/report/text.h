/* Shared by the two halves of the text report. */
#pragma once

#include <pyhang/report.h>

enum style { PLAIN, BOLD, FAINT, ALARM, CAUTION, CALM, HELP };

struct page {
	const struct report *report;
	const struct render_options *options;
	FILE *out;
};

/** The only way that text reaches the page: it cannot carry a control character. */
void page_put(const struct page *page, enum style style, const char *text);
void page_end_line(const struct page *page);
/** Prints indented places, with their source lines in one column. */
void page_details(const struct page *page, const struct detail *details, const char *indent);
/** "pid 4121, Python 3.12.1" */
const char *process_label(const struct process_report *process);
void page_stacks(const struct page *page);

/** One line of the tree of processes. */
struct family_line {
	const struct process_report *
		*processes; /**< Array: siblings that stand at the same places. */
	int depth;
	size_t rank; /**< Of its first thread in the findings; SIZE_MAX if it has none there. */
};

/** An array. @p ranks gives the place in the findings of each actor that is in one. */
struct family_line *family_lines(const struct report *report, const struct map *ranks);
void page_tree(const struct page *page, const struct family_line *lines, const struct map *ranks);
/** "4121, 4122, 4123 and 7 more" */
const char *pids_text(const struct process_report **processes);
const char *command_text(const struct process_report *process, size_t limit);
