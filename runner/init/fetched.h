/* A project that `init` is given as an archive or a git repository, not as a folder. */
#pragma once

#include "store/store.h"

struct fetched {
	char *dir; /* Its files, in the store. */
	/* One of these pins it. */
	char *commit, *sha256;
};

/* Whether an operand is a URL or an archive. */
bool fetched_is_meant(const char *operand);
int fetched_get(struct fetched *fetched, const char *address, struct store *store,
		struct error *err);
/* The same at a revision of git's, which may be NULL. */
int fetched_get_at(struct fetched *fetched, const char *address, const char *rev,
		   struct store *store, struct error *err);
void fetched_clear(struct fetched *fetched);
