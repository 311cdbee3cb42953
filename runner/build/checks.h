/* Holding a cell's outputs against its recipe. */
#pragma once

#include "build/journal.h"

/* Audits the outputs in `out`, and adds the findings to the manifest. */
int checks_audit(const struct attempt *attempt, const char *out, json_t *manifest,
		 struct error *err);
/* Fails, with EXIT_FAILED, if they cannot run where the recipe says. Lesser findings become notes.
 */
int checks_run(struct journal *journal, const json_t *manifest, struct error *err);
