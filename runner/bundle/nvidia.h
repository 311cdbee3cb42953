/*
 * Keeps out of a bundle what NVIDIA's licences do not let users pass on: the files that
 * profiles/bundles.ini does not list, and changed copies of those that it does. A refusal has the
 * status EXIT_FAILED, and names the file and the cure.
 */
#pragma once

#include "bundle/originals.h"

/* Checks the staged outputs, and notes in `staging` which are NVIDIA's. `audit` is theirs. */
int nvidia_check_outputs(struct staging *staging, const struct originals *originals,
			 const json_t *audit, struct error *err);
/* Whether a library of the box, which has that path on this host, is NVIDIA's. */
bool nvidia_made(const struct box *box, enum layer layer, const char *path);
/* Whether such a file of any kind is NVIDIA's, and may not be passed on. */
bool nvidia_bars(const struct box *box, enum layer layer, const char *path);
/* Whether a file of NVIDIA's with that name may be passed on. */
bool nvidia_allows(const char *name);
