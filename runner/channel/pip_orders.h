/*
 * What a run of pip is told of the store, of the files that the recipe names and of sdists, and
 * what it reports of them. runner/python/run_pip.py describes the members.
 */
#pragma once

#include "recipe/cell.h"
#include "store/pin.h"
#include "store/store.h"

/* It lasts for all the runs of pip that pin one set. */
struct pip_files {
	const struct strvec *items; /* See recipe/pip_item.h. NULL for none. */
	bool is_for_sdist; /* They are what an sdist needs to be built, and not the recipe's. */
	/* Hash -> metadata, of the sdists that have been built. NULL if pip may take no sdist. */
	json_t *sdists;
	json_t *paths; /* Hash -> path, of the sound files that pip has left or found in the store.
			*/
	/* The "name", "version", "file" and "sha256" of the sdist at which pip has stopped, or
	 * NULL. */
	json_t *unbuilt;
};

void pip_files_clear(struct pip_files *files);

/* Whether pip has said where the file with that hash is, and it is still there. */
bool pip_files_have(const struct pip_files *files, const struct store *store, const char *sha256);
/* Adds the pin of such a file, which is moved into the store unless it is there. */
int pip_files_pin(struct pip_files *files, const struct store *store, struct pin_fields fields,
		  struct pins *pins, struct error *err);

/*
 * Adds to the orders of a run whose folder is `dir`, and writes run_pip.py and its modules
 * there. `files` may be NULL.
 */
int pip_orders_add(json_t *orders, const char *dir, const struct store *store,
		   const struct cell *cell, const struct pip_files *files, struct error *err);
/* Takes what that run has reported into `files`, unless that is NULL. */
void pip_orders_read_back(const char *dir, struct pip_files *files);
/* Writes a script of runner/python/ into `dir`, for another to import. */
int pip_orders_write_module(const char *dir, const char *name, struct error *err);
