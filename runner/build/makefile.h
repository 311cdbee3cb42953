/*
 * Which files of a source have a rule that makes them. It reads Makefiles' plain rules, patterns
 * and variables, and CMake's custom commands, and runs nothing; a target that a function or a shell
 * command names is not seen.
 */
#pragma once

#include "util/pathset.h"
#include "util/strvec.h"
#include "util/tree.h"

struct make_targets {
	struct pathset all;
	struct pathset
		of_top; /* Those that the Makefile in the top folder makes from other files. */
};

void makefile_find_targets(struct make_targets *targets, struct tree *source,
			   const struct strvec *paths);
void make_targets_clear(struct make_targets *targets);
