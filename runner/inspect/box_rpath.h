/*
 * An output's *box RPATH* lists the folders of the box that it was linked to search, and that were
 * then taken out of the file. Its facts keep them as box paths (see box/places.h), in their order.
 * Whatever runs the output must supply the libraries that those folders gave it.
 */
#pragma once

#include "box/box.h"

/* Pushes the RPATH that a binary has, and then its box RPATH as the box spells it. */
void box_rpath_list_whole(const struct box *box, const json_t *facts, struct strvec *dirs);

/*
 * Pushes, as the box spells them, the folders of a box RPATH that lie in a package or a used recipe
 * and are not their usual ones for libraries. A build names such a folder for the plug-ins in it.
 */
void box_rpath_list_plugin_folders(const struct box *box, const json_t *facts, struct strvec *dirs);

/* If the library at that real path is an output of a used recipe, gives its facts its box RPATH. */
void box_rpath_recall(const struct box *box, const char *path, json_t *facts);

/*
 * Lets the audited outputs, and those of the used recipes, find those libraries in the box of a
 * finished plan. It writes into `work`, the visit's own folder.
 */
int box_rpath_supply(const struct box *box, const json_t *audit, const char *work,
		     struct sandbox_plan *plan, struct error *err);
