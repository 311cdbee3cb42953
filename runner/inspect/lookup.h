/*
 * Finds the libraries of a box from outside it, in its layers and its uses. It gives no other file
 * of the host. box/uses.h tells which use a file lies in.
 */
#pragma once

#include "box/box.h"

struct lookup {
	const struct box *box;
	/* Name -> path, for the libraries in unusual folders. It is filled when first needed. */
	json_t *elsewhere;
};

void lookup_clear(struct lookup *lookup);

/* The path on this host of a shared library that a binary needs, or NULL. */
char *lookup_shared(struct lookup *lookup, const char *name);
/*
 * The same in one folder of an RPATH. `origin` is the folder on this host of the library whose
 * RPATH it is, or NULL if that library is not the box's.
 */
char *lookup_in_rpath(const struct box *box, const char *dir, const char *origin, const char *name);
/* Pushes the names of the shared libraries in a folder, which is given as the box spells it. */
void lookup_list_folder(const struct box *box, const char *dir, struct strvec *names);
/* Pushes the paths of the static libraries of the toolkit and the packages that a glob fits. */
void lookup_static(const struct box *box, const struct strvec *globs, struct strvec *paths);
