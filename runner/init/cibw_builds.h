/* Which builds cibuildwheel's settings select, and which of them a recipe can have. */
#pragma once

#include "init/cibw_config.h"
#include "init/overlay.h"

/* Adds cells for the Pythons within `range`, oldest first, and notes the builds left out. */
void cibw_select_cells(struct overlay *cells, struct cibw_config *config,
		       const struct strvec *range);
/* The identifier of a cell's build, such as cp313t-manylinux_x86_64. */
char *cibw_identifier(const char *python, const struct platform *platform);
/* Whether a range allows a Python, be it free-threaded or not. */
bool cibw_range_allows(const struct strvec *range, const char *python);
