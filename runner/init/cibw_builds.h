/* Which builds cibuildwheel's settings select, and which of them a recipe can have. */
#pragma once

#include "init/cibw_config.h"

/* Pushes the Pythons within `range`, oldest first, and notes the builds that are left out. */
void cibw_select_pythons(struct strvec *pythons, struct cibw_config *config,
			 const struct strvec *range);
/* The identifier of a cell's build, from its Python: 3.13t gives cp313t-manylinux_x86_64. */
char *cibw_identifier(const char *python);
/* Whether a range allows a Python, be it free-threaded or not. */
bool cibw_range_allows(const struct strvec *range, const char *python);
