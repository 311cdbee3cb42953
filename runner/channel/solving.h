/* The runs of pip that choose one set of wheels, and keep what they can of earlier pins. */
#pragma once

#include "channel/pip.h"
#include "channel/sdists.h"

/* One set that is being pinned. */
struct solving {
	const struct request *request;
	sdists_pinner *pin_wheels; /* For what the build of an sdist needs. */
	struct pip pip;
	struct pip_files files;
	struct strvec requirements, constraints;
	struct pinsets built; /* See sdists.h. */
};

void solving_clear(struct solving *solving);
/*
 * Returns the "install" list of pip's report. Sdists are offered only if wheels alone give no
 * solution, or one is pinned already.
 */
json_t *solving_choose(struct solving *solving, struct error *err);
