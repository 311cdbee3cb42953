#include "cell/start_folder.h"

#include "util/file.h"

void start_folder_follow(const struct box *box, const struct box_visit *visit,
			 struct sandbox_plan *plan)
{
	if (!box->cell->source)
		return;
	auto_free char *source = path_absolute(box->cell->source);
	auto_free char *here = path_absolute(".");
	const char *below = path_below(here, source);
	if (!below || !*below)
		return;
	auto_free char *copy = xasprintf("%s" BOX_SOURCE, visit->work);
	auto_free char *shown = path_join(visit->source ? visit->source : copy, below);
	if (path_is_dir(shown))
		replace_text(&plan->cwd, path_join(plan->cwd, below));
}
