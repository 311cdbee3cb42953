/*
 * What differs between two manifests or two locks. A difference is an object with "section",
 * "name", "before" and "after"; one of the last two is null where a thing came or went.
 */
#pragma once

#include "util/json.h"

/* Appends the differences between two objects, member by member. */
void diff_members(json_t *differences, const char *section, const json_t *before,
		  const json_t *after);
/* Between two "pins" members. */
void diff_pins(json_t *differences, const json_t *before, const json_t *after);
/* The lists of source files may be NULL. */
void diff_manifests(json_t *differences, const json_t *before, const json_t *after,
		    const json_t *files_before, const json_t *files_after);
