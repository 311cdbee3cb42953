/* What differs between two manifests or two locks. */
#pragma once

#include "util/json.h"

struct difference {
	const char *section; /* The heading under which it is shown. A constant string. */
	char *name;
	char *before; /* NULL if the thing is new. */
	char *after;  /* NULL if the thing is gone. */
	char *where; /* For an output that verify has compared: the part that differs. Else NULL. */
};

struct differences {
	struct difference *items;
	size_t count;
};

void differences_clear(struct differences *differences);
json_t *differences_to_json(const struct differences *differences);

/* Says of the differences from index `first` on that they are those of a used recipe. */
void differences_name_use(struct differences *differences, size_t first, const char *use);

/* Each of these appends to `differences`. */

/* Between two objects, member by member. */
void diff_members(struct differences *differences, const char *section, const json_t *before,
		  const json_t *after);
/* Between the "pins" of two locks or manifests. */
void diff_pins(struct differences *differences, const json_t *before, const json_t *after);
/* The lists of source files may be NULL. */
void diff_manifests(struct differences *differences, const json_t *before, const json_t *after,
		    const json_t *files_before, const json_t *files_after);
