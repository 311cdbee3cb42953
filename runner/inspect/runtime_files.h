/* The files that must move with a library of the box: those of its named folders. */
#pragma once

#include "box/uses.h"

struct runtime_file {
	char *way; /* From the folder of the listed libraries: plugins/libp.so, ../share/l/a.txt. */
	char *path;   /* On this host, with no link in it. */
	char *target; /* For a link to a folder, its relative target; else NULL. */
	enum layer layer;
	bool is_link;
	bool is_binary; /* A program or a library. */
};

/* A zeroed one is empty. */
struct runtime_files {
	struct runtime_file *items;
	size_t count;
};

/* A library, and where it will lie. */
struct runtime_owner {
	const char *path;
	const char *way; /* To its folder, as a file's. */
	enum layer layer;
	const struct box_use *use; /* If it lies in one; else NULL. */
};

/*
 * Appends the files, without `is_binary`. A used recipe's library gets each folder that it names.
 * One of `packages` or of a used folder shares its prefix with much else, and gets only those that
 * it surely finds from its own path. No other gets any.
 */
int runtime_files_add(struct runtime_files *files, const struct runtime_owner *owner,
		      const struct box *box, struct error *err);
void runtime_files_clear(struct runtime_files *files);
