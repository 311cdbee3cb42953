/* Putting unpacked archives together as one layer, in a fixed order and without following links. */
#pragma once

#include "box/box.h"
#include "util/strbuf.h"
#include "util/tree.h"

/* A layer while it is being made. */
struct assembly {
	const struct box *box;
	const struct store *store;
	enum layer layer;
	const char *dir;
	struct tree tree;
	json_t *owners;	   /* See owners.h. NULL where none are kept. */
	const char *below; /* The folder of the layer that `dir` is, or NULL for its top. */
};

struct placement {
	/* Where a path of the archive belongs in the layer, or NULL to leave it out. */
	char *(*place)(const char *path, const void *context);
	const void *context;
	struct strvec
		drop;  /* Globs on the archive's paths. A folder goes with all that it holds. */
	bool run_only; /* Leave out the links by which a linker would find its libraries. */
};

void placement_clear(struct placement *placement);

/* Files are shared with the store's tree, but for those that hold conda's placeholder. */
int merge_archive(struct assembly *assembly, const struct pin *pin,
		  const struct placement *placement, struct error *err);
/* Reads a file of the layer, so that it can be put back changed. */
int merge_read(struct assembly *assembly, const char *path, struct strbuf *text, struct error *err);
/* Writes the files that a section of profiles/files.ini lists. Scripts become executable. */
int merge_files(struct assembly *assembly, const char *section, struct error *err);
/* Writes a text that names the box's paths. */
int merge_text(struct assembly *assembly, const char *path, const char *text, struct error *err);
/* Writes the embedded files of a folder of cudabox's source. */
int merge_embedded(struct tree *tree, const char *folder, const char *to, struct error *err);
