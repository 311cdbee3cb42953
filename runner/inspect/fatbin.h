/*
 * Device code: fat binaries, cubins and PTX. Each function adds what it finds to the "device"
 * member of facts, as audit.h describes it. NVIDIA publishes no specification of these formats, so
 * the tests hold the findings against cuobjdump's.
 */
#pragma once

#include "util/file.h"
#include "util/json.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"

/* Any number of fat binaries, end to end, as a section holds them. */
int fatbin_read(struct bytes bytes, json_t *facts, struct error *err);
int fatbin_read_cubin(struct bytes bytes, json_t *facts, struct error *err);
int fatbin_read_ptx(struct bytes bytes, json_t *facts, struct error *err);
/* Adds the device code of other facts. */
void fatbin_merge(json_t *facts, const json_t *more);
/* "sm_80 1.2 MB, compute_80 300 kB", or "". */
char *fatbin_sizes_text(const json_t *facts);
