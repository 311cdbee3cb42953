/* Options for a compiler or linker that name a path, as .pc and .la files list them. */
#pragma once

#include "util/strvec.h"

enum flag_kind {
	FLAG_OTHER,
	FLAG_HEADERS,	/* -I, -isystem */
	FLAG_LIBRARIES, /* -L, -Wl,-rpath-link */
	FLAG_RPATH,	/* -Wl,-rpath, -R */
	FLAG_FILE,	/* A path and no option. */
};

struct flag {
	enum flag_kind kind;
	char *text; /* As it was spelt, which may take two words. */
	char *path; /* Without quotes. NULL for FLAG_OTHER. */
};

/* A zeroed one is empty. */
struct flags {
	struct flag *items;
	size_t count;
};

void flags_parse(struct flags *flags, const char *text);
void flags_clear(struct flags *flags);
