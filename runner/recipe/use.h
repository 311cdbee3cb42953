/*
 * Uses: what each [use NAME] shows to a cell. That is the outputs of another recipe, or a folder of
 * the host. A cell also gets the uses of the recipes that it uses; used.h finds those.
 */
#pragma once

#include "util/digest.h"
#include "util/error.h"
#include "util/json.h"

#define USES_MAX 32

enum use_kind { USE_RECIPE, USE_FOLDER };

struct use {
	char *name;
	enum use_kind kind;
	char *recipe, *path; /* As written. Both are NULL if only a used recipe names the use. */
	/* The recipe as it is reached from the current folder; or the folder's absolute path. */
	char *location;
	char *shown; /* As the recipe that is being run would have to write it. */

	/* The rest is for USE_RECIPE. */
	const struct cell *cell; /* Borrowed. NULL if the use was read from a manifest. */
	bool is_hermetic;
	/* run/uses.h sets these. They are "" until the recipe is built. */
	struct sha256 key;     /* Of its build; see record/cell_keys.h. */
	struct sha256 outputs; /* The name of their tree in the store. */
	json_t *record; /* Its member of a manifest's "used". A used cell's uses have none. */
};

/* Sorted by name, once the cell is complete. keys.h frees them. */
struct uses {
	struct use *items;
	size_t count;
};

bool use_name_is_valid(const char *name);

/* The use with that name, or NULL. */
struct use *uses_find(const struct uses *uses, const char *name);
/* The same, but it is added if it is not there. */
struct use *uses_get(struct uses *uses, const char *name);
void uses_sort(struct uses *uses);

/* These take the values of a recipe's keys, and look at no file. `dir` is the recipe's folder. */
int use_set_recipe(struct use *use, const char *value, const char *dir, struct error *err);
int use_set_path(struct use *use, const char *value, const char *dir, struct error *err);

/* Fails unless a folder's path can stand in search paths, in a lock and in a manifest. */
int use_check_spelling(const char *path, struct error *err);

/* Whether a folder lies where the box's root layer is, which then needs a mount point for it. */
bool use_folder_is_in_root(const char *folder);
