/* What has become different in the tree's copy of the source, for those who act on that. */
#pragma once

#include <stdbool.h>

#include "util/memory.h"

enum change_kind {
	CHANGE_TEXT,  /* A file has other contents. */
	CHANGE_ADDED, /* Also a file that has another kind, mode or target. */
	CHANGE_REMOVED,
};

struct change {
	char *path;
	enum change_kind kind;
	bool is_product;       /* As in the index. */
	bool undoes_configure; /* That step had altered the file. */
};

struct changes {
	struct change *items;
	size_t count;
};

struct change *changes_add(struct changes *changes, const char *path, enum change_kind kind);
void changes_clear(struct changes *changes);
/* Whether it is only of a file that an editor keeps beside the one that is being edited. */
bool change_is_editors(const struct change *change);
/* Whether it is an edit of a file that only compilers are likely to read. */
bool change_is_of_code(const struct change *change);
