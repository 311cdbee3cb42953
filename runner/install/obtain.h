/* Getting the files of what is wanted, and scanning them. Nothing of the project is run. */
#pragma once

#include "init/scan.h"
#include "install/kept.h"
#include "install/wanted.h"

/* A zeroed one is ready for obtain(). */
struct obtained {
	char *address, *rev, *sha256; /* The values of [project]. The last two may be NULL. */
	struct scan scan;
};

/* A name stays at the sdist that is kept for as long as that fits, unless it `upgrades`. */
int obtain(struct obtained *obtained, const struct wanted *wanted, struct kept *kept,
	   const struct target *target, bool upgrades, struct error *err);
void obtained_clear(struct obtained *obtained);
