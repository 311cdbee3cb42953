/* The wheels of NVIDIA's, and torch, from which a wheel gets the libraries that it leaves out. */
#pragma once

#include "box/groups.h"

/* A wheel that a section of profiles/python.ini describes. */
struct provider {
	const struct ini_section *section;
	char *name;
	struct strvec folders; /* In site-packages. */
};

struct providers {
	struct provider *items;
	size_t count;
};

/* Adds the providers whose libraries the cell's wheel does not bundle. */
void providers_list(struct providers *providers, const struct cell *cell);
void providers_clear(struct providers *providers);
