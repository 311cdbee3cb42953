/*
 * A run that stops at a used recipe never gets to the cell, whose folder so keeps an earlier build.
 * A mark in that folder says so, until a run gets past the uses.
 */
#pragma once

#include "recipe/cell.h"

/* `out` is the output folder. `failure` is NULL, or has the status 0, if the uses are built. */
void outdated_update(const char *out, const struct cell *cell, const struct error *failure);
/* Prints a note if the cell's folder has the mark. */
void outdated_note(const char *folder);
