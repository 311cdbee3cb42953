/*
 * The output folder. A cell is staged and then swapped in. Only folders that cudabox made are ever
 * replaced, the user's files in them are carried over, and a failure moves the last good build to
 * previous/ instead of losing it.
 */
#pragma once

#include <stdbool.h>

#include "record/marks.h"
#include "util/scratch.h"

struct outdir {
	char *path;
	int lock_fd;
	struct scratch scratch;
};

#define OUTDIR_INIT                                    \
	{                                              \
		.lock_fd = -1, .scratch = SCRATCH_INIT \
	}

/* If the folder is empty, marks it as ours, which keeps it out of git and out of any source. */
int outdir_mark(const char *path, struct error *err);

/* The output folder in `dir`, for when the user has named none. */
char *outdir_default(const char *dir, struct error *err);
/* Makes the folder if need be. */
int outdir_make(const char *path, struct error *err);
/* The same, and waits for any other run that is using it. */
int outdir_open(struct outdir *outdir, const char *path, struct error *err);
void outdir_clear(struct outdir *outdir);

/* Fails if a folder that is not ours has the name. Finishes a swap that a kill cut short. */
int outdir_claim(const struct outdir *outdir, const char *name, struct error *err);
/* A new folder, to be filled and published. */
char *outdir_stage(const struct outdir *outdir, struct error *err);
/* Swaps the staged folder in. With keep_previous, the last good build stays, as previous/. */
int outdir_publish(const struct outdir *outdir, const char *staged, const char *name,
		   bool keep_previous, struct error *err);
/* Removes a folder of ours, unless the user has files in it; then only those stay. */
int outdir_remove(const struct outdir *outdir, const char *name, struct error *err);
