/* Settings for each Python and platform of a wheel, laid over a drafted recipe. */
#pragma once

#include "config/platform.h"
#include "util/strvec.h"

struct overlay_cell {
	char *python; /* As a recipe writes it: 3.12 or 3.13t. */
	const struct platform *platform;
	/*
	 * SECTION.KEY=VALUE. A value replaces the draft's, and one of SECTION.KEY+ follows it.
	 * An empty one removes a key.
	 */
	struct strvec settings;
};

struct overlay {
	struct overlay_cell *items;
	size_t count;
};

void overlay_add(struct overlay *overlay, const char *python, const struct platform *platform);
/* Sets `python` and `platform`, and excludes the pairs of those that are no cell. */
void overlay_set_axes(struct overlay *overlay);
/* The recipe. What most cells share is in the plain sections, and the rest in a cell's own. */
char *overlay_apply(const struct overlay *overlay, const char *draft);
/* The value for a key that is to run this script, whatever characters it has. */
char *overlay_script(const char *script);
void overlay_clear(struct overlay *overlay);
