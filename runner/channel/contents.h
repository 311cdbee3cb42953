/* Which libraries an installed toolkit has. No channel adds any to it. */
#pragma once

#include "recipe/cell.h"

/*
 * Whether `dir` has none of the files that [add libraries] of profiles/failures/ lists for it.
 */
bool contents_lack(const char *dir, const char *library);
/* Prints a note for each library that the recipe names and its installed toolkit lacks. */
void contents_note_lacking(const struct cell *cell);
/* Whether one of the headers at the top of the toolkit's include/ has that name as a word. */
bool contents_declare(const char *dir, const char *name);
