/*
 * A recipe: the keys of its file, each checked to be known and given once. What the values mean
 * is worked out for each cell, in fill.h.
 */
#pragma once

#include "recipe/keys.h"
#include "recipe/setting.h"
#include "util/error.h"
#include "util/json.h"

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

/*
 * The setting that a cell gets for a key: from the last section whose glob fits the cell, else from
 * the plain section (the one without a glob), else NULL. `name` picks a variable, an axis or a
 * [fetch NAME] or [use NAME], and is NULL for other keys. With no cell_name, only the plain section
 * counts.
 */
const struct setting *recipe_find(const struct recipe *recipe, enum key key, const char *name,
				  const char *cell_name);
/* Puts file:line before the error's message. setting may be NULL. Returns -1. */
int recipe_blame(const struct recipe *recipe, const struct setting *setting, struct error *err);
