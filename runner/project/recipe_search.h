/*
 * Finding recipe.ini from a subfolder, as git finds its repository. Only the nearest one counts,
 * and the search stays on one file system.
 */
#pragma once

#define RECIPE_FILE "recipe.ini"

struct recipe_search {
	char *path; /* From the current folder, such as "../recipe.ini"; NULL if there is none. */
	/* Why it may be used only if the user names it, to follow "since"; else NULL. */
	const char *objection;
};

/* Looks in the folders above `dir`, and not in `dir` itself. */
struct recipe_search recipe_search_above(const char *dir);
void recipe_search_clear(struct recipe_search *search);

/* What a command needs in order to find that recipe from here: "", or " PATH" quoted. */
char *recipe_search_operand(const char *recipe);
