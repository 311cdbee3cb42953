/*
 * Makes what a build left in /out work wherever the folder is moved, by changing the paths of the
 * box that it holds. box_paths.h names those that are left.
 *
 * The changes are part of the outputs' bytes. So a cell that was read from a manifest gets the
 * changes of that manifest's format: none for format 1, and for format 2 only the search paths by
 * which outputs find one another. Whatever changes the bytes that are written needs a new format.
 */
#pragma once

#include "step/step_runner.h"

/* `box_rpaths` is as in rpaths.h, and so is a failure. */
int relocate_outputs(struct step_runner *runner, const char *out, json_t *box_rpaths,
		     struct error *err);
