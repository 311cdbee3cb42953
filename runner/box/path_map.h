/*
 * Which file of the host a person should open for a path that a program in a box has named.
 *
 * A *seen* path is spelt as those programs spell it: the box's path, or in paths mode the host's.
 * /build/src is a copy, so a file of the source maps to the user's own, in the *live* folder. All
 * else maps to where it lies: in the store, the build tree or the outputs. Scratch folders end with
 * the run, so what is in them maps to nothing, unless path_map_move() says where it will go.
 */
#pragma once

#include "box/box.h"

struct path_pairs {
	struct path_pair {
		char *from, *to;
	} * items;
	size_t count;
};

void path_pairs_clear(struct path_pairs *pairs);

/* A zeroed one maps nothing. */
struct path_map {
	struct path_pairs folders; /* From a seen folder to the host's, which has no link in it. */
	struct path_pairs moves;   /* From a folder of the host to where it will be, or to NULL. */
	struct strvec links;	   /* SEEN=TARGET, of the links that are in no folder. */
	char *live;		   /* The user's source folder, or NULL. */
	char *copy;		   /* The folder of the host that the box shows as /build/src. */
	const json_t *files;	   /* As in struct source; NULL if the list is not known. */
};

/* For the box that the plan describes. `live` and `files` may be NULL; `files` is borrowed. */
void path_map_read(struct path_map *map, const struct box *box, const struct sandbox_plan *plan,
		   const char *live, const json_t *files);
/* Says that a folder of the host will be found at `to`, or with NULL nowhere. A later call for it
 * wins. */
void path_map_move(struct path_map *map, const char *from, const char *to);
void path_map_clear(struct path_map *map);

/*
 * The absolute path to give a person, or NULL if there is none. Links are followed as the box
 * follows them. A file of the source that the build has changed maps to the changed copy.
 * It opens no file, so it cannot disturb a record of what a step reads.
 */
char *path_map_host(const struct path_map *map, const char *seen);
/* Where the box's own file or folder lies just now, or NULL. */
char *path_map_locate(const struct path_map *map, const char *seen);

/*
 * Pushes the map as prefixes, from seen to host, for tools that can only replace prefixes. The
 * first that fits is the best. The live folder comes before the tree around its copy, which has the
 * generated files. A pair cannot follow a link: /usr/include is made of links that hold only in the
 * box, so ask path_map_host() wherever the path is known.
 */
void path_map_list_pairs(const struct path_map *map, struct path_pairs *pairs);

/* The map as it will be after the run, with its moves made. */
json_t *path_map_to_json(const struct path_map *map);
/* Fills a zeroed map. `json` may be NULL. */
void path_map_from_json(struct path_map *map, const json_t *json);
