/* How far a step has come: as its build tool says, or else by the objects that it has compiled. */
#pragma once

#include <time.h>

#include "util/text.h"

struct headway {
	const char *tree; /* The build tree on the host, borrowed; or NULL. */
	struct timespec began;
	struct short_text said;	   /* The tool's last "[3/40]" or "[ 45%]"; or "". */
	struct short_text counted; /* "12 compiled", or "". */
	double count_due;	   /* When to count again, by clock_now(). */
};

struct headway headway_start(const char *tree);
/* For the step's output, in whole lines. */
void headway_read(struct headway *headway, const char *text, size_t length);
/* "" if nothing is known. Counting reads the tree, so ask only when the answer is to be shown. */
const char *headway_text(struct headway *headway);
