/*
 * Reading that decompresses xz on the way, with several threads where the stream has several
 * blocks. libarchive's own reader has one. Anything else passes through as it is.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef ssize_t xz_source(void *context, void *buffer, size_t size);

struct xz *xz_new(xz_source *source, void *context);
/* Points `bytes` at the next piece, and returns its length; 0 at the end, or -1 for damage. */
ssize_t xz_read(struct xz *xz, const void **bytes);
/* Its threads are gone after this. */
void xz_clear(struct xz **xz);

bool xz_is_start(const void *bytes, size_t length);
