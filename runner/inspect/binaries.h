/* Finds the binaries in a file or a folder, also inside wheels, tarballs and static libraries. */
#pragma once

#include "inspect/format.h"

struct binary {
	const char *name;   /* A member of a bundle is BUNDLE/MEMBER. */
	const char *member; /* NULL unless it is a member of the static library `name`. */
	enum format format;
	const char *foreign_platform; /* What it is for, if its format is FORMAT_FOREIGN. */
	struct span span;
	const char *bundle; /* The innermost bundle that it lies in, or NULL. */
};

struct binary_visitor {
	const struct platform *platform; /* A binary for any other is foreign. NULL for all. */
	/*
	 * A static library is visited before its members. A failure with EXIT_FAILED says that the
	 * binary is damaged, and the walk goes on; any other ends it.
	 */
	int (*visit)(const struct binary *binary, void *context, struct error *err);
	/* For a binary that visit() has found damaged, and for a damaged archive. May be NULL. */
	void (*note_damage)(const char *name, const char *why, void *context);
	/* For an archive that may be sound, but cannot be read in full. May be NULL. */
	void (*note_unread)(const char *name, const char *why, void *context);
	void *context;
	const char *spool_dir; /* As span.h has it. */
	/* For each link. Both paths are named as binaries are. May be NULL. */
	void (*note_link)(const char *name, const char *target, void *context);
};

int binaries_walk_span(const char *name, struct span span, const struct binary_visitor *visitor,
		       struct error *err);
/* A file, or all in a folder, where links are not followed. */
int binaries_walk(const char *name, const char *path, const struct binary_visitor *visitor,
		  struct error *err);
