/* The box for work by hand. Setting it up changes no file of the live source folder. */
#pragma once

#include "box/box.h"

/* A work folder that is filled already, for a shell to use in place of one of its own. */
struct shell_tree {
	const char *work;
	/* The build trees in its copy of the source, to be shown at those paths in the live one. */
	struct strvec folders;
	struct strvec covering; /* Likewise, where the user has a build tree too. */
};

void shell_tree_clear(struct shell_tree *tree);

struct shell_options {
	const char *out; /* The output folder, if the user has named one; see dev/shell.h. */
	const struct shell_tree *tree; /* Or NULL. */
	const char *hidden; /* A folder that the live source is to seem to lack, or NULL. */
	const struct strvec *program; /* Empty for an interactive bash. */
	const struct strvec *binds;
	int jobs;
	bool gpu;
	bool starts_here; /* In the box's side of the current folder, not in /build/src. */
	bool failed;	  /* Enter the tree that the last failed build left, not the live source. */
};

/* Returns the program's exit status. */
int shell_enter(const struct box *box, struct store *store, const struct shell_options *options,
		struct error *err);
/* Whether an earlier shell has changed the cell's fetched sources, in a work folder of its own. */
bool shell_has_edited_copy(const struct box *box);
