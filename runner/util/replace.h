/*
 * Writing a file so that readers see the old one or the whole new one. A failure leaves the old
 * one. The new one is made in a scratch folder beside it, so the next write there sweeps up after
 * a kill.
 */
#pragma once

#include <sys/types.h>

#include "util/scratch.h"

struct replacement {
	struct scratch scratch;
	char *path; /* Of the new file, until it is committed. */
	int fd;
};

#define REPLACEMENT_INIT               \
	{                              \
		SCRATCH_INIT, NULL, -1 \
	}

/* Makes an empty file, to be written through fd. The folder of `target` must be there. */
int replacement_open(struct replacement *replacement, const char *target, struct error *err);
int replacement_commit(struct replacement *replacement, const char *target, mode_t mode,
		       struct error *err);
void replacement_clear(struct replacement *replacement);

/* These give the file the mode that the user's umask asks for. */
int file_replace(const char *path, const void *bytes, size_t length, struct error *err);
int file_replace_by_copy(const char *path, const char *from, struct error *err);
