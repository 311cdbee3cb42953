/*
 * Changes where a linked ELF file looks for its libraries. Nothing that code refers to is
 * moved, and the same file and the same change always give the same bytes.
 */
#pragma once

#include "config/platform.h"
#include "util/tree.h"

struct relinking {
	const struct platform *platform; /* That the file is for. */
	const struct strvec *rpath;	 /* To replace the file's own, or NULL. It may be empty. */
	const struct strvec *shortened;	 /* Needs that are paths, and are to be plain names. */
	bool as_runpath;
	/* Leaves no dead string, and puts the new RPATH where the old one was if it fits. */
	bool erases;
};

/*
 * Replaces a file of the tree with a changed copy, so that its hard links stay as they are. A file
 * whose layout leaves no way to do it is an error with status EXIT_FAILED.
 */
int relink(struct tree *tree, const char *path, const struct relinking *change, struct error *err);
