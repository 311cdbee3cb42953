/*
 * dev.json, in a cell's folder under dev/: what the outputs beside it were built with. It has the
 * members of manifest_start(), so project/recorded.h can read it. It is no manifest, since it names
 * no source and no outputs, and nothing can be built again from it. Besides, it has:
 *
 *   "box_rpaths"   as in outputs/rpaths.h
 *   "wheel_file"   as in a manifest
 *   "error"        only if a later build has failed, and so has left the outputs as they were
 */
#pragma once

#include "dev/dev.h"

#define DEV_RECORD_FILE "dev.json"

/* For outputs that have just been published. It also leaves what `exec --dev` reads. */
json_t *dev_record_write(const struct dev *dev, struct error *err);
void dev_record_failure(const struct dev *dev, const struct error *failure);

/*
 * Adds "outputs", "audit" and "loads" as a manifest has them, which takes reading every output. Of
 * the attempt it needs the box, `folder`, and a `work` in which to spool.
 */
int dev_record_audit(json_t *record, const struct attempt *attempt, struct error *err);
