/*
 * From pins to unpacked trees in the store: download, check, unpack, publish. Runs that want the
 * same pins at once share them out; see store/turns.h.
 */
#pragma once

#include "channel/channel.h"
#include "store/store.h"

bool fetch_has_tree(const struct store *store, const struct pin *pin);
/* Whether the store has an archive with that hash, and it is not damaged. This reads all of it. */
bool fetch_has_archive(const struct store *store, const char *sha256);
/* Whether the store has neither the pin's tree nor a sound archive to make it from. */
bool fetch_is_missing(const struct store *store, const struct pin *pin);
/* Adds to `missing` the pins that would have to be downloaded. It checks no file's hash. */
void fetch_list_missing(const struct store *store, const struct pins *pins, struct pins *missing);
/* Whether --offline forbids downloads. It allows those from a mirror that is a folder. */
bool fetch_is_barred(const struct store *store);
/* For --offline: prints each missing pin, and fails. */
int fetch_refuse_missing(const struct pins *missing, struct error *err);

/*
 * On success each pin has its folder in STORE_TREES. Unpacking overlaps downloading. Without a
 * mirror, only the pins of channels with a `base_url` are downloaded; the rest must be in the
 * store.
 */
int fetch_trees(const struct store *store, const struct pins *pins, struct error *err);
/* The same, but the first `urgent` pins are got first, and are published without the others. */
int fetch_trees_in_order(const struct store *store, const struct pins *pins, size_t urgent,
			 struct error *err);

/* Likewise, but each has only its archive in STORE_ARCHIVES; a snapshot, its tree. */
int fetch_archives(const struct store *store, const struct pins *pins, struct error *err);
