/*
 * A cell: one build of a recipe, with every choice made. matrix.h works out which cells there are,
 * and key_table.c says which key of the recipe sets which field.
 */
#pragma once

#include "config/platform.h"
#include "recipe/compiler.h"
#include "recipe/origin.h"
#include "recipe/setting.h"
#include "recipe/use.h"
#include "util/json.h"

enum step {
	STEP_PREFETCH,
	STEP_SOURCES,
	STEP_SDIST,
	STEP_CONFIGURE,
	STEP_BUILD,
	STEP_INSTALL,
	STEP_WHEEL,
	STEP_REPAIR,
	STEP_IMPORT,
	STEP_BUNDLE,
	STEP_TEST,
	STEP_COUNT,
};
extern const char *const step_names[STEP_COUNT];

/* CXX_UNSET stays last: its name is NULL, which ends the list of names. */
enum cxx_runtime { CXX_BASELINE, CXX_STATIC, CXX_FULL, CXX_UNSET };
extern const char *const cxx_runtime_names[];

enum test_gpu { GPU_UNUSED, GPU_NEEDED, GPU_IF_THERE };

struct wheel {
	char *dir; /* NULL if the cell makes no wheel. */
	char *name, *local_version;
	struct strvec imports, bundle;
	struct strvec requires_dist; /* The key `requires`: more lines for the wheel's metadata. */
	struct strvec config_settings; /* KEY=VALUE in order; a key may come several times. */
	bool sdist;
	bool no_auto_requires;
	/* What the project itself needs to build and to run; see project/requirements.h. */
	struct strvec requires, dependencies;
};

/* How the cell compares with the recipe's other cells; see scope.h. */
struct scope {
	/*
	 * Whether the section that gives the cell this key also gives it to a cell that may need
	 * another value, as one `compiler` in [host] does to cells of CUDA 11.8 and 12.6.
	 */
	bool is_shared[KEY_COUNT];
	bool is_whole_toolkit;		/* All cells with its toolkit are alike. */
	struct short_text newest_glibc; /* Among the cells that differ from it in glibc alone. */
};

struct cell {
	/* What tells cells apart. The matrix sets these, then calls cell_name() and cell_fill(). */
	const struct platform *platform; /* What its outputs run on. */
	const struct platform *builder;	 /* What its compilers and tools run on. */
	char *cuda; /* As asked for, "12.6" or "12.6.2"; NULL for a box with no toolkit. */
	struct toolkit toolkit;
	struct compiler compiler;
	char *glibc;
	char *python;	    /* As in python.h; NULL for none. */
	struct strvec axes; /* NAME=VALUE for each axis of [matrix]. */
	char *name;

	int recorded_format; /* Of the manifest that it was read from; else 0. */

	char *project;
	char *recipe; /* The recipe's file, as the user named it. */
	/* Copies of the settings that it takes, as written, so that a cure can point at them. */
	struct {
		struct setting *items;
		size_t count;
	} taken;
	struct scope scope;
	char *source; /* A folder; NULL if the first origin is the source. */
	struct origins origins;
	json_t *patches;	   /* [{"name", "sha256", "base64"}], or NULL. */
	struct strvec patch_files; /* Their paths; empty if they come from a manifest. */
	struct uses uses;
	/* The cells of all the recipes that it uses, each after those that it uses; see used.h. */
	struct {
		struct cell **items;
		size_t count;
	} used;
	/* Only for such a used cell, which has no `used` of its own. */
	const struct cell *user; /* The cell whose choices it has. */
	char *use_name;
	bool old_abi; /* The user's box has the C++ ABI from before gcc 5. */

	struct strvec from; /* The toolkit's channels in order; empty to let the settings say. */
	char *installed; /* In place of channels: the path of an installed toolkit, as written. */
	char *installed_dir; /* The same path, as it is reached from the current folder. */
	struct strvec libraries, archs, tools, packages;
	struct strvec pip, test_pip;
	char *pip_index;       /* A URL, perhaps with credentials. */
	char *pip_index_shown; /* As written, without credentials. */
	bool archs_listed;     /* By the recipe; else they are the toolkit's default. */
	bool force_arch;       /* The archs replace those that the project names. */
	bool dispatch;	       /* The project picks its kernels by GPU. */
	bool git, fortran, no_cache, network, build_gpu, clean, may_fail;
	enum test_gpu test_gpu;
	struct wheel wheel;
	bool bundle;
	struct strvec bundle_exclude; /* Globs on the names of libraries. */
	char *cpu;		      /* A processor level; NULL for the platform's baseline. */
	enum cxx_runtime cxx_runtime;
	struct strvec unset;	   /* The names of variables that the steps do not get. */
	struct strvec variables;   /* NAME=VALUE in order, with $VAR not yet expanded. */
	char *scripts[STEP_COUNT]; /* NULL where the recipe has none. */
	/*
	 * `variables` and `scripts` have their credentials taken out. These copies keep them, and
	 * are given only to steps that have a network.
	 */
	struct {
		struct strvec variables;
		char *scripts[STEP_COUNT];
	} private;
};

/* The parts of a cell's name that follow its toolkit: "gcc13", and "glibc2.28-py3.12-modefast". */
char *cell_compiler_part(const struct cell *cell);
char *cell_variant_part(const struct cell *cell);
/* The name that the cell would have with another variant part, which may be a glob. */
char *cell_name_with_variant(const struct cell *cell, const char *variant);
/* The name that the cell would have with another glibc, which may be a glob. */
char *cell_name_with_glibc(const struct cell *cell, const char *glibc);
/* Sets the cell's name from the fields that tell cells apart. */
void cell_name(struct cell *cell);
/* Notes that the cell takes a key from this setting, in place of any that was noted before. */
void cell_remember_setting(struct cell *cell, const struct setting *setting);
/* The setting that the cell takes the key from; NULL if the recipe has none. */
const struct setting *cell_setting(const struct cell *cell, enum key key);
/* Puts the file and line of that setting before the message. `item` is as in struct setting. */
int cell_blame(const struct cell *cell, enum key key, const char *item, struct error *err);

/* Sets `variables` and `scripts` from the private copies. Call it whenever the copies change. */
void cell_hide_credentials(struct cell *cell);
/* Pushes, for a message, the steps and variables that lose a credential for lack of a network. */
void cell_list_withheld(const struct cell *cell, struct strvec *withheld);

/* Whether it is built on one platform for another. */
bool cell_is_cross(const struct cell *cell);
/* Whether nothing but its recorded inputs can shape its outputs. */
bool cell_is_hermetic(const struct cell *cell);
/* Whether git in the box is to find one of its origins in place of another repository. */
bool cell_replaces(const struct cell *cell);
