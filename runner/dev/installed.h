/*
 * The tree's /out, which lasts from build to build, and which step has made each file there.
 *
 * A step's files are removed before it runs again, so that none lingers. CMake's are spared, since
 * it copies only what has changed; they go once it no longer names them. The build step keeps its
 * files through a mere edit, since they may be make's targets.
 */
#pragma once

#include "dev/dev.h"

struct installed {
	json_t *owners;	       /* Path -> the name of its step. */
	json_t *by_cmake;      /* The same, for those that CMake has named. */
	struct strvec removed; /* By installed_prepare(). */
};

/* `installed` starts zeroed. */
int installed_prepare(struct installed *installed, struct dev *dev, enum step step,
		      struct error *err);
/*
 * After the step. `printed` is its output, or NULL unless it passed. Gives the tree up if a file
 * has not come back, and there is no telling whether it should have.
 */
int installed_finish(struct installed *installed, struct dev *dev, enum step step,
		     const struct strbuf *printed, struct error *err);
void installed_clear(struct installed *installed);
