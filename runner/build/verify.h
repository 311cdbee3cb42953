/* Rebuilding from a manifest and the source alone, with what should not matter changed. */
#pragma once

#include "store/store.h"
#include "util/json.h"

struct verify_options {
	const char *manifest;
	const char *source; /* NULL for where it was built from, else the current folder. */
	const char *out;    /* The output folder in which to keep both copies if they differ. */
	int jobs;	    /* 0 for another number than the first build had. */
	bool verbose;
};

/*
 * Returns {"verdict", "differences", "kept"}. The verdict is "identical", "source differs",
 * "layers differ", "build failed" or "outputs differ"; differences are as in record/diff.h, and
 * those of outputs may also say "where".
 */
json_t *verify_manifest(struct store *store, const struct verify_options *options,
			struct error *err);
