/*
 * The file in a cell's folder that says what its outputs need in order to run. After `run` that is
 * the manifest. `build` leaves RUNTIME_RECORD_FILE, which has the members of manifest_start(), a
 * manifest's "outputs", "audit" and "loads", and:
 *
 *   "live"      the user's source folder, from the cell's folder; absent if the source is fetched
 *   "altered"   the files of the source that a patch or a step has changed in the tree's copy
 *
 * It is kept through edits that change nothing in how the outputs load, so its hashes may be old.
 */
#pragma once

#include "util/json.h"

#define RUNTIME_RECORD_FILE ".runtime.json"
#define RUNTIME_RECORD_KIND "runtime"
#define RUNTIME_RECORD_TREE "tree" /* Beside that file: the lasting tree of dev/folder.h. */

/* Whether the folder is one of `build`, and has its record. */
bool runtime_record_is_dev(const char *folder);
char *runtime_record_path(const char *folder);
json_t *runtime_record_read(const char *folder, struct error *err);
