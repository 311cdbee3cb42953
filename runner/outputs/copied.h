/* Tells the outputs that are unchanged copies of source files from those that the build wrote. */
#pragma once

#include "inspect/span.h"
#include "step/attempt.h"

/* Set `attempt`, and zero the rest. The source is looked at only when it is first asked about. */
struct copied {
	const struct attempt *attempt;
	json_t *hashes;	 /* Of the source's files, as keys. */
	json_t *by_size; /* Size -> the paths in /build of fetched files, until they are hashed. */
};

bool copied_from_source(struct copied *copied, struct span contents);
void copied_clear(struct copied *copied);
