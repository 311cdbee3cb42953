/* The lines of a requirements file of pip's, in UTF-8 or UTF-16, as pip joins and trims them. */
#pragma once

#include <stddef.h>

#include "util/error.h"

struct requirements_line {
	char *text; /* Not empty. It has no comment, and its URLs have no credentials. */
	int number; /* Of the first line, if it is continued. */
};

struct requirements_file {
	struct requirements_line *items;
	size_t count;
};

int requirements_file_read(struct requirements_file *file, const char *path, struct error *err);
void requirements_file_clear(struct requirements_file *file);
