/*
 * A recipe: the keys of its file, each checked to be known and given once. What the values mean
 * is worked out for each cell, in cell.h.
 */
#pragma once

#include "util/error.h"
#include "util/json.h"

enum key {
	KEY_NAME,
	KEY_SOURCE,
	KEY_REV,
	KEY_SHA256,
	KEY_PATCHES,
	KEY_GIT,
	KEY_VERSION,
	KEY_LIBRARIES,
	KEY_ARCH,
	KEY_DISPATCH,
	KEY_FROM,
	KEY_COMPILER,
	KEY_LANGUAGES,
	KEY_GLIBC,
	KEY_CXX_RUNTIME,
	KEY_PYTHON,
	KEY_TOOLS,
	KEY_PACKAGES,
	KEY_PIP,
	KEY_PIP_INDEX,
	KEY_PREFETCH,
	KEY_CONFIGURE,
	KEY_BUILD,
	KEY_INSTALL,
	KEY_CACHE,
	KEY_NETWORK,
	KEY_BUILD_GPU,
	KEY_TEST,
	KEY_TEST_GPU,
	KEY_CLEAN,
	KEY_TEST_PIP,
	KEY_WHEEL, /* Stands for the section itself, which may be empty. */
	KEY_IMPORT,
	KEY_WHEEL_DIR,
	KEY_WHEEL_COMMAND,
	KEY_LOCAL_VERSION,
	KEY_BUNDLE,
	KEY_EXCLUDE,
	KEY_MAY_FAIL,
	KEY_FETCH_SOURCE,
	KEY_FETCH_REV,
	KEY_FETCH_SHA256,
	KEY_FETCH_PATH,
	KEY_FETCH_REPLACES,
	KEY_VARIABLE, /* Any name in [env]. */
	KEY_AXIS,     /* Any other name in [matrix]. */
};

struct setting {
	enum key key;
	char *name;
	char *item;  /* The NAME of [fetch NAME], else NULL. */
	char *value; /* Without comments. */
	char *glob;  /* The cells that its section is for; NULL for all. */
	int line;
};

struct recipe {
	char *path; /* As the user gave it. */
	char *dir;
	char *stem;    /* The file's name without ".ini". */
	int cuda_line; /* Of the first [cuda]; 0 if there is none. */
	struct setting *items;
	size_t count;
};

#define RECIPE_INIT \
	{           \
		0   \
	}

/* A folder stands for its recipe.ini. */
int recipe_load(struct recipe *recipe, const char *path, struct error *err);
int recipe_parse(struct recipe *recipe, const char *path, const char *text, size_t length,
		 struct error *err);
/* From what cell_to_json() wrote into the file at `path`. */
int recipe_from_json(struct recipe *recipe, const char *path, const json_t *json,
		     struct error *err);
void recipe_clear(struct recipe *recipe);

/* The section and name of a fixed key. */
const char *key_section(enum key key);
const char *key_name(enum key key);

bool setting_applies(const struct setting *setting, const char *cell_name);
/*
 * The setting that a cell gets: that of the last section whose glob fits, else the plain one, else
 * NULL. `name` is that of a variable, axis or [fetch], else NULL. With no cell_name, only the plain
 * one counts.
 */
const struct setting *recipe_find(const struct recipe *recipe, enum key key, const char *name,
				  const char *cell_name);
/* Puts file:line before the error's message. setting may be NULL. Returns -1. */
int recipe_blame(const struct recipe *recipe, const struct setting *setting, struct error *err);
