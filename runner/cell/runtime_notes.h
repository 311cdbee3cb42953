/* What `exec` and `env` say of a host that is not as the outputs expect. They go on after it. */
#pragma once

#include "cell/runtime_plan.h"

/*
 * Notes a processor below the outputs' level, and a folder of [use] that is missing or has changed.
 * `folder` is the real path of the cell's folder.
 */
void runtime_notes_print(const struct runtime_plan *plan, const char *folder,
			 const struct settings *settings);
