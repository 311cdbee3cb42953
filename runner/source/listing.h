/*
 * Which files of a folder or checkout are its source. Never among them are .git, cudabox's outputs
 * and locks, the store, the work folder, the files of clangd_files.h, and the leftovers of earlier
 * builds.
 */
#pragma once

#include <sys/stat.h>

#include "config/settings.h"
#include "source/leftovers.h"

struct listing_request {
	const char *dir;    /* Absolute. */
	const char *recipe; /* The path in it of the recipe that is being built, or NULL. */
	bool format_1;	    /* List it as for a manifest of that format: with its leftovers. */
	const struct settings *settings;
};

/* All paths are from the source's top. A zeroed one is empty. */
struct listing {
	struct strvec paths;	/* Sorted. */
	struct pathset tracked; /* By git, today. */
	struct strvec submodules;
	struct strvec empty_submodules; /* Those that are not checked out. */
	struct strvec recipes; /* The files of which the box sees another text; see below. */
};

/* `leftovers` gets what was left out. */
int listing_fill(struct listing *listing, struct leftovers *leftovers,
		 const struct listing_request *request, struct error *err);
void listing_clear(struct listing *listing);

/* The mode bit of a folder that a shell has made to mount on; see cell/mountpoints.h. */
#define LISTING_MOUNT_POINT S_ISVTX
/* Such a folder is no part of the source, though any file that is saved in it is. */
bool listing_is_mount_point(const struct stat *st);

/*
 * What the box sees of a recipe that has this text, as recipe/copy.h says. `is_being_built` is
 * false for any other recipe that lies in the source.
 */
char *listing_recipe_copy(const char *text, bool is_being_built);
