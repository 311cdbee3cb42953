/* Which cell's folder `exec` and `env` are about. */
#pragma once

#include "cli/command.h"
#include "recipe/matrix.h"

/*
 * The folder that the operand, --only, --out and --dev lead to; see last_cell.h. It fails unless
 * that holds a finished build, and says on stderr if its test or a later build failed, or its
 * recipe has changed since.
 */
char *built_cell_folder(const struct invocation *invocation, struct error *err);
/* " RECIPE --only CELL --out DIR", or as little of that as leads a command to the cell. */
char *built_cell_options(const struct invocation *invocation, const struct matrix *matrix,
			 const struct cell *cell);
