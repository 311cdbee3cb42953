/* For `verify`: rebuilding the recipes that a recorded cell has used, from its manifest alone. */
#pragma once

#include "project/recorded.h"
#include "record/diff.h"

struct verify_uses_options {
	const char *manifest; /* Its path. */
	const char *base;     /* The folder that the paths of the used sources start from. */
	int jobs;
	bool verbose;
};

enum uses_outcome { USES_IDENTICAL, USES_SOURCE_DIFFERS, USES_OUTPUTS_DIFFER };

/*
 * Checks the cell's folders against their pins. Then it rebuilds each used recipe, until one
 * differs; `source` gets the folder of that one. If none does, the store has all that the cell
 * uses. A build that fails is an error with EXIT_FAILED.
 */
int verify_uses(struct recorded *recorded, struct store *store,
		const struct verify_uses_options *options, struct differences *differences,
		enum uses_outcome *outcome, char **source, struct error *err);
