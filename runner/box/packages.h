/* A layer of conda-forge packages at a prefix of its own. No link script is run. */
#pragma once

#include "box/merge.h"

int packages_assemble(struct assembly *assembly, struct error *err);
/* From "name = module:function", for the Python of that layer. */
int packages_write_entry_point(struct assembly *assembly, const char *line, enum layer python,
			       struct error *err);
/* Whether a conda-forge package is a part of NVIDIA's toolkit. */
bool package_is_cuda(const char *name);
/* A JSON file of a package's info folder; an empty object if it has no such file. */
json_t *package_read_info(const struct assembly *assembly, const struct pin *pin, const char *name,
			  struct error *err);
