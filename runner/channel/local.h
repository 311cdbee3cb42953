/* Inputs that lie on this machine. Results belong to the caller. */
#pragma once

#include "recipe/cell.h"
#include "store/pin.h"

/* The path that an address names, as it is or as a file:// URL. NULL for any other URL. */
char *local_path(const char *address);
/* The path of an origin, perhaps with one of its channel's `path_endings`. NULL if nothing is
 * there. */
char *local_origin(const struct origin *origin);
/* The file that a `pip_index` on this machine has for a pinned wheel, or NULL. */
char *local_wheel(const struct cell *cell, const struct pin *pin);
/* The same, but only if a page of the index links to it. */
char *local_indexed_wheel(const struct cell *cell, const struct pin *pin);
/* Where the file of an item of `pip` is, as recipe/pip_item.h has it. It may not be there. */
char *local_named_path(const struct cell *cell, const char *written);
/* The file that the cell's `pip` names for a pinned wheel, if it is there; else NULL. */
char *local_named_wheel(const struct cell *cell, const struct pin *pin);
/* Whether `from` names a folder that holds a toolkit on this machine. */
bool local_has_toolkit(const struct cell *cell);
