/* `cudabox shell` in the lasting tree of `cudabox build`. */
#pragma once

#include "cell/shell.h"

/*
 * As shell_enter(). If the cell has a tree in the output folder `out` that was made for this box,
 * the shell gets that as /build, with the live folder at /build/src. `out` may be NULL.
 */
int dev_shell_enter(const struct box *box, struct store *store, const char *out,
		    const struct shell_options *options, struct error *err);
