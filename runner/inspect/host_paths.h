/* Putting paths that open on the host in place of a box's absolute paths, in any text. */
#pragma once

#include "box/path_map.h"
#include "util/styled.h"

/* A map, with its recent answers: a build names the same few paths over and over. */
struct host_paths {
	const struct path_map *map;
	json_t *answers, *odd_names;
	double asked_since; /* By clock_now(). */
};

/* Forgets the answers. Call it at the end, and when the map has changed. */
void host_paths_clear(struct host_paths *paths);

/* As path_map_host(), for the text from `start` to `end`. The result lasts until the next call. */
const char *host_paths_of(struct host_paths *paths, const char *start, const char *end);
/*
 * Rewrites the absolute paths that are places of messages, but not in the lines that quote a
 * recipe's script. Those in the live folder become relative to the folder `reader`, unless that is
 * NULL.
 */
void host_paths_rewrite(struct host_paths *paths, struct styled *text, const char *reader);

/*
 * Makes the paths in the folder `live` relative to the folder `reader`, where that is shorter.
 * Indented lines stay as they are, since a cure's lines for the recipe are such. In a first line
 * that quotes a test, only the places of messages change. `live` may be NULL.
 */
char *host_paths_shorten(const char *text, const char *live, const char *reader);
