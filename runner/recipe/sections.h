/*
 * A cure says where to change a key. Where a cell takes that key from a section with a glob, a
 * change in the plain section would do nothing. So cures are written with plain sections, and are
 * put right here before they are shown.
 */
#pragma once

#include "recipe/cell.h"

/* Records that the cell takes the setting's key from that setting's section. */
void sections_remember(struct cell *cell, const struct setting *setting);
/* Of the section that the cell takes the key from; "" for the plain one. */
const char *sections_glob(const struct cell *cell, enum key key);
/* The cell's libraries, tools, packages or pip as the recipe has them; "" if it has none. */
const char *sections_written(const struct cell *cell, enum key key);
/*
 * The text, with the cell's own section wherever it has "'key' in [section]", "'key = value' in
 * [section]", or an indented "[section]" above "key = value". A new version or compiler that
 * would replace those of other cells gets a section of its own.
 */
char *sections_named(const char *text, const struct cell *cell);
void sections_name_in_error(struct error *err, const struct cell *cell);
