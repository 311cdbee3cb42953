/*
 * A project's source: which files, what they hash to, and copies of them. Links are copied as
 * links. Never part of it are .git, cudabox's outputs and locks, the store and the work folder.
 */
#pragma once

#include "recipe/cell.h"
#include "recipe/settings.h"
#include "store/git.h"
#include "util/json.h"

struct source {
	char *dir; /* Absolute. NULL if the source is an origin, and so has no files here. */
	struct strvec paths; /* Sorted. */
	/* path -> its sha256 (then " x" if it is executable), "link TARGET" or "folder". */
	json_t *files;
	json_t *digest;	   /* Of those, as the manifest has it. */
	const char *notes; /* A folder for stamp.h, or NULL to read every file every time. */
	char *frozen;	   /* A copy that no editor can change under a running matrix, or NULL. */
	/* For git = yes. Among the files, ".git" stands for it. */
	struct git_state git;
	char *history; /* What git_export() wrote, beside the frozen copy; or NULL. */
};

/* Of a cell, whose source may be an origin. */
int source_list_cell(struct source *source, const struct cell *cell,
		     const struct settings *settings, struct error *err);
int source_list(struct source *source, const char *dir, bool with_git,
		const struct settings *settings, struct error *err);
/* Sets `digest`, unless that is set; and `files` too, unless a stamp has made that needless. */
int source_hash(struct source *source, struct error *err);
/* Copies it to a new folder, and sets both from what was copied. */
int source_freeze(struct source *source, const char *to, struct error *err);
/* Takes a copy that another process has frozen. */
int source_adopt(struct source *source, const char *frozen, struct error *err);
/* Copies the frozen copy, with every mtime TREE_EPOCH; `backwards` makes the files in reverse. */
int source_copy(const struct source *source, const char *to, bool backwards, struct error *err);
void source_clear(struct source *source);
