/*
 * Making each program and library among the outputs find the libraries that are among them too,
 * wherever the folder is moved. A file that finds them already, or needs none, is left as it is.
 */
#pragma once

#include "build/attempt.h"

/* Where that cannot be done, the error has status EXIT_FAILED and names the cure. */
int siblings_join(const struct attempt *attempt, const char *out, struct error *err);
