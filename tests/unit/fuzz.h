/*
 * Seeded random input for the parsers. CUDABOX_FUZZ_ROUNDS and CUDABOX_FUZZ_SEED lengthen and vary
 * a run; the sanitized build is the one that finds most.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/strbuf.h"

/* From 0 to below `limit`. */
size_t fuzz_below(size_t limit);
const char *fuzz_pick(const char *const *words);
size_t fuzz_rounds(void);

/* Returns whether the parser took it. `bytes` has a NUL after `length`, and nothing else. */
typedef bool fuzz_target(const char *bytes, size_t length);
/*
 * Feeds it changed copies of a sample, into which it also puts `words`. Fails the test unless the
 * sample itself is taken, and of its copies some are and some are not.
 */
void fuzz(fuzz_target *target, const char *sample, size_t length, const char *const *words);
