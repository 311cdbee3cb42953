/* Writing a project's first recipe, for `init` and for `run --fix`. */
#pragma once

#include "store/store.h"

struct created {
	char *path;
	char *text;
	const char *title; /* Of its build system. */
	bool has_prefetch;
};

/* Writes DIR/recipe.ini, and shows it. It never overwrites a recipe. */
int create_recipe(struct created *created, const char *dir, struct store *store, struct error *err);
/* The same for the archive or git repository at an address. The recipe is ./recipe.ini. */
int create_recipe_for_address(struct created *created, const char *address, struct store *store,
			      struct error *err);
void created_clear(struct created *created);
