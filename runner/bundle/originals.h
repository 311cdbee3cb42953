/* Finds the files of the box that a build has copied into /out, perhaps stripped or renamed. */
#pragma once

#include "bundle/staging.h"

/* An output that is a copy of a file of the box. */
struct original {
	char *output; /* Its path among the outputs. */
	char *path;   /* Of the original on this host, with no link in it. */
	enum layer layer;
	bool is_changed; /* It has the original's machine code, but not all of its bytes. */
};

struct originals {
	struct original *items;
	size_t count;
};

/*
 * Looks among all of the toolkit's files, and among the box's other shared libraries. An output is
 * listed once for each file that it equals. `audit` is that of the outputs, which are staged.
 */
int originals_find(struct originals *originals, const struct staging *staging, const json_t *audit,
		   struct error *err);
void originals_clear(struct originals *originals);
/* The path of a file of this host from the top of a layer, or NULL if it lies elsewhere. */
const char *originals_path_in(const struct box *box, enum layer layer, const char *path);
