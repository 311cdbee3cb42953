/* How each cell of a run ended: what the table, the reports and --json are made from. */
#pragma once

#include "recipe/matrix.h"

enum verdict {
	VERDICT_WAITING,
	VERDICT_PASSED,
	VERDICT_UP_TO_DATE,
	VERDICT_FAILED,	 /* A step failed. */
	VERDICT_ERROR,	 /* The recipe, the lock or the host kept it from being tried. */
	VERDICT_SKIPPED, /* By --fail-fast. */
};

struct result {
	const struct cell *cell;
	enum verdict verdict;
	struct error problem;
	double seconds;
	bool test_emulated; /* It passed under qemu. */
	bool test_skipped;  /* For want of a GPU, or by --no-test. */
	bool from_cache;    /* It passed, with a build from the shared cache. */
	bool other_inputs;  /* Its test ran with another recipe or source than its build had. */
	char *folder;	    /* NULL unless it holds what this run built, or found up to date. */
};

struct results {
	struct result *items;
	size_t count;
	const struct matrix *matrix;
	double seconds;
	double started; /* By clock_calendar(); 0 if it is not known. */
	int jobs;	/* How many the cells had between them; 0 if they ran on other machines. */
};

void results_clear(struct results *results);

/* Sets the verdict and the problem. `failure` is NULL if the cell passed. */
void result_set(struct result *result, const struct error *failure);
/* Sets `folder` to the cell's folder in `out`, and `test_skipped` from the run.json there. */
void result_set_folder(struct result *result, const char *out);
bool result_is_good(const struct result *result);
/* Whether it failed, and the recipe allows that. */
bool result_is_excused(const struct result *result);
/* "passed", "failed (allowed)" and so on. */
const char *result_word(const struct result *result);
/* A `reader` is the folder from which the paths in a text are to open. */
char *result_problem(const struct result *result, const char *reader);
/* The first line of the problem. */
char *result_headline(const struct result *result, const char *reader);
/* The manifest's "outputs"; empty if there is none. */
json_t *result_outputs(const struct result *result);
/* The end of build.log, within both limits, with the host's paths for all of the box's. */
char *result_log(const struct result *result, size_t lines, size_t bytes, const char *reader);

/* "11 passed, 1 failed" */
char *results_tally(const struct results *results);
/* The highest exit status among the failures that the recipe does not allow. */
enum exit_status results_status(const struct results *results);
/* What tells a cell from the others of its CUDA version; "" if there are none. */
char *results_column(const struct results *results, const struct cell *cell);
/* From the oldest toolkit to the newest. */
void results_sort_by_cuda(const struct result **series, size_t count);
/* For each series of CUDA versions that partly fails: "builds up to 12.9, fails from 13.0". */
void results_breaks(const struct results *results, struct strvec *sentences);
json_t *results_to_json(const struct results *results);
/* The cells that the matrix left out, as [{"name", "reason"}]. */
json_t *left_out_to_json(const struct matrix *matrix);
