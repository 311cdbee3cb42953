/* Sources that are fetched and pinned: a [project] source that is no folder, and each [fetch NAME].
 */
#pragma once

#include "util/error.h"
#include "util/strvec.h"

#define ORIGINS_MAX 64

struct origin {
	char *name;    /* NULL for the project's own. */
	char *address; /* A URL, perhaps with credentials, or a path on this machine. */
	char *shown;   /* As written, without credentials. Only this is ever recorded. */
	char *rev, *sha256;
	char *path; /* As written; NULL for the default. */
	struct strvec replaces;
	bool is_git;
};

struct origins {
	struct origin *items;
	size_t count;
};

/* The one of that name, which is added if it is not there. */
struct origin *origins_get(struct origins *origins, const char *name);
void origins_clear(struct origins *origins);

/* These take a recipe's values. `dir` is the recipe's folder. */
void origin_set_source(struct origin *origin, const char *written, const char *dir);
int origin_set_rev(struct origin *origin, const char *written, struct error *err);
int origin_set_sha256(struct origin *origin, const char *written, struct error *err);
void origin_set_replaces(struct origin *origin, const char *value);
/* Once all of its keys are set: decides what it is, and checks that they go together. */
int origin_finish(struct origin *origin, struct error *err);

bool origin_names_archive(const char *address);
/* Where it goes, relative to /build. */
char *origin_place(const struct origin *origin);
/* A URL without its query and fragment. In a path, '?' and '#' are letters like any other. */
char *origin_without_query(const char *address);
