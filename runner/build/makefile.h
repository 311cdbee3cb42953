/*
 * Which files of a source have a rule that makes them. It reads Makefiles' rules, patterns and
 * plain variables, and runs nothing. A target whose name it cannot work out is taken to be named
 * like its prerequisite, with another ending.
 */
#pragma once

#include "util/pathset.h"
#include "util/strvec.h"
#include "util/tree.h"

struct make_targets {
	struct pathset generated; /* Made from other files. */
	/* These two are only of the Makefiles in the top folder, and of those that they run. */
	struct pathset buildable;   /* They have commands, which download nothing. */
	struct pathset linked_dirs; /* The folders of those Makefiles that make links. */
};

void makefile_find_targets(struct make_targets *targets, struct tree *source,
			   const struct strvec *paths);
void make_targets_clear(struct make_targets *targets);
