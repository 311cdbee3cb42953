#include "channel/pip_platform.h"

#include <stdlib.h>
#include <string.h>

#include "config/profile.h"
#include "recipe/torch.h"

static void list_tags(struct strvec *tags, const char *glibc, const struct platform *platform)
{
	const char *machine = platform->name;
	for (long minor = strtol(strchr(glibc, '.') + 1, NULL, 10); minor >= 5; minor--) {
		strvec_pushf(tags, "manylinux_2_%ld_%s", minor, machine);
		/* For manylinux2014, pip itself adds manylinux2010 and manylinux1. */
		if (minor == 17)
			strvec_pushf(tags, "manylinux2014_%s", machine);
	}
	strvec_pushf(tags, "linux_%s", machine);
}

void pip_platform_add_options(struct strvec *argv, const struct cell *cell)
{
	auto_clear(strvec) struct strvec tags = STRVEC_INIT;
	list_tags(&tags, cell->glibc, cell->platform);
	strvec_each (tag, &tags)
		strvec_pushf(argv, "--platform=%s", tag);
}

static void list_pinned_for(struct strvec *projects, const struct strvec *files,
			    const struct platform *platform)
{
	auto_free char *ending = xasprintf("_%s.whl", platform->name);
	strvec_each (file, files) {
		auto_free char *project = xstrndup(file, strcspn(file, "-"));
		if (text_ends_with(file, ending))
			strvec_push_owned(projects, requirement_name(project));
	}
}

void pip_platform_add_orders(json_t *orders, const struct cell *cell, const struct pins *packages,
			     bool is_for_tests, const struct strvec *pinned)
{
	if (!cell_is_cross(cell))
		return;
	auto_clear(strvec) struct strvec programs = STRVEC_INIT;
	if (pinned->count)
		list_pinned_for(&programs, pinned, cell->builder);
	else if (!is_for_tests)
		profile_list(&programs, profile("python", "cross"), "programs");
	auto_clear(strvec) struct strvec tags = STRVEC_INIT;
	list_tags(&tags, cell->glibc, cell->builder);
	const struct pin *python = pins_find(packages, "python");
	json_put(orders, "cross",
		 json_pack("{s:s, s:s?, s:o, s:o}", "machine", cell->platform->name, "python",
			   python ? python->version : NULL, "programs", json_texts(&programs),
			   "builders_tags", json_texts(&tags)));
}
