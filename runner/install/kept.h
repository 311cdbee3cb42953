/*
 * What `cudabox pip install` keeps, outside the environment: a folder for each environment, and in
 * it one for each project, with its recipe, lock, view and output folder.
 */
#pragma once

#include "install/target.h"

#define KEPT_NOTES "install.json"

/*
 * The notes have:
 *   "sdist"     what env_sdist.py last answered
 *   "fetched"   the revision that was last "asked" for; its "commit" or "sha256", and its "dir"
 *   "chosen"    "SECTION.KEY" -> the value that cudabox last chose for that key of the recipe
 *   "relied_on" NAME -> the versions in the environment that the pinned dependencies fit
 *   "draft"     the digest of the recipe, for as long as only cudabox has written it
 *   "editable"  {"folder", "python", "prefix", "mark", "wheel", "version"}; see tie.h
 */
struct kept {
	char *dir;
	char *recipe;
	json_t *notes;
};

/* The folder of all that is kept for the environment. It need not be there. */
char *kept_environment_dir(const struct target *target, struct error *err);

int kept_open(struct kept *kept, const struct target *target, const char *name, struct error *err);
/* For a folder that is there. The notes are empty if it has none. */
void kept_read(struct kept *kept, const char *dir);
int kept_save(const struct kept *kept, struct error *err);
void kept_clear(struct kept *kept);

/* Pushes the folder of every project, of every environment. */
void kept_list(struct strvec *dirs);
