/* Where a box's uses (see recipe/use.h) are: on this host, and as the box sees them. */
#pragma once

#include "box/assembly.h"
#include "box/box.h"
#include "sandbox/plan.h"

/* The outputs of [use NAME] recipe are at BOX_USES/NAME. */
#define BOX_USES BOX_LAYERS "/use"

struct box_use {
	const char *name; /* Borrowed from the cell. */
	enum use_kind kind;
	char *dir;		   /* On this host, with no link in it. */
	char *mount_point;	   /* The path that scripts know it by, in either isolation. */
	char *prefix;		   /* The path by which programs in the box find it. */
	const struct pinset *pins; /* Of a folder; else NULL. */
	const json_t *audit; /* Of a recipe's outputs, if the cell has its record; else NULL. */
};

/* In the order in which they are searched. A zeroed one is empty. */
struct box_uses {
	struct box_use *items;
	size_t count;
};

/* The uses that the box shows. A recipe that is not built yet is not among them. */
void box_list_uses(const struct box *box, struct box_uses *uses);
void box_uses_clear(struct box_uses *uses);

/* The use that a path of this host lies in, or NULL. The path must have no link in it. */
const struct box_use *box_uses_holding(const struct box_uses *uses, const char *host_path);
/* The same for a path as the box has it, such as an entry of an RPATH. `below` may be NULL. */
const struct box_use *box_uses_at(const struct box_uses *uses, const char *box_path,
				  const char **below);

/* The folders of a use that hold its shared libraries, the one that wins first; then NULL. */
extern const char *const box_use_library_dirs[];
/* The real path of the first library of that name in those folders, or NULL. */
char *box_uses_find_library(const struct box_uses *uses, const char *name);

/* Fails if the folder is missing, or would cover a part of the box or show it too much. */
int box_use_check_folder(const struct use *use, const struct platform *platform,
			 const struct settings *settings, struct error *err);
/* Checks a folder so; or that the store has a recipe's build. */
int box_use_check(const struct box *box, const struct use *use, struct error *err);
/* The same for all that the box shows. */
int box_uses_check(const struct box *box, struct error *err);

/* Adds the mounts. They come after those of the work folders, since a folder may lie in /tmp. */
int box_uses_plan(const struct box *box, struct sandbox_plan *plan, struct error *err);
/* Gives the root layer the mount points of the folders that lie in it. */
int box_uses_add_mount_points(struct assembly *root, struct error *err);
