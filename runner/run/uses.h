/*
 * Building the recipes that a run's cells use, before those cells. Each build is made once, however
 * many cells want it, and those that do not wait for one another run side by side.
 */
#pragma once

#include "project/project.h"
#include "store/store.h"

struct uses_options {
	int jobs; /* As in struct run_options. */
	bool on_slurm;
	bool verbose;
	bool force;  /* Nothing is taken from the shared cache. */
	bool renews; /* What is not hermetic is built anew, even if the store has a build of it. */
};

/*
 * Gives the uses of each locked cell their builds; see recipe/use.h. If one cannot be had, that
 * cell gets the error in the project's `failures`, and does not stop the others.
 */
int uses_build(struct project *project, struct store *store, const struct uses_options *options,
	       struct error *err);
