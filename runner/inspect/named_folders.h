/*
 * The folders near a library that it names, in its RPATH or in any other string. It may find its
 * plug-ins or data there from its own path, so they must stay beside it wherever it is shown.
 */
#pragma once

#include "util/strvec.h"

struct named_folder {
	char *path; /* On this host. */
	char *way;  /* From the library's folder: "plugins", "../share". */
	/* What is named in it, as "l" is by "../share/l/a.txt". Empty if it is also named by
	 * itself. */
	struct strvec parts;
	/* A string leads there from the library, not from the root, and is no message. */
	bool is_relative;
};

/* A zeroed one is empty. */
struct named_folders {
	struct named_folder *items;
	size_t count;
};

/* `top` is the library's prefix, above which nothing is looked at. NULL stands for its parent. */
void named_folders_list(struct named_folders *folders, const char *library, const char *top);
void named_folders_clear(struct named_folders *folders);
/* Whether folders of that name are for builds, so that nothing that runs needs them. */
bool named_folders_is_for_builds(const char *name);
