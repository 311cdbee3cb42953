/* Getting a box's layers into the store. */
#pragma once

#include "box/box.h"

bool prepare_is_needed(const struct box *box, const struct store *store);
/* Adds the archives that prepare_box() would download. */
void prepare_list_missing(const struct box *box, const struct store *store, struct pins *missing);
/* Fetches and assembles what is not there yet. store_begin() must have been called. */
int prepare_box(const struct box *box, const struct store *store, struct error *err);
/* Assembles one layer in a new folder. What it is made from must be in the store. */
int prepare_layer(const struct box *box, const struct store *store, enum layer layer,
		  const char *dir, struct error *err);
