/* The words of a diagnosis: a rule's template, filled in for one cell. */
#pragma once

#include "inspect/diagnose.h"

/* `found` is {1}. NULL if a placeholder has no value here, so that the rule does not apply. */
char *advice_fill(const char *template, const char *found,
		  const struct circumstances *circumstances);
/* The recipe's line for a list such as "tools", with one more item; NULL if it has that already. */
char *advice_add(const char *list, const char *item, const struct circumstances *circumstances);
