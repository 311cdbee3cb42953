/*
 * Folders that are pinned by a digest of all that they hold, since no archive of them exists: an
 * installed toolkit, a git commit, what a prefetch step left.
 */
#pragma once

#include "store/pin.h"
#include "store/store.h"

/* git may pack the same objects in other bytes, and checks them by their own ids. It does not
 * count. */
#define SNAPSHOT_PACK "objects.pack"

/* Of names, contents, links and executable bits. A special file is an error. */
int snapshot_digest(const char *dir, struct sha256 *sha256, uint64_t *size, struct error *err);
/* Fails if it has a pack, and that does not match its own checksum. */
int snapshot_check_pack(const char *dir, struct error *err);
/* Moves a staged folder into STORE_TREES, and adds its pin: `fields` lacks the hash and size. */
int snapshot_publish(const struct store *store, const char *staged, struct pin_fields fields,
		     struct pins *pins, struct error *err);
