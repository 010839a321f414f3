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
