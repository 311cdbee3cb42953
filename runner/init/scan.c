#include "init/scan.h"

#include "inspect/additions.h"
#include "util/text.h"

bool scan_has(const struct scan *scan, const char *clue)
{
	return strvec_has(&scan->clues, clue);
}

static bool add_provider(struct strvec *items, const char *list, const char *need)
{
	const char *provider = addition_provider(list, need);
	if (provider)
		strvec_push_new(items, provider);
	return provider != NULL;
}

bool scan_add_library(struct scan *scan, const char *need)
{
	return add_provider(&scan->libraries, "libraries", need);
}

bool scan_add_package(struct scan *scan, const char *need)
{
	return add_provider(&scan->packages, "packages", need);
}

bool scan_add_tool(struct scan *scan, const char *need)
{
	return add_provider(&scan->tools, "tools", need);
}

void scan_raise(char **least, const char *version)
{
	if (version && version_is_valid(version, 1, 4) &&
	    (!*least || version_compare(version, *least) > 0))
		replace_text(least, xstrdup(version));
}

void scan_clear(struct scan *scan)
{
	struct strvec *lists[] = {&scan->clues,
				  &scan->options,
				  &scan->definitions,
				  &scan->arch_variables,
				  &scan->arch_switches,
				  &scan->archs,
				  &scan->libraries,
				  &scan->packages,
				  &scan->tools,
				  &scan->modules,
				  &scan->programs,
				  &scan->other_sources,
				  &scan->empty_submodules,
				  &scan->wanted_archs,
				  &scan->crate_mirrors};
	for (size_t i = 0; i < COUNT(lists); i++)
		strvec_clear(lists[i]);
	cleanup_free(&scan->dir);
	cleanup_free(&scan->cmake_dir);
	cleanup_free(&scan->system);
	cleanup_free(&scan->least_cuda);
	cleanup_free(&scan->least_cmake);
	cleanup_free(&scan->wanted_cuda);
	cleanup_free(&scan->cargo_manifest);
	preset_clear(&scan->preset);
	python_needs_clear(&scan->python);
}
