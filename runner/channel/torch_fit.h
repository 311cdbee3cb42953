/*
 * The torch of a wheel's import check and test. It is the build's if the build has one. If not, pip
 * would take the newest, with gigabytes of libraries for whichever CUDA that is built with.
 */
#pragma once

#include "channel/pinset.h"
#include "recipe/cell.h"

/*
 * A constraint for the releases of torch that have the major version of the cell's CUDA, or NULL if
 * none is called for. `built_with` is the build's set of wheels, or NULL.
 */
char *torch_fit_constraint(const struct cell *cell, const struct pinset *built_with);
/* Why the test's set of wheels no longer goes with the build's, or NULL. */
char *torch_fit_objection(const struct pinset *built_with, const struct pinset *tested_with);
