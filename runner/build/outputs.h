/* What a build left in /out. Links are never followed. */
#pragma once

#include "util/json.h"

/*
 * path -> {"sha256", "size", "executable"} or {"link"}. A special file, or a link that leads out of
 * the folder, fails with EXIT_FAILED.
 */
json_t *outputs_describe(const char *dir, struct error *err);
/* Gives all of it the modes 644 or 755, which also removes setuid bits. */
int outputs_normalize(const char *dir, struct error *err);
