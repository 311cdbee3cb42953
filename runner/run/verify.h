/* Rebuilding from a manifest and the source alone, with what should not matter changed. */
#pragma once

#include "record/diff.h"
#include "store/store.h"

struct verify_options {
	const char *manifest;
	const char *source; /* NULL for where it was built from, else the current folder. */
	const char *out;    /* The output folder in which to keep both copies if they differ. */
	int jobs;	    /* 0 for another number than the first build had. */
	bool verbose;
};

enum verify_verdict {
	VERIFY_IDENTICAL,
	/* With these two, nothing was rebuilt. */
	VERIFY_OUTPUTS_CHANGED, /* The outputs beside the manifest are not those that it records. */
	VERIFY_SOURCE_DIFFERS,
	/* The rebuild failed or gave other outputs, and its box was not the recorded one. */
	VERIFY_LAYERS_DIFFER,
	VERIFY_BUILD_FAILED,
	VERIFY_OUTPUTS_DIFFER,
};

struct verify_result {
	enum verify_verdict verdict;
	struct differences differences; /* If the verdict is "identical", of the box alone. */
	/* Each of these is NULL where there is no such thing. */
	char *outputs; /* The folder of outputs that was checked; with a bundle, the cell's. */
	char *source;  /* The source folder that was checked. */
	char *kept;    /* The folder in which the rebuild is kept. */
	char *error;   /* Why the rebuild failed. */
};

/* Fills a zeroed result. Fails only if it reaches no verdict. */
int verify_manifest(struct store *store, const struct verify_options *options,
		    struct verify_result *result, struct error *err);
void verify_result_clear(struct verify_result *result);

/* "identical", "outputs changed" and so on. */
const char *verify_verdict_word(enum verify_verdict verdict);
json_t *verify_result_to_json(const struct verify_result *result);
