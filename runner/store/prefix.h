/* conda packages are built under a long placeholder path, to be replaced where they are put. */
#pragma once

#include <stdbool.h>

#include "util/error.h"
#include "util/json.h"
#include "util/strbuf.h"

/*
 * The files of an unpacked package that hold a placeholder, as an object:
 * path -> {"prefix_placeholder": ..., "file_mode": "text" or "binary"}.
 */
json_t *prefix_read_table(const char *package_dir, struct error *err);

/* In a binary file each string keeps its length, padded with NULs at its end. */
int prefix_replace(struct strbuf *contents, const char *placeholder, const char *prefix,
		   bool binary, struct error *err);
