/*
 * Whether a program that the build linked is among its outputs. One that is not was a probe, a
 * test or a generator. Programs are compared by their machine code, which installing, stripping
 * and a new search path leave as it is.
 */
#pragma once

#include "util/json.h"

/*
 * `copy` is the path of a copy of the program, and `name` is what it was called. `audit` is that of
 * the folder `out`. True in any doubt.
 */
bool shipped_may_be(const char *copy, const char *name, const char *out, const json_t *audit);
