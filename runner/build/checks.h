/* Holding a cell's outputs against its recipe. */
#pragma once

#include "build/journal.h"

/* Fails, with EXIT_FAILED, if they cannot run where the recipe says. Lesser findings become notes.
 */
int checks_run(struct journal *journal, const json_t *manifest, struct error *err);
