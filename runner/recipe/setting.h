/* A setting: one "key = value" of a recipe, and the cells that it is for. */
#pragma once

#include <stdbool.h>

/* Each has a row in key_table.c. */
enum key {
	KEY_NAME,
	KEY_SOURCE,
	KEY_REV,
	KEY_SHA256,
	KEY_PATCHES,
	KEY_GIT,
	KEY_VERSION,
	KEY_LIBRARIES,
	KEY_ARCH,
	KEY_FORCE_ARCH, /* After KEY_ARCH, since keys are parsed in this order. */
	KEY_DISPATCH,
	KEY_FROM,
	KEY_COMPILER,
	KEY_LANGUAGES,
	KEY_GLIBC,
	KEY_PLATFORM,
	KEY_CPU,
	KEY_CXX_RUNTIME,
	KEY_PYTHON,
	KEY_TOOLS,
	KEY_PACKAGES,
	KEY_PIP,
	KEY_PIP_INDEX,
	KEY_PREFETCH,
	KEY_CONFIGURE,
	KEY_BUILD,
	KEY_INSTALL,
	KEY_UNSET,
	KEY_CACHE,
	KEY_NETWORK,
	KEY_BUILD_GPU,
	KEY_TEST,
	KEY_TEST_GPU,
	KEY_CLEAN,
	KEY_TEST_PIP,
	KEY_WHEEL, /* Stands for the section itself, which may be empty. */
	KEY_IMPORT,
	KEY_WHEEL_DIR,
	KEY_WHEEL_COMMAND,
	KEY_LOCAL_VERSION,
	KEY_WHEEL_BUNDLE,
	KEY_WHEEL_NAME,
	KEY_WHEEL_REQUIRES,
	KEY_AUTO_REQUIRES,
	KEY_CONFIG_SETTINGS,
	KEY_SDIST,
	KEY_BUNDLE, /* The section's heading sets it, since the section may be empty. */
	KEY_BUNDLE_EXCLUDE,
	KEY_EXCLUDE,
	KEY_MAY_FAIL,
	KEY_FETCH_SOURCE,
	KEY_FETCH_REV,
	KEY_FETCH_SHA256,
	KEY_FETCH_PATH,
	KEY_FETCH_REPLACES,
	KEY_USE_RECIPE,
	KEY_USE_PATH,
	KEY_VARIABLE, /* Any name in [env]. */
	KEY_AXIS,     /* Any other name in [matrix]. */
	KEY_COUNT,
};

struct setting {
	enum key key;
	char *name;  /* The key's, or the one that the recipe gives a variable or an axis. */
	char *item;  /* The NAME of [fetch NAME] or [use NAME], else NULL. */
	char *value; /* Without comments. */
	char *glob;  /* The cells that its section is for; NULL for all. */
	int line;    /* 0 for a setting that was read from a manifest. */
};

/*
 * Globs on the names of cells ignore case. One that ends in a platform is for that platform's
 * cells, though the default platform's are not named for it. Any other is for all platforms, unless
 * it is a whole name.
 */
bool glob_fits_cell(const char *glob, const char *cell_name);
/* With no cell_name, only a setting whose section has no glob applies. */
bool setting_applies(const struct setting *setting, const char *cell_name);
struct setting setting_copy(const struct setting *setting);
void setting_clear(struct setting *setting);
