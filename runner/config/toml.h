/*
 * TOML 1.0 and 1.1, read into JSON. `init` needs that before any box exists, on hosts that may
 * have no Python, and no library for it is as widespread as the others that cudabox links.
 */
#pragma once

#include "util/json.h"

/*
 * Tables keep the order of their keys. A number, date or time becomes a string, as it was written.
 * A NUL in a string becomes U+FFFD. Errors start with name:line.
 */
json_t *toml_parse(const char *name, const char *text, size_t length, struct error *err);
/* What lies at a path such as "tool.maturin", or NULL. */
json_t *toml_get(const json_t *table, const char *path);
