/*
 * `pip install -e`, which ties an environment to `cudabox build`. The environment gets a hook that
 * imports the project from a folder beside its kept recipe, and each build of that recipe fills the
 * folder anew. The tie lasts for as long as the hook's file, its *mark*, is installed.
 */
#pragma once

#include "install/kept.h"
#include "run/project.h"

/*
 * Builds the project in its lasting tree, and fills the folder. Returns the wheel to install in
 * place of `wheel`. `folder` is the one that the user named.
 */
char *tie_make(struct kept *kept, const char *folder, const char *wheel,
	       const struct target *target, const struct project_options *loading,
	       const struct run_options *run, struct error *err);
/* After a build that passed. It does nothing unless an environment is tied to that very tree. */
int tie_follow(const struct project *project, const char *built_folder, struct store *store,
	       struct error *err);
/*
 * The kept recipe by which the active environment is tied to the project around the current folder,
 * or NULL. With `takes_any`, another environment's will do, if it is the only one.
 */
char *tie_find_recipe(bool takes_any);
