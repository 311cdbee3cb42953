/*
 * --isolation paths: with no namespaces nothing can be mounted, so layers are assembled for the
 * places where they lie in the store, and text that names the box's paths is rewritten.
 */
#pragma once

#include "box/box.h"

/*
 * Rewrites the layers' paths, and before them those of `places` (BOX PATH=REAL PATH), which may be
 * NULL. With namespaces the text stays as it is.
 */
char *paths_translate(const struct box *box, const struct strvec *places, const char *text);
/* Fails if this host, or the names of its folders, cannot serve. */
int paths_check(const struct box *box, struct error *err);
