/*
 * A loaded project: a recipe, its cells, the selected ones, and their lock. It owns all of these
 * and borrows nothing, so several projects can be loaded at once. locking.h fills in the lock, and
 * run/project.h then builds the cells.
 */
#pragma once

#include "lock/update.h"

struct project_options {
	const char *recipe;    /* Its file or folder; NULL for ./recipe.ini. */
	const char *preferred; /* If a cell has this name, it alone is selected. May be NULL. */
	/* Either list may be NULL. */
	const struct strvec *only; /* Globs on the names of cells; none selects every cell. */
	const struct strvec *set;  /* NAME=VALUE for [env]. */
};

/* A zeroed one is ready for project_load(). */
struct project {
	struct recipe recipe;
	struct matrix matrix;
	struct selection selection; /* Never empty. */
	struct selection to_lock; /* The selected cells, and after them the cells that they use. */
	double started;		  /* When loading began, by clock_now(). */

	/* project_lock() sets the rest. Both arrays have an item for each of `to_lock`. */
	struct lock lock;
	bool lock_changed;
	struct error *failures;		/* Why it could not be locked; status 0 if it was. */
	struct lock_unknowns *unknowns; /* What was left open since no code might run. */
};

int project_load(struct project *project, const struct project_options *options, struct error *err);
void project_clear(struct project *project);

/* A selected cell, for changing. All other code sees it through the selection, as const. */
struct cell *project_cell_to_change(struct project *project, size_t index);
/* Whether a selected cell makes a wheel. */
bool project_has_wheels(const struct project *project);

/* The worst exit status among the selected cells that could not be locked. */
enum exit_status project_lock_status(const struct project *project);
/* Pushes a phrase for each thing that is not known of a selected cell until `cudabox lock`. */
void project_list_unknowns(const struct project *project, size_t index, struct strvec *unknowns);
