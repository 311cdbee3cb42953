/* Looking through a folder of [use] before it is pinned, for what would not work in the box. */
#pragma once

#include "channel/pinset.h"
#include "recipe/cell.h"

/*
 * Fails if the folder holds a compiler, a toolkit or a glibc, or a library that needs a newer glibc
 * than the cell's. Else it sets `needs`, `holds` and `newer_cxx`, and tells the user what the box
 * will lack.
 */
int survey_folder(const struct use *use, const struct cell *cell, struct pinset *set,
		  struct error *err);
