#include "init/cibw_builds.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "config/profile.h"
#include "init/python_needs.h"
#include "util/text.h"

#define OWN_BUILD "cp@-manylinux_"

struct selection {
	struct strvec build, skip;
	struct strvec asked; /* What `archs` and `enable` ask for, by the profile's names. */
	const struct strvec *range;
};

static void selection_clear(struct selection *selection)
{
	strvec_clear(&selection->build);
	strvec_clear(&selection->skip);
	strvec_clear(&selection->asked);
}

static char *identifier_like(const char *form, const char *python)
{
	struct strbuf identifier = STRBUF_INIT;
	strbuf_adds(&identifier, form);
	strbuf_replace(&identifier, "@", python);
	strbuf_replace(&identifier, ".", "");
	return strbuf_take(&identifier);
}

char *cibw_identifier(const char *python, const struct platform *platform)
{
	auto_free char *form = xasprintf(OWN_BUILD "%s", platform->name);
	return identifier_like(form, python);
}

bool cibw_range_allows(const struct strvec *range, const char *python)
{
	/* As cibuildwheel does, take the last release, so that >3.9 and >=3.9.2 allow 3.9. */
	auto_free char *release = xasprintf("%.*s.99", (int)strcspn(python, "t"), python);
	return python_range_allows(range, release);
}

static bool selects(const struct selection *selection, const char *form, const char *python)
{
	auto_free char *identifier = identifier_like(form, python);
	return (!selection->build.count || strvec_matches(&selection->build, identifier)) &&
	       !strvec_matches(&selection->skip, identifier) &&
	       cibw_range_allows(selection->range, python);
}

/* Whether a glob of `build` fits the one identifier and not the other, as "*" would. */
static bool singles_out(const struct selection *selection, const char *one, const char *other)
{
	strvec_each (glob, &selection->build)
		if (fnmatch(glob, one, 0) == 0 && fnmatch(glob, other, 0) != 0)
			return true;
	return false;
}

static bool is_named(const struct selection *selection, const char *python,
		     const struct platform *platform)
{
	bool is_free_threaded = text_ends_with(python, "t");
	if (is_free_threaded && strvec_has(&selection->asked, "free-threaded"))
		return true;
	auto_free char *identifier = cibw_identifier(python, platform);
	auto_free char *with_lock = xstrndup(python, strcspn(python, "t"));
	auto_free char *other = cibw_identifier(is_free_threaded ? with_lock : "3.0", platform);
	return singles_out(selection, identifier, other);
}

static void add_asked(struct selection *selection, const struct cibw_config *config,
		      const char *option)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	cibw_globs(&words, config, option);
	bool is_for_archs = same(option, "archs");
	if (is_for_archs && !words.count)
		strvec_push(&words, "auto");
	strvec_each (word, &words) {
		auto_free char *key = xasprintf("%s %s", option, word);
		strvec_push(&selection->asked, word);
		profile_list(&selection->asked, profile("cibuildwheel", "asks"), key);
	}
}

static void note_other_build(struct cibw_config *config, const struct selection *selection,
			     const struct ini_entry *build)
{
	auto_clear(strvec) struct strvec pythons = STRVEC_INIT;
	profile_list(&pythons, profile("cibuildwheel", "pythons"), "usual");
	profile_list(&pythons, profile("cibuildwheel", "pythons"), "named");
	bool is_asked =
		strvec_has(&selection->asked, build->key) ||
		profile_matches(profile("cibuildwheel", "usual builds"), "names", build->key);
	strvec_each (python, &pythons) {
		auto_free char *its = identifier_like(build->value, python);
		auto_free char *own = cibw_identifier(python, platform_default());
		bool is_wanted =
			profile_matches(profile("cibuildwheel", "pythons"), "usual", python) ||
			is_named(selection, python, platform_default());
		if (is_wanted && selects(selection, build->value, python) &&
		    (is_asked || singles_out(selection, its, own)))
			cibw_lose(
				config, "build", build->key,
				"cudabox builds for CPython on manylinux x86_64 and aarch64 only");
	}
}

static int compare_cells(const void *a, const void *b)
{
	const struct overlay_cell *first = a, *second = b;
	if (first->platform != second->platform)
		return first->platform == platform_default() ? -1 : 1;
	return strverscmp(first->python, second->python);
}

/*
 * `archs = auto` is the machine that cibuildwheel runs on, so a project that builds on Arm machines
 * may name Arm only in `build`. There it counts too, unless `archs` lists others.
 */
static bool is_asked_for(const struct selection *selection, const char *python,
			 const struct platform *platform)
{
	if (strvec_has(&selection->asked, platform->name))
		return true;
	auto_free char *its = cibw_identifier(python, platform);
	auto_free char *usual = cibw_identifier(python, platform_default());
	bool follows_machine = strvec_has(&selection->asked, "native");
	return follows_machine && singles_out(selection, its, usual);
}

static void select_for(struct overlay *cells, struct cibw_config *config,
		       const struct selection *selection, const struct platform *platform)
{
	auto_free char *form = xasprintf(OWN_BUILD "%s", platform->name);
	array_each (group, profile("cibuildwheel", "pythons")) {
		auto_clear(strvec) struct strvec versions = STRVEC_INIT;
		strvec_split(&versions, group->value, ",");
		strvec_each (python, &versions) {
			bool is_wanted =
				same(group->key, "usual") || is_named(selection, python, platform);
			if (!is_wanted || !is_asked_for(selection, python, platform) ||
			    !selects(selection, form, python))
				continue;
			if (same(group->key, "too_old"))
				cibw_lose(config, "build", python, "[wheel] needs a newer Python");
			else
				overlay_add(cells, python, platform);
		}
	}
}

void cibw_select_cells(struct overlay *cells, struct cibw_config *config,
		       const struct strvec *range)
{
	auto_clear(selection) struct selection selection = {.range = range};
	cibw_globs(&selection.build, config, "build");
	cibw_globs(&selection.skip, config, "skip");
	add_asked(&selection, config, "archs");
	add_asked(&selection, config, "enable");
	auto_json json_t *older = cibw_values(config, "free-threaded-support", NULL);
	if (json_is_true(json_array_get(older, 0)))
		strvec_push(&selection.asked, "free-threaded");
	array_each (build, profile("cibuildwheel", "other builds"))
		note_other_build(config, &selection, build);
	auto_clear(strvec) struct strvec platforms = STRVEC_INIT;
	profile_list(&platforms, profile("cibuildwheel", "own builds"), "platforms");
	strvec_each (name, &platforms)
		select_for(cells, config, &selection, platform_find(name));
	if (cells->count)
		qsort(cells->items, cells->count, sizeof(*cells->items), compare_cells);
}
