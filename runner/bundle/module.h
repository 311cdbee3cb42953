/* A bundle's modulefile, share/modulefiles/NAME/CELL. It finds the bundle from its own path. */
#pragma once

#include "bundle/staging.h"
#include "outputs/dynamic_files.h"

/* `name` is the project's, fit to be a file's. `files` are the staged ones. */
int module_add(struct staging *staging, const struct dynamic_files *files, const char *name,
	       struct error *err);
