/* Where a tool's message names a file: "a.c:3:5:", "a.cu(3):", 'File "a.py", line 3' and so on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum location_kind {
	LOCATION_LINE,	  /* With a line's number. */
	LOCATION_SECTION, /* The linker's "a.c:(.text+0x5)". */
	LOCATION_BEFORE,  /* "a.c: In function", before a message about that file. */
	LOCATION_AFTER,	  /* nvcc's 'in the compilation of "a.cu"', after such messages. */
};

struct location {
	enum location_kind kind;
	const char *line_start;
	/* A name may have spaces, so the path starts here, or at one of the later words. */
	const char *earliest;
	const char *end; /* Of the path. */
	long line;	 /* 0 if it names none. */
};

struct locations {
	struct location *items;
	size_t count;
};

/* The locations point into the text, which may hold NULs, and must have one after its end. */
void locations_find(struct locations *locations, const char *text, size_t length);
void locations_clear(struct locations *locations);
/* Whether a path may start there. `at` is between `earliest` and `end`. */
bool location_may_start(const struct location *location, const char *at);
/* The line's number that follows a path which ends at `end`; or 0. */
long location_line_at(const char *end);
