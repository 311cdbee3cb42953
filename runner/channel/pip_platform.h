/* Which platform pip chooses wheels for. It is never taken from the host that pip runs on. */
#pragma once

#include "recipe/cell.h"
#include "store/pin.h"

/* Pushes a --platform for each tag that the cell can install. */
void pip_platform_add_options(struct strvec *argv, const struct cell *cell);
/*
 * For a cross cell, adds "cross" to the orders of runner/python/run_pip.py. `packages` has the
 * cell's Python. `pinned` has the names of the files to fetch, and is empty if pip is to choose.
 */
void pip_platform_add_orders(json_t *orders, const struct cell *cell, const struct pins *packages,
			     bool is_for_tests, const struct strvec *pinned);
