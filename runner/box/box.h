/*
 * A cell's box: its layers, which are named by all that goes into them, and how to enter it.
 */
#pragma once

#include "box/bundle.h"
#include "lock/lock.h"
#include "sandbox/sandbox.h"
#include "store/store.h"

/* Raise it whenever the code here changes what a layer holds. A golden test guards it. */
#define BOX_REVISION 2

#define BOX_CUDA "/usr/local/cuda"
#define BOX_LAYERS "/opt/cudabox"
#define BOX_SOURCE "/build/src"
#define BOX_TRIPLE "x86_64-conda-linux-gnu"
#define BOX_SYSROOT BOX_TRIPLE "/sysroot" /* In the base layer. */
/* The shim leaves this in /tmp when it has replaced -march=native. */
#define BOX_NATIVE_MARK ".cudabox-march-native"

struct box {
	const struct cell *cell;
	const struct settings *settings;
	struct cell_pins pins;
	enum cxx_runtime cxx_runtime;
	bool old_abi; /* Code is compiled with _GLIBCXX_USE_CXX11_ABI=0. */
	bool clean; /* Its compiler and toolkit, if it has them, only lend their run-time libraries.
		     */
	struct bundle withheld; /* From a clean box, since the outputs must have their own. */
	struct sha256 ids[LAYERS_ALL]; /* "" for a layer that the box does not have. */
};

/*
 * The box borrows the cell, the settings and the lock's sets. False if the lock lacks one of them;
 * if that is of STAGE_LATE, the box can still build.
 */
bool box_init(struct box *box, const struct cell *cell, const struct lock *lock,
	      const struct settings *settings);
/* The same box without what only tests need. */
struct box box_for_building(const struct box *box);
/*
 * One that can only run things: with the baseline's libraries, and those of the layers asked for,
 * but for the groups that the outputs bundle.
 */
struct box box_made_clean(const struct box *box, bool with_compiler, bool with_cuda,
			  const struct bundle *bundled);
/* Whether the libraries of `packages` are out of a wheel's reach, unless Python uses them. */
bool box_sets_packages_apart(const struct box *box);

bool box_has(const struct box *box, enum layer layer);
/* Whether the layer is to be seen from inside. */
bool box_shows(const struct box *box, enum layer layer);
/* Whether it runs without namespaces, as paths.h describes. */
bool box_is_bare(const struct box *box);
/* "CUDA 12.6.85 (conda-forge), gcc 13.4.0, glibc 2.28" and so on. */
char *box_describe(const struct box *box);

/* A layer's name in the store, its folder there, and its place in the box. */
char *box_layer_name(const struct box *box, enum layer layer);
char *box_layer_dir(const struct box *box, enum layer layer);
char *box_layer_prefix(const struct box *box, enum layer layer);
/* Relative to the prefix of Python, or of a layer of wheels. */
char *box_site_packages(const struct box *box);
