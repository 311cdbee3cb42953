#include "recipe/target.h"

#include <string.h>

#include "config/profile.h"

#define JETSON_PLATFORM "aarch64"

static bool lists(const struct platform *platform, const char *key, const char *item)
{
	return profile_matches(profile("platforms", platform->name), key, item);
}

/* What the cell asks for that only a native build has, or NULL. */
static const char *native_only(const struct cell *cell, enum key *key)
{
	const struct {
		bool is_asked_for;
		enum key key;
		const char *what;
	} features[] = {
		{same(cell->compiler.family, "clang"), KEY_COMPILER, "clang"},
		{cell->installed != NULL, KEY_FROM, "an installed toolkit"},
		{cell->build_gpu, KEY_BUILD_GPU, "a GPU in its build"},
	};
	for (size_t i = 0; i < COUNT(features); i++) {
		if (features[i].is_asked_for) {
			*key = features[i].key;
			return features[i].what;
		}
	}
	return NULL;
}

char *target_objection(const struct cell *cell, enum key *key)
{
	/* Any host may read a manifest's cell, whose builder is not known yet. */
	const struct setting *glibc = cell_setting(cell, KEY_GLIBC);
	if (glibc && !glibc->line)
		return NULL;
	const char *name = cell->platform->name;
	const char *since = platform_value(cell->platform, "cuda_since");
	if (cell->cuda && since && version_compare(cell->toolkit.minor.text, since) < 0) {
		*key = KEY_VERSION;
		return xasprintf("cells for %s need CUDA %s or newer, not %s", name, since,
				 cell->cuda);
	}
	if (!cell_is_cross(cell))
		return NULL;
	if (!lists(cell->platform, "cross_from", cell->builder->name)) {
		*key = KEY_PLATFORM;
		return xasprintf("an %s host cannot build for %s; build that on an %s host",
				 cell->builder->name, name, name);
	}
	const char *what = native_only(cell, key);
	if (!what)
		return NULL;
	return xasprintf("a cell for %s that is built on %s cannot have %s; do without that in "
			 "the cells *-%s, or build on an %s host",
			 name, cell->builder->name, what, name, name);
}

bool target_arch_is_jetsons(const char *arch)
{
	auto_free char *plain = xstrndup(arch, strcspn(arch, "+"));
	return lists(platform_find(JETSON_PLATFORM), "jetson_archs", plain);
}

bool target_archs_are_jetsons(const struct strvec *archs)
{
	bool has_jetsons = false;
	strvec_each (arch, archs) {
		if (target_arch_is_jetsons(arch))
			has_jetsons = true;
		else if (!lists(platform_find(JETSON_PLATFORM), "old_jetson_archs", arch))
			return false;
	}
	return has_jetsons;
}

bool target_has_arch(const struct platform *platform, const char *arch)
{
	return same(platform->name, JETSON_PLATFORM) || !target_arch_is_jetsons(arch);
}

int target_refuse_arch(const char *arch, struct error *err)
{
	return fail_usage(err,
			  "the arch %.*s is a Jetson's, and no x86_64 machine has such a GPU.\n"
			  "Set 'platform = " JETSON_PLATFORM
			  "' in [host], or take it out of 'arch'.",
			  (int)strcspn(arch, "+"), arch);
}

bool target_is_jetson(const struct cell *cell)
{
	if (!cell->cuda || !lists(cell->platform, "jetson_releases", cell->toolkit.minor.text))
		return false;
	strvec_each (arch, &cell->archs)
		if (target_arch_is_jetsons(arch))
			return true;
	return false;
}

int target_check_archs(const struct cell *cell, struct error *err)
{
	if (!target_is_jetson(cell))
		return 0;
	strvec_each (arch, &cell->archs)
		if (!target_arch_is_jetsons(arch))
			return fail_usage(
				err,
				"CUDA %s has one build for Jetson and another for Arm servers, and "
				"%s has the arch %s beside a Jetson's.\nGive it the archs of one "
				"kind, with 'arch' in [cuda *-" JETSON_PLATFORM "].",
				cell->cuda, cell->name, arch);
	return 0;
}
