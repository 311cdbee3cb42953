/*
 * A cell's box: its layers, which are named by all that goes into them, and how to enter it.
 * channel/layer.h describes each layer.
 */
#pragma once

#include "box/groups.h"
#include "box/isolation.h"
#include "lock/lock.h"
#include "sandbox/sandbox.h"
#include "store/store.h"

/* Raise it whenever the code here changes what a layer holds. A golden test guards it. */
#define BOX_REVISION 5

#define BOX_CUDA "/usr/local/cuda"
#define BOX_LAYERS "/opt/cudabox"
#define BOX_SOURCE "/build/src"
/* The variable of [env] that lists more paths for the toolkit; see aliases.h. */
#define BOX_ALIASES "CUDABOX_CUDA_PATHS"

enum uses_shown { SHOWS_ALL_USES, SHOWS_FOLDERS_ONLY, SHOWS_NO_USES };

struct box {
	const struct cell *cell;
	const struct settings *settings;
	const struct isolation *isolation;
	const struct lock *lock; /* It has the pins of the used cells too. */
	struct cell_pins pins;
	enum uses_shown uses_shown; /* See uses.h. */
	enum cxx_runtime cxx_runtime;
	bool old_abi; /* Code is compiled with _GLIBCXX_USE_CXX11_ABI=0. */
	/* It only runs outputs. Of a compiler or toolkit it has just the run-time libraries. */
	bool clean;
	/* Libraries that a clean box leaves out, since the outputs must bring their own. */
	struct groups withheld;
	struct sha256 ids[LAYERS_ALL]; /* "" for a layer that the box does not have. */
};

/*
 * The box borrows the cell, the settings and the lock. False if the lock lacks a set; if
 * that set is of STAGE_LATE, the box can still build.
 */
bool box_init(struct box *box, const struct cell *cell, const struct lock *lock,
	      const struct settings *settings);
/* The box then does not have the layer. The ids of its other layers stay as they are. */
void box_leave_out(struct box *box, enum layer layer);
/* The same box without what only tests need. */
struct box box_for_building(const struct box *box);
/*
 * A clean box, which can only run things. It has the baseline's libraries and, where asked for, the
 * run-time libraries of the compiler and the toolkit, except for the groups in `bundled`.
 */
struct box box_made_clean(const struct box *box, bool with_compiler, bool with_cuda,
			  const struct groups *bundled);
/* Whether the libraries of `packages` are out of a wheel's reach, unless Python uses them. */
bool box_sets_packages_apart(const struct box *box);

bool box_has(const struct box *box, enum layer layer);
/* Whether the layer is to be seen from inside. */
bool box_shows(const struct box *box, enum layer layer);
/* Pushes the paths of BOX_ALIASES, if the box shows a toolkit. */
void box_list_aliases(const struct box *box, struct strvec *paths);
/* Fails if this host cannot serve the box in the chosen isolation. */
int box_check_host(const struct box *box, struct error *err);
/* "CUDA 12.6.85 (conda-forge), gcc 13.4.0, glibc 2.28" and so on. */
char *box_describe(const struct box *box);

/* A layer's name in the store, its folder there, and the path by which the box sees it. */
char *box_layer_name(const struct box *box, enum layer layer);
char *box_layer_dir(const struct box *box, enum layer layer);
char *box_layer_prefix(const struct box *box, enum layer layer);
/* The path that scripts and profiles know a layer by, in either isolation. */
char *box_layer_mount_point(enum layer layer);
/* The platform of its shell and everyday programs. */
const struct platform *box_machine(const struct box *box);
/* The folder of the compiler layer that has the run-time libraries for the outputs. */
char *box_compiler_libraries(const struct box *box);
/* "GLIBCXX=3.4.24 CXXABI=1.3.11 GCC=7.0.0": the C++ runtime of the glibc's day. */
char *box_baseline_versions(const struct box *box);
/* The folder of the pinned glibc, below the base layer's mount point. */
char *box_sysroot(const struct box *box);
/* "12" if the names of Python 3.12 are to shape no object, as in inside/spelling.h; else "". */
char *box_neutral_python_minor(const struct box *box);
/* Relative to the prefix of Python, or of a layer of wheels. */
char *box_site_packages(const struct box *box);
