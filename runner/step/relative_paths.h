/*
 * Which file a relative path in a step's output means. Nothing says in which folder a compiler ran,
 * so every file of the tree whose path ends that way is a candidate. The message must then fit just
 * one of them: by the line that it quotes, the command or symbol that it names, or the folder that
 * make or ninja has entered. In doubt, there is no answer.
 */
#pragma once

#include "box/path_map.h"
#include "inspect/locations.h"

struct relative_paths {
	const struct path_map *map;
	struct strvec roots; /* The seen folders to search. */
	char *start;	     /* The seen folder in which the step starts. */
	/* While this is set, only these files of the source are searched, in the live folder. */
	const struct strvec *listed;
	struct strvec entered; /* "make[1]=FOLDER", for each that has not been left. */
	json_t *index;	       /* A file's name -> the seen paths that end in it. Made on demand. */
	double index_due;      /* When to make it anew, by clock_now(). */
	json_t *texts;	       /* A seen path -> the file's text, for as long as the index lasts. */
	size_t texts_size;
};

/* The caller then adds the roots. */
void relative_paths_open(struct relative_paths *paths, const struct path_map *map,
			 const char *start);
void relative_paths_clear(struct relative_paths *paths);
/* Unsets `listed`. */
void relative_paths_search_all(struct relative_paths *paths);

/* Follows "Entering directory" and "Leaving directory" through the lines from `text` to `end`. */
void relative_paths_follow(struct relative_paths *paths, const char *text, const char *end);
/* The absolute seen path for the location, if its path starts at `start`; or NULL. */
char *relative_paths_find(struct relative_paths *paths, const struct location *location,
			  const char *start);
