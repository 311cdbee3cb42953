/*
 * From a compile in the box to the options with which a clang on the host reads the same code.
 *
 * They name every folder that is searched, so that no header of the host is found but clang's own,
 * such as <stddef.h>. They hold for any clangd from 14 on; profiles/clangd.ini has the lists.
 */
#pragma once

#include "box/path_map.h"
#include "dev/commands.h"
#include "dev/dev.h"

/* What all commands of a cell share. */
struct clang_view {
	const struct box *box;
	struct path_map map;
	json_t *located;	/* What has been looked up in the map. */
	char *support;		/* The host's path of the support layer's files for clangd. */
	char *gcc_headers;	/* For those that clang lacks, such as <quadmath.h>. */
	struct strvec cxx_dirs; /* libstdc++'s */
};

/* `view` starts zeroed. */
int clang_view_open(struct clang_view *view, const struct dev *dev, struct error *err);
void clang_view_clear(struct clang_view *view);
/* The user's own file or folder for one of the tree's copy; NULL if there is none. */
char *clang_view_live(const struct clang_view *view, const char *host);

struct clang_flags {
	struct strvec words;	/* Neither the compiler, nor -x, nor the file. */
	struct strvec searched; /* The folders that the project has named, in order. */
	struct strvec forced;	/* The files that it has named with -include. */
};

/* Fills zeroed flags, to read a file of `language`, which need not be the command's own. */
void clang_flags_make(struct clang_flags *flags, const struct clang_view *view,
		      const struct compile_command *command, enum language language);
void clang_flags_clear(struct clang_flags *flags);
