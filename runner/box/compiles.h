/*
 * Which processor each compile of a build asked for. The shim leaves word of that in a folder that
 * only the build's steps have; inside/compiles.c writes what this module reads.
 */
#pragma once

#include "box/box.h"

/* A compile that passed, and had an option about the processor or the recipe's `cpu`. */
struct compile {
	char *compiler; /* "gcc" or "clang" */
	char *options;	/* Those about the processor, with spaces between. */
	char *source;	/* As the box would see it if it had fixed paths; or "". */
	/* If it also linked a program: that program's name, and the path of a copy. Else NULL. */
	char *program, *copy;
};

struct compiles {
	struct compile *items;
	size_t count;
	bool asked_for_native; /* Some command did, if only a probe. */
};

/* Gives a step that builds in `work` the folder. */
int compiles_watch(const char *work, struct sandbox_plan *plan, struct error *err);
/* Fills a zeroed list, in no order that means anything. */
int compiles_read(struct compiles *compiles, const char *work, struct error *err);
/*
 * Appends at most `limit` bytes of a file that the shim has added to, and removes that file. It
 * takes nothing from what is not a regular file.
 */
void compiles_take(const char *work, const char *name, size_t limit, struct strbuf *text);
/* Removes the folder, and so the copies. */
int compiles_forget(const char *work, struct error *err);
void compiles_clear(struct compiles *compiles);
