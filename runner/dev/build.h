/*
 * `cudabox build` for one cell: the recipe's steps on today's files, in a tree that lasts.
 *
 * The steps work on the tree's own copy of the source, so the live folder is only read. Where the
 * tree cannot be trusted to give what a new one would, the build starts afresh, and says why.
 */
#pragma once

#include "step/attempt.h"

struct dev_options {
	const char *out;
	int jobs;
	bool clean, test;
	bool hides_output; /* It shows only the steps, as `run` does. */
};

/* A zeroed one is ready for dev_build(). */
struct dev_result {
	char *folder;	       /* The cell's, under dev/. */
	struct strvec outputs; /* Their paths in its out/, if the steps passed. */
	struct strvec steps;   /* The names of those that have run, in order. */
	char *afresh;	       /* Why an earlier tree was given up, or NULL. */
	bool is_tree_new;
	bool test_skipped; /* For want of a GPU. */
};

/* When a step fails, the error has status EXIT_FAILED, and the folder has build.log. */
int dev_build(struct dev_result *result, const struct box *box, struct store *store,
	      const struct dev_options *options, struct error *err);
void dev_result_clear(struct dev_result *result);
