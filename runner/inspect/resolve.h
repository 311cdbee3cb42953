/*
 * Which of the audited files find one another. It follows the loader's rules, on the paths that the
 * files have once each archive is unpacked into a folder of its own.
 */
#pragma once

#include "config/platform.h"
#include "util/json.h"

/*
 * Records each file's misses, and the symbol version, member or part that it lacks (see facts.h).
 * Then it drops what was kept only for this. `links` is as audit_path() has filled it.
 */
void resolve_files_on(const struct platform *platform, json_t *audit, const json_t *links);
