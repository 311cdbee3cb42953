/*
 * Which of the audited files find one another. It follows the loader's rules, on the paths that the
 * files have once each archive is unpacked into a folder of its own.
 */
#pragma once

#include "util/json.h"

/*
 * Turns each file's "linking" into "misses" and the "lacks_" members of audit.h.
 * `links` is as audit_path() has filled it.
 */
void resolve_files(json_t *audit, const json_t *links);
