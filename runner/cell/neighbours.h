/*
 * What a pinned library needs beside it. The loader takes $ORIGIN, as dladdr() does, from the link
 * that a library was opened by, so a hold must look enough like the library's own folder.
 */
#pragma once

#include "inspect/runtime.h"
#include "store/hold.h"

/* Adds links, and the names of the variables that must lead to HOLD_PREFIX. */
void neighbours_add(struct hold_links *links, struct strvec *variables,
		    const struct runtime_library *library, const struct box *box);
