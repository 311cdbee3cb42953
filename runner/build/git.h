/* Which files of a checkout are its source, as the host's git sees it. */
#pragma once

#include "util/error.h"
#include "util/pathset.h"
#include "util/strvec.h"

/* Whether dir, which is absolute, lies in a checkout. */
bool git_is_checkout(const char *dir);
/*
 * Pushes the tracked files below dir, those of submodules, and the untracked ones that the
 * checkout's own .gitignore files allow. The user's global ignores do not count, since they would
 * make the source differ by who builds it.
 */
int git_list(const char *dir, struct strvec *paths, struct pathset *tracked_paths,
	     struct error *err);
