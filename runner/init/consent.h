/* Asking the user, once for each, whether the URLs that a fix names may be fetched. */
#pragma once

#include "recipe/fix.h"
#include "util/strvec.h"

/* A zeroed one has asked about nothing. */
struct consent {
	struct strvec agreed, declined;
};

/* Without a terminal to ask on, a new URL counts as declined. */
bool consent_covers(struct consent *consent, const struct fix *fix);
void consent_clear(struct consent *consent);
