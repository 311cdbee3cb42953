/* The files compiled into the binary: profiles, what runs in the box, the report's style. */
#pragma once

#include <stddef.h>

struct embedded {
	const char *path; /* From the top of the source tree. */
	const char *text;
};

/* Sorted by path; the last has no path. embed.sh writes it. */
extern const struct embedded embedded_files[];

/* Aborts if there is no such file. */
const char *embedded_text(const char *path);
