/*
 * [bundle]: NAME-CELL.tar.zst, with the outputs and all that they take from the box in order to
 * run. Its bytes do not depend on the host, the job count, the user or [test].
 */
#pragma once

#include "step/step_runner.h"

/*
 * Makes it from the outputs in the attempt's folder, checks it, leaves it beside them, and adds it
 * to `manifest`. If the outputs cannot be bundled, the error has the status EXIT_FAILED.
 */
int bundle_make(struct step_runner *runner, json_t *manifest, struct error *err);
/* Removes a bundle that an earlier start has left in the attempt's folder. */
int bundle_remove(const struct attempt *attempt, struct error *err);
/* Unpacks the manifest's bundle within the attempt's work folder, and returns its top folder. */
char *bundle_unpack(const struct attempt *attempt, const json_t *manifest, struct error *err);
