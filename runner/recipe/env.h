/* The variables of [env] and --set, as lists of NAME=VALUE. */
#pragma once

#include "util/error.h"
#include "util/strvec.h"

/* The kernel passes no longer argument or variable to a program. */
#define ENV_VALUE_MAX 128000
#define ENV_TOTAL_MAX 1000000
#define ENV_COUNT_MAX 1000

/*
 * Puts in $NAME and ${NAME} from env; "$$" is a dollar sign, and $ORIGIN is left for the loader.
 * The names that env lacks are pushed to `unknown`, unless that is NULL. Expansion stops soon after
 * ENV_VALUE_MAX bytes.
 */
char *env_expand(const char *value, const struct strvec *env, struct strvec *unknown);
/* Expands the variables in order, and sets each in env. Fails where one passes a limit. */
int env_apply(struct strvec *env, const struct strvec *variables, struct strvec *unknown,
	      struct error *err);
/* Takes the variables of those names out of env. */
void env_unset(struct strvec *env, const struct strvec *names);
/* Pushes the names that `unset` in [build] lists. Refuses those that the box cannot do without. */
int env_parse_unset(struct strvec *names, const char *value, struct error *err);
