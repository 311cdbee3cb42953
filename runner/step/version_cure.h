/* The cure for a project that asks git for its version, where the source has no repository. */
#pragma once

#include "recipe/cell.h"

/*
 * Adds advice and a fix to the error. Returns false if the text around the error
 * is of another failure, or if `git = yes` can cure it: profiles/failures/ says that.
 */
bool version_cure_offer(const char *context, const struct cell *cell, struct error *err);
/* Whether the source has a repository, which `git = yes` could show to the build. */
bool version_cure_has_repository(const struct cell *cell);
