#include "channel/torch_fit.h"

#include <fnmatch.h>

#include "config/profile.h"
#include "recipe/python_view.h"

static const struct pin *torch_of(const struct pinset *set)
{
	return set ? pins_find(&set->pins, "torch") : NULL;
}

char *torch_fit_constraint(const struct cell *cell, const struct pinset *built_with)
{
	/* The profile knows PyPI's builds. Each of PyTorch's own indexes has those for one CUDA. */
	bool index_decides = cell->pip_index && fnmatch("*/cu[0-9][0-9]*", cell->pip_index, 0) == 0;
	auto_clear(python_view) struct python_view environment = python_view_of(cell);
	if (!cell->cuda || torch_of(built_with) || environment.torch || index_decides)
		return NULL;
	struct short_text major = version_cut(cell->toolkit.minor.text, 1);
	const char *first = NULL;
	array_each (release, profile("python", "torch releases")) {
		bool fits = version_in(release->value, major.text);
		if (fits && !first)
			first = release->key;
		if (!fits && first)
			return xasprintf("torch>=%s,<%s", version_cut(first, 2).text,
					 version_cut(release->key, 2).text);
	}
	return first ? xasprintf("torch>=%s", version_cut(first, 2).text) : NULL;
}

char *torch_fit_objection(const struct pinset *built_with, const struct pinset *tested_with)
{
	const struct pin *built = torch_of(built_with), *tested = torch_of(tested_with);
	if (!built || !tested || version_in(tested->version, version_cut(built->version, 2).text))
		return NULL;
	return xasprintf("the build has torch %s, and the test has torch %s", built->version,
			 tested->version);
}
