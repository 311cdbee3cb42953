/*
 * For the commands that work in one cell of a matrix: without --only, they take the cell last used.
 * Its name is kept in the output folder, for each recipe apart.
 */
#pragma once

#include "cli/command.h"
#include "project/project.h"

/*
 * As project_load() with the invocation's options, but it selects exactly one cell. If that is the
 * one last used, it says so. If there is none to take, the error lists the cells.
 */
int last_cell_load(struct project *project, const struct invocation *invocation, struct error *err);
/*
 * If --only has selected one cell of several, makes it the cell last used. Where the output folder
 * cannot be written, nothing happens.
 */
void last_cell_remember(const struct project *project, const struct invocation *invocation);
