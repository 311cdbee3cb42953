/* How far a download is: a bar on a terminal, and elsewhere a plain line now and then. */
#pragma once

#include <stdint.h>

#include "store/turns.h"

struct progress {
	uint64_t total; /* Bytes; with 0 nothing is shown. */
	uint64_t done;
	double started, shown;
	struct turns *turns; /* They are kept for as long as bytes come. May be NULL. */
};

struct progress progress_start(uint64_t total);
void progress_update(struct progress *progress, uint64_t done);
