/*
 * The paths of a box, seen from outside it: what a path that a build has written down stands for,
 * and which file of the host is there.
 *
 * One place may be spelt in several ways: through a link in /usr, an alias of the toolkit, or, in
 * paths mode, as a folder of the host. Its *box path* is the one spelling that is the same on every
 * host and in both isolations, such as /opt/cudabox/packages/lib/libz.so for /usr/lib64/libz.so.
 */
#pragma once

#include "box/uses.h"

struct places {
	const struct box *box;
	struct box_uses uses;
	struct {
		struct shown_folder {
			char *box_path;
			char *host_path;
			char *real_path; /* The host's, with no link in it. */
		} * items;
		size_t count;
	} folders;
	struct strvec links;   /* BOX_PATH=TARGET, of the links that are in no folder. */
	struct strvec foreign; /* Folders of the host that the box shows at their own paths. */
	struct strvec starts;  /* Every spelling of a place starts with one of these. */
};

/* For the box that the plan describes. `places` starts zeroed, and borrows the box. */
void places_read(struct places *places, const struct box *box, const struct sandbox_plan *plan);
/* The same for the box that has built `out` in the folder `work`. */
int places_read_built(struct places *places, const struct box *box, const char *work,
		      const char *out, struct error *err);
void places_clear(struct places *places);

enum place_kind {
	PLACE_NONE,	 /* The path means nothing special in a box. */
	PLACE_OUT,	 /* /out */
	PLACE_WORK,	 /* The other folders that steps write to. */
	PLACE_TOOLKIT,	 /* Also a toolkit that the box lacks, such as /usr/local/cuda-9.0. */
	PLACE_PACKAGES,	 /* `packages`, `tools`, `pip`, and the outputs of a used recipe. */
	PLACE_TOOLCHAIN, /* glibc, the compiler, and cudabox's own files. */
	PLACE_SYSTEM,	 /* A folder that other machines have too, such as /usr/lib64. */
};

struct place {
	enum place_kind kind;
	char *path; /* Its box path; NULL for PLACE_NONE. */
	/* What follows the prefix, such as "lib/libz.so", or "". It points into `path`. */
	const char *rest;
	/* It was spelt as a machine without cudabox may spell it: /usr/local/cuda, /usr/include. */
	bool has_usual_spelling;
};

/* `path` need not exist. */
struct place places_identify(const struct places *places, const char *path);
void place_clear(struct place *place);

/* Whether a path lies in a folder of [use]. That is the host's own, and so of PLACE_NONE. */
bool places_is_in_used_folder(const struct places *places, const char *path);

/* The path on this host, with no link in it, of what the box has at a box path; or NULL. */
char *places_locate(const struct places *places, const char *path);
/* The same for the library that the box's loader gives a file without a search path. */
char *places_locate_library(const struct places *places, const char *name);
bool places_have(const struct places *places, const char *path);
/* The path by which programs in the box open a box path. */
char *places_seen_as(const struct places *places, const char *path);

/*
 * If an absolute path that may be the box's starts at text[at], returns its length without any
 * slashes at its end; else 0. The slash in $HOME/out or "$prefix"/out starts no path.
 */
size_t places_path_length(const struct places *places, const char *text, size_t at);
