/* The heart of `cudabox run`: from locked cells to published folders. */
#pragma once

#include "box/box.h"
#include "record/result.h"

struct run_options {
	const char *out;
	int jobs;
	bool force, fail_fast, test, verbose;
};

/* Builds the cells whose verdict is VERDICT_WAITING, unless they are up to date, and reports. */
int run_cells(struct results *results, const struct lock *lock, struct store *store,
	      const struct run_options *options, struct error *err);

/* Fails early, before any download, if this host or --offline would stop these boxes later. */
int run_check_ready(const struct box *const *boxes, size_t count, const struct store *store,
		    const struct scratch *work, struct error *err);
/* The scratch folder for build trees. */
int run_open_work(struct scratch *work, struct store *store, struct error *err);
