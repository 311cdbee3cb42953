/*
 * Makes each program and library among the outputs find the libraries that are among them too,
 * wherever the folder is moved, and takes the box's folders out of its search path. A file that
 * needs neither is left as it is. Among several libraries of one name, the project's own RPATH, or
 * the path that it linked to, decides.
 */
#pragma once

#include "box/places.h"
#include "outputs/dynamic_files.h"

/*
 * With NULL for `places`, the box's folders stay. Otherwise `box_rpaths` gets path -> folders, for
 * each file that now has a box RPATH (see inspect/box_rpath.h). Where a file cannot be made to find
 * its libraries, the error has status EXIT_FAILED and names the cure.
 */
int rpaths_fix(struct dynamic_files *outputs, const struct places *places, json_t *box_rpaths,
	       struct error *err);
