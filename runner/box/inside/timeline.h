/*
 * Leaves word of when each compile and link of a build ran. The file is `timeline` in the folder of
 * compiles.h. A record is six words, each with a NUL after it:
 *
 *   start, end   seconds since 1970, with a fraction
 *   outcome      "compiled", "linked", "cached" or "failed"
 *   threads      how many it was given
 *   source       its absolute path; "" for a link; "probe" for a build system's trial, and for
 *                a command that only preprocesses
 *   output       as the command names it; if it names none, the source as it names that
 */
#pragma once

#include "shim.h"

double timeline_now(void);
/* For a command that has just ended with the wait() status. */
void timeline_add_run(const struct command *command, double start, int status);
void timeline_add_cached(const struct command *command, double start);
