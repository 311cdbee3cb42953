/*
 * A cure says where to change a key. Where a cell takes that key from a section with a glob, a
 * change in the plain section would do nothing. So cures are written with plain sections, and are
 * put right here before they are shown.
 */
#pragma once

#include "recipe/cell.h"

/* Records that the cell takes the setting's key from that setting's section. */
void sections_remember(struct cell *cell, const struct setting *setting);
/*
 * The text, with the cell's own section wherever it has "'key' in [section]", "'key = value' in
 * [section]", or an indented "[section]" above "key = value".
 */
char *sections_named(const char *text, const struct cell *cell);
void sections_name_in_error(struct error *err, const struct cell *cell);
