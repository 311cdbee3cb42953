/*
 * The device link of -rdc objects need not be in the file that holds them: CMake projects such as
 * Celeritas put it into a second shared library, and the loader joins the two.
 */
#pragma once

#include "util/json.h"

/* Strikes from "unlinked" in an audit what the files of `definers`, which may be NULL, define. */
void devlink_resolve(json_t *audit, const json_t *definers);
