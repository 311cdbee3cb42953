/*
 * Pinning an sdist, for a requirement that no wheel meets. pip stops at each sdist whose metadata
 * it has not been told. That sdist's build requirements are then pinned, its wheel is built in a
 * box, and pip starts again with the wheel's metadata.
 */
#pragma once

#include "channel/pip_orders.h"
#include "channel/resolver.h"

/* Pins the wheels for an sdist's build, as channel/pypi.c does those of a layer. */
typedef int sdists_pinner(const struct request *request, const struct strvec *items,
			  struct pinset *set, struct error *err);

/* Whether the cell's Python can run the scripts that build one. */
bool sdists_are_possible(const struct cell *cell);
/* Builds `files->unbuilt`, and adds to `files->sdists`. `built` gets its set, keyed by its hash. */
int sdists_learn(const struct request *request, sdists_pinner *pin_wheels, struct pip_files *files,
		 struct pinsets *built, struct error *err);
/* Moves the sets of the sdists that were chosen from `built` into the set. */
void sdists_adopt(struct pinset *set, struct pinsets *built);
