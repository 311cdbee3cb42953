/* One of cibuildwheel's builds on its way to a cell, and what the parts of that work share. */
#pragma once

#include "config/platform.h"
#include "init/cibw_config.h"
#include "init/scan.h"

struct cibw_source {
	const char *top;	 /* Where it lies now. */
	const char *from_recipe; /* Such as "." or "..". NULL if the recipe fetches it. */
};

struct cibw_cell {
	struct cibw_source source;
	struct cibw_config *config;
	struct tree *tree;
	struct scan
		*scan; /* Gets the toolkit, libraries, packages and tools that all cells share. */
	const struct platform *platform;
	const char *identifier;
	struct strvec *settings; /* As in struct overlay_cell. */
};

/* The text with the box's paths for {project}, {package}, {wheel} and those of the container. */
char *cibw_with_box_paths(const struct cibw_cell *cell, const char *text);
/* Has the scan want the version of CUDA that a name in the text holds. False if none does. */
bool cibw_find_cuda(const struct cibw_cell *cell, const char *text);
/* Sets `arch` from a list as CMake or torch takes it. False if an item is no arch's number. */
bool cibw_set_archs(const struct cibw_cell *cell, const char *list, bool is_for_cmake);
/* The same for a list that the text gives to CMAKE_CUDA_ARCHITECTURES. */
void cibw_find_archs(const struct cibw_cell *cell, const char *text);
/* Whether the text fits a pattern of the profile's [commands]. */
bool cibw_fits(const char *pattern_name, const char *text);
