/* The box's whole environment. Nothing in it comes from the host's. */
#pragma once

#include "box/box.h"

/*
 * `jobs` is the text of JOBS. The names that [env] refers to, but the box does not have, are added
 * to `unknown` unless that is NULL.
 */
void variables_of(const struct box *box, const char *jobs, struct strvec *env,
		  struct strvec *unknown);
/* Expands $NAME and ${NAME} from env; "$$" is a dollar sign, and $ORIGIN is left for the loader. */
char *variables_expand(const char *value, const struct strvec *env, struct strvec *unknown);
