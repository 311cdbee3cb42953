/* Where in the box a shell starts, when the user stands in a subfolder of the source. */
#pragma once

#include "box/plan.h"

/* Sets the plan's cwd to the box's side of the current folder, if the box has that folder. */
void start_folder_follow(const struct box *box, const struct box_visit *visit,
			 struct sandbox_plan *plan);
