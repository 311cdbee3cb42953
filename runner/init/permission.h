/*
 * What `run --fix` may do by itself. Fixes come from what a build printed, so this is decided from
 * their effect on the cell, not from where they came.
 */
#pragma once

#include "recipe/cell.h"
#include "recipe/fix.h"
#include "util/strvec.h"

/* The occasion of a fix. */
struct occasion {
	bool is_draft; /* This same command wrote the recipe, so its versions are nobody's wish yet.
			*/
	bool is_for_test;	  /* It is the test that failed. */
	const struct strvec *set; /* NAME=VALUE from --set; may be NULL. */
	/* One more judge of the cell before and after the fix. May be NULL. */
	const char *(*objection)(const struct cell *before, const struct cell *after,
				 const void *context);
	const void *context;
};

/*
 * Why the fix, which turns `before` into `after`, may only be proposed: "raises glibc" and the
 * like. NULL if it may be applied.
 */
const char *permission_objection(const struct fix *fix, const struct cell *before,
				 const struct cell *after, const struct occasion *occasion);
/* Pushes the URLs that the fix would have cudabox fetch. The user must agree to each. */
void permission_list_urls(const struct fix *fix, struct strvec *urls);
