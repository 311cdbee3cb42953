/* Carrying a project's settings for cibuildwheel over into its first recipe. */
#pragma once

#include "init/cibw_cell.h"
#include "init/overlay.h"
#include "init/scan.h"
#include "init/versions.h"

/* A zeroed one stands for a project that has no such settings. */
struct cibuildwheel {
	struct cibw_config config;
	struct overlay overlay;
};

/* Reads the project. The scan gets what must be known before the recipe is drafted. */
int cibuildwheel_read(struct cibuildwheel *cibw, struct scan *scan, struct cibw_source source,
		      struct error *err);
/* The draft, which has those versions, with the settings in it. */
char *cibuildwheel_apply(struct cibuildwheel *cibw, const struct scan *scan,
			 const struct versions *versions, const char *draft);
/* Lines on all that is not in the recipe, each after `prefix`. Call it last. */
char *cibuildwheel_notes(const struct cibuildwheel *cibw, const char *prefix);
void cibuildwheel_clear(struct cibuildwheel *cibw);
