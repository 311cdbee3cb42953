/*
 * The wheels that are built from pinned sdists. The store keeps each among its caches, under a
 * digest of all that the build could depend on; project/sdist_build.h makes them.
 */
#pragma once

#include "channel/pinset.h"
#include "store/store.h"

/* What shapes such a wheel, of a struct box. box.c names layers by it, so this cannot take a box.
 */
struct built_in {
	const struct cell *cell;
	const struct cell_pins *pins;
	enum cxx_runtime cxx_runtime;
};

#define BUILT_IN(box) ((struct built_in){(box)->cell, &(box)->pins, (box)->cxx_runtime})

/* Adds to a layer's id what shapes the wheels of its sdists. For a set with none, that is nothing.
 */
void built_wheels_add_to_id(struct digest *id, struct built_in box, const struct pinset *set);
/* Claims the place of the wheel that `build`, an item of a set's `sdists`, gives in this box. */
char *built_wheels_path(struct built_in box, const struct store *store, const struct pin *sdist,
			const struct pinset *build);
