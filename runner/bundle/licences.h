/* Puts into a bundle the licence of each file that it takes from the box, and the project's own. */
#pragma once

#include "bundle/staging.h"

/*
 * `notice` gets the text of the NOTICE file, which says what each of those files is from, and
 * `packages` the names of their packages.
 */
int licences_add(struct staging *staging, struct strbuf *notice, struct strvec *packages,
		 struct error *err);
