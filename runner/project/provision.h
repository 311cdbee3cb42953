/*
 * Getting all that a cell needs into the store: its layers, its origins, what its prefetch left.
 * Its uses are only claimed and looked for, since it takes run/uses.h to build one.
 */
#pragma once

#include "step/attempt.h"

bool provision_is_needed(const struct box *box, const struct store *store);
/* Adds what would have to come over the network. */
void provision_list_missing(const struct box *box, const struct store *store, struct pins *missing);
/*
 * Fails early, before any download, if this host or --offline would stop these boxes later, or if
 * they must not run: for pins that contradict the recipe, or as exposure.h says.
 */
int provision_check(const struct box *const *boxes, size_t count, const struct store *store,
		    struct error *err);

/* Gets the origins alone, or all that the box needs. store_begin() must have been called. */
int provision_origins(const struct box *box, const struct store *store, struct error *err);
int provision_box(const struct box *box, const struct store *store, struct error *err);

/* Opens the store, and a scratch folder for build trees. */
int provision_work(struct scratch *work, struct store *store, struct error *err);
