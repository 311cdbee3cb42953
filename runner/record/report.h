/* A run's reports. In each of them, whatever came from a recipe or a log is only ever text. */
#pragma once

#include "record/result.h"
#include "util/strbuf.h"

/* Each report says this near its start, so that only cudabox's own files are ever replaced. */
#define REPORT_SIGNATURE "<!-- Written by cudabox. -->"

struct report {
	const char *file;
	/* Paths in it open from the folder `reader`. */
	void (*write)(struct strbuf *text, const struct results *results, const char *reader);
};

enum { REPORT_COUNT = 3 };
extern const struct report reports[REPORT_COUNT];

/* Fails if a report's name is taken in that folder by someone else's file. */
int reports_check(const char *dir, struct error *err);
/* Removes an earlier run's reports, so that they cannot pass for those of a run that ends early. */
void reports_remove(const char *dir);
/* Also appends the Markdown to $GITHUB_STEP_SUMMARY, if that is set. */
int reports_write(const struct results *results, const char *dir, struct error *err);

/* In GitHub Actions, prints an annotation for each cell that has failed. */
void report_annotate(const struct results *results);

/* For the writers. */
/* The folder from which GitHub takes paths. */
const char *report_workspace(void);
/* "NAME-CELL.tar.zst (23.1 MB) runs on ...", for a good cell with a bundle; else NULL. */
char *report_bundle(const struct result *result);
/* Pushes the notes of the cell's build and test. */
void report_notes(const struct result *result, struct strvec *notes);
void report_junit(struct strbuf *text, const struct results *results, const char *reader);
void report_markdown(struct strbuf *text, const struct results *results, const char *reader);
void report_html(struct strbuf *text, const struct results *results, const char *reader);
/* Parts of report.html. That on kernels writes files in the output folder, `out`. */
void report_time(struct strbuf *text, const struct results *results);
void report_kernels(struct strbuf *text, const struct results *results, const char *out);
/* As printf, but each %s is escaped for XML and HTML. It knows no other conversion. */
void report_markup(struct strbuf *text, const char *format, ...) PRINTF(2, 3);
