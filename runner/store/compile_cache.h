/* Keeps a project's compile cache, which box/inside/entries.c fills, within its size. */
#pragma once

#include <stdint.h>

#define COMPILE_CACHE_BYTES 5000000000

/*
 * If the files take more than `limit` bytes, removes those that were used longest ago. It looks at
 * most once an hour. A failure leaves the cache larger, and is not reported.
 */
void compile_cache_trim(const char *dir, uint64_t limit);
