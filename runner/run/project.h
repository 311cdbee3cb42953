/* Running a loaded project: locking it, and then building its cells or entering one of them. */
#pragma once

#include "cell/shell.h"
#include "dev/build.h"
#include "project/locking.h"
#include "run/run.h"

struct run_project_options {
	struct locking_options locking;
	struct run_options run;
	bool tests_only; /* Build nothing, and test the outputs that are there. */
	/* If no cell can be locked, that is their results too, and not an error. */
	bool keeps_lock_failures;
};

/* The output folder beside a recipe, which is named as in struct project_options. */
char *run_project_default_out(const char *recipe, struct error *err);

/*
 * Locks the project and runs its selected cells. `results` must be zeroed; it gets one result for
 * each cell, and borrows from the project. A cell that fails is a result, not an error.
 */
int run_project(struct results *results, struct project *project, struct store *store,
		const struct run_project_options *options, struct error *err);

/* Locks the project and builds its one selected cell, as dev_build() does. */
int run_project_build(struct dev_result *result, struct project *project, struct store *store,
		      const struct locking_options *locking, const struct dev_options *options,
		      struct error *err);

/* Locks the project and enters its one selected cell. Returns the program's exit status. */
int run_project_shell(struct project *project, struct store *store,
		      const struct locking_options *locking, const struct shell_options *options,
		      struct error *err);
