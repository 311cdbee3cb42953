/*
 * The packages that the profiles list, with their ${platform.KEY} filled in for a cell, and which
 * pin of a toolkit is which of the libraries of profiles/libraries.ini.
 */
#pragma once

#include "recipe/cell.h"
#include "store/pin.h"

/* Pushes the items of a value from a profile. NULL has none. */
void listed_items(struct strvec *items, const struct cell *cell, const char *value);
/* Whether one of the value's items, as a glob, fits the name. */
bool listed_matches(const struct cell *cell, const char *value, const char *name);
/* A library's key that names packages or paths, for the caller to free; NULL if it has none. */
char *library_packages(const struct cell *cell, const char *library, const char *key);
/* Whether the library is a product like cuDNN, with versions other than the toolkit's. */
bool library_has_versions(const struct cell *cell, const char *library);

/* The pin that has the library's own version, or NULL. */
const struct pin *library_find_pin(const struct pins *pins, const struct cell *cell,
				   const char *library);
/* Whether a toolkit's pins bring the library, and all that it needs. */
bool library_is_pinned(const struct pins *pins, const struct cell *cell, const char *library);
/* Whether a cross cell takes this component or package of the toolkit for its builder. */
bool listed_for_builder(const struct cell *cell, const char *name);
