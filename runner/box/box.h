/*
 * A cell's box: its layers, which are named by all that goes into them, and how to enter it.
 */
#pragma once

#include "lock/lock.h"
#include "sandbox/sandbox.h"
#include "store/store.h"

/* Raise it whenever the code here changes what a layer holds. A golden test guards it. */
#define BOX_REVISION 1

#define BOX_CUDA "/usr/local/cuda"
#define BOX_LAYERS "/opt/cudabox"
#define BOX_SOURCE "/build/src"
#define BOX_TRIPLE "x86_64-conda-linux-gnu"
#define BOX_SYSROOT BOX_TRIPLE "/sysroot" /* In the base layer. */
/* The shim leaves this in /tmp when it has replaced -march=native. */
#define BOX_NATIVE_MARK ".cudabox-march-native"

struct box {
	const struct cell *cell;
	struct cell_pins pins;
	enum cxx_runtime cxx_runtime;
	struct sha256 ids[LAYERS_ALL]; /* "" for a layer that the box does not have. */
};

/* The box borrows the cell and the lock's sets. False if the lock lacks one of them. */
bool box_init(struct box *box, const struct cell *cell, const struct lock *lock);
bool box_has(const struct box *box, enum layer layer);
/* "CUDA 12.6.85 (conda-forge), gcc 13.4.0, glibc 2.28" and so on. */
char *box_describe(const struct box *box);

/* A layer's name in the store, its folder there, and its place in the box. */
char *box_layer_name(const struct box *box, enum layer layer);
char *box_layer_dir(const struct box *box, const struct store *store, enum layer layer);
char *box_layer_prefix(enum layer layer);

/* Folders of the host for the writable parts of the box. */
struct box_folders {
	const char *work; /* Gets /build, /tmp and /home/builder, which last as long as it does. */
	const char *source; /* To show as /build/src; NULL for build/src in work. */
	const char *out;
	bool out_read_only;
	const char *cache; /* The compile cache, or NULL. */
	const char *root;  /* NULL, except while the support layer is being made. */
};

/* Fills in the plan's mounts, and makes the folders. */
int box_plan(const struct box *box, const struct store *store, const struct box_folders *folders,
	     struct sandbox_plan *plan, struct error *err);
