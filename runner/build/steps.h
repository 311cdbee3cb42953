/* One cell's steps, each in a box of its own, from the source to a filled folder. */
#pragma once

#include "box/box.h"
#include "build/source.h"

struct attempt {
	const struct box *box;
	const struct store *store;
	const struct source *source; /* Frozen. */
	bool takes_source; /* Nothing else needs the frozen copy, so it is moved, not copied. */
	bool backwards;
	const struct scratch *work;
	const char *folder; /* Gets out/, manifest.json, source.json, run.json and build.log. */
	const char *cache;  /* NULL for none. */
	int jobs;
	bool test;
	bool verbose; /* Show the log as it comes. */
	bool quiet;   /* Do not even show the steps. */
};

/*
 * When a step fails, the folder is complete but for what that step kept from being made, and the
 * error has status EXIT_FAILED. After any other failure the folder is of no use.
 */
int steps_run(const struct attempt *attempt, struct error *err);
/* The folder of a project's compile cache, or NULL if the cell has none. */
char *steps_cache_dir(const struct cell *cell, const struct store *store);
