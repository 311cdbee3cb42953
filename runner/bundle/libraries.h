/* Chooses the box's libraries that go into a bundle, and those that are left to the target. */
#pragma once

#include "bundle/staging.h"

/*
 * `audit` is that of the outputs. Fails, with EXIT_FAILED, if a library that they need is nowhere
 * to be found or may not be passed on, unless `exclude` names it.
 */
int libraries_add(struct staging *staging, const json_t *audit, struct error *err);
