/*
 * One item of a cell's `pip`. An item is a line that needs no file to be understood, so a manifest
 * can record it, and a recipe that is read from the manifest gives the same item again:
 *
 *   numpy>=2                              a requirement
 *   six==1.17.0 --hash=sha256:HEX...      one whose file must have one of these hashes
 *   own[fast]==1.0 --wheel=dist/own.whl   one that only this file meets, relative to the recipe
 *   --if-needed numpy<3                   a constraint, which binds only what something else needs
 *   .[test]                               the project's own dependencies, with these extras
 */
#pragma once

#include "util/strvec.h"

#define PIP_ITEM_HASH " --hash=sha256:"
#define PIP_ITEM_WHEEL " --wheel="
#define PIP_ITEM_CONSTRAINT "--if-needed "

enum pip_item_kind { PIP_REQUIREMENT, PIP_CONSTRAINT, PIP_PROJECT };

struct pip_item {
	enum pip_item_kind kind;
	char *requirement; /* As pip takes it. */
	char *wheel;	   /* NULL if it names none. */
	struct strvec hashes;
};

struct pip_item pip_item_read(const char *text);
void pip_item_clear(struct pip_item *item);

/* Pushes the requirements of the items of that kind. */
void pip_items_select(struct strvec *requirements, const struct strvec *items,
		      enum pip_item_kind kind);
/* Pushes the extras of the project's own. Returns whether an item is the project. */
bool pip_items_list_extras(struct strvec *extras, const struct strvec *items);
/* For a lock's key: puts a short digest in place of each path and each list of hashes. */
void pip_items_shorten(struct strvec *items);
