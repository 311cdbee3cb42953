/* From pins to unpacked trees in the store: download, check, unpack, publish. */
#pragma once

#include "store/pin.h"
#include "store/store.h"

/* Adds to `missing` those of the pins that would have to be downloaded. */
void fetch_list_missing(const struct store *store, const struct pins *pins, struct pins *missing);
/* Fails with the whole list of them, for --offline. */
int fetch_refuse_missing(const struct pins *missing, struct error *err);

/* On success each pin has its folder in STORE_TREES. Unpacking overlaps downloading. */
int fetch_trees(const struct store *store, const struct pins *pins, struct error *err);

/* The address that libcurl uses for conda-forge, or NULL where the user's micromamba downloads. */
const char *fetch_conda_url(const struct store *store);
/* Adds the cure to a failure to get something from a source. Returns -1. */
int fetch_explain(const char *source, struct error *err);
