/*
 * A private folder for one run. Cleanups do not run on a kill, so the owner holds a lock on it,
 * and a later run sweeps the ones whose owner is gone.
 */
#pragma once

#include <stdbool.h>

#include "util/error.h"

/* Called with a scratch folder just before it is removed, to save what is worth keeping. */
typedef void scratch_rescue(const char *path);

struct scratch {
	char *path;
	int lock_fd;
	scratch_rescue *rescue;
};

#define SCRATCH_INIT           \
	{                      \
		NULL, -1, NULL \
	}

/* Sweeps `parent`, then makes a new folder in it. rescue may be NULL. */
int scratch_open(struct scratch *scratch, const char *parent, scratch_rescue *rescue,
		 struct error *err);
/* Removes the folder. */
void scratch_clear(struct scratch *scratch);
/* Whether a name has the exact form of a scratch folder's. Nothing else is ever swept. */
bool scratch_is_name(const char *name);
/* Whether another run's folder is known to have lost its owner. */
bool scratch_is_abandoned(const char *path);
/* A new, empty folder inside it. */
char *scratch_make_dir(const struct scratch *scratch, const char *label, struct error *err);
