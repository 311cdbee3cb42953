/* How far a download is: a bar on a terminal, and elsewhere a plain line now and then. */
#pragma once

#include <stdint.h>

struct progress {
	uint64_t total; /* Bytes; with 0 nothing is shown. */
	double started, shown;
};

struct progress progress_start(uint64_t total);
void progress_update(struct progress *progress, uint64_t done);
