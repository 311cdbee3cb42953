/*
 * A digest of all in a folder of outputs that decides how they start: the names of the files, and
 * the libraries, search paths and symbol versions that each binary names. Most edits leave it as
 * it was, and it costs far less than an audit.
 */
#pragma once

#include "util/digest.h"
#include "util/json.h"

/*
 * `known` is what an earlier call has put into `learned`, or NULL. A binary is read only if it has
 * been replaced since.
 */
int linkage_add(struct digest *digest, const char *out, const json_t *known, json_t *learned,
		struct error *err);
