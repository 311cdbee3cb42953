/* Puts the folders of plug-ins and data that bundled libraries name at their places beside those.
 */
#pragma once

#include "bundle/staging.h"

/*
 * Stages the libraries with those files. One is left out, with a note, if another file has its path
 * or if NVIDIA's licence bars it.
 */
int folders_add_with_libraries(struct staging *staging, const struct runtime *runtime,
			       struct error *err);
