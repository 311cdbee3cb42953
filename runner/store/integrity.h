/*
 * Finding damage in the store. An archive is checked by its name, and a tree against its archive.
 * A layer's files are mostly its trees' own, so its record holds only its shape and the hashes of
 * the files that cudabox wrote.
 */
#pragma once

#include "store/store.h"
#include "util/strvec.h"

/* For a layer that is about to be published under that name. */
int integrity_record(const struct store *store, const char *dir, const char *name,
		     struct error *err);
/* Drops the records of layers that have long been gone. */
void integrity_forget(const struct settings *settings);

struct findings {
	size_t checked;
	/* Each is "ENTRY: WHY". The next run fetches or assembles these anew. */
	struct strvec removed;
	struct strvec shunned; /* In the site store, and named by their paths. */
};

void findings_clear(struct findings *findings);
/* Checks all that cudabox made in the user's store, and what their runs took from the site's. */
int integrity_check(const struct store *store, struct findings *findings, struct error *err);
