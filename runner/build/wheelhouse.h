/* --wheelhouse: the wheels of all cells in one folder. */
#pragma once

#include "record/result.h"

/* A name that two cells share, or that someone else's file has, is an error; then nothing is
 * copied. */
int wheelhouse_fill(const struct results *results, const char *dir, struct error *err);
/* Whether cudabox put that file into that folder, so that it is no part of any source. */
bool wheelhouse_holds(const char *dir, const char *name);
/* The same, but it reads the file to see that nobody has put another in its place. */
bool wheelhouse_holds_unchanged(const char *dir, const char *name);
