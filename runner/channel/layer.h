/*
 * The layers of a box. One row of the table in layer.c describes each, for locking, assembling and
 * mounting alike. It lies this low because channels and locks read it too.
 *
 * A new layer of conda-forge packages or of wheels takes a value in the enum and a row, and may
 * have a section of its name in profiles/layers.ini and profiles/variables.ini. Its files stay
 * under its mount point: box/root.c lists the layers that get links in /usr, and inspect/lookup.c
 * those in which an output's libraries are looked for.
 */
#pragma once

#include "recipe/cell.h"

/* The order of these values means nothing. To go through the layers, use all_layers. */
enum layer {
	LAYER_BASE,
	LAYER_BASELINE,
	LAYER_COMPILER,
	LAYER_CUDA,
	LAYER_TOOLS,
	LAYER_PACKAGES,
	LAYER_HOST_PYTHON,
	LAYER_PIP,
	LAYER_TEST_PIP,
	LAYER_REPAIR,
	LAYER_PATCHELF,
	LAYER_EMULATOR,
	LAYER_SUPPORT,
	LAYER_ROOT,
	LAYERS_ALL, /* How many there are. */
};

/*
 * Some keys are known only once other slots are filled: what a wheel's build needs is read from its
 * source, by its Python; what the wheel itself needs may take the whole box to find out. A lock is
 * made in these stages, in this order.
 */
enum stage { STAGE_EARLY, STAGE_MAIN, STAGE_LATE, STAGES };

/* The channel that chooses a layer's pins. */
enum pinned_from {
	PINNED_NOWHERE, /* It has no pins and no key, and is made from other layers. */
	PINNED_FROM_CONDA,
	PINNED_FROM_PYPI,
	PINNED_FROM_CUDA_CHANNELS, /* See cuda_from.h. */
};

/*
 * What a cell asks of a layer. That decides which fields its key has besides the glibc and the
 * platform (lock/keys.c), and what the channel is asked. "The list" is the row's `list_asked`.
 */
enum layer_asks {
	ASKS_LIST,	      /* "tools; glibc 2.28; cmake, git" */
	ASKS_PYTHON_AND_LIST, /* "packages; glibc 2.28; cuda 12.6; python 3.12; fmt" */
	ASKS_PYTHON,	      /* "host-python; glibc 2.28; python 3.12" */
	ASKS_WHEELS,	      /* "pip; glibc 2.28; python 3.12; beside fmt; numpy" */
	ASKS_COMPILER,	      /* "compiler clang 17; glibc 2.28; gcc 13; fortran" */
	ASKS_TOOLKIT,	      /* "cuda 12.6; glibc 2.28; from nvidia; cublas; for sm_70" */
};

/* Whose files a layer holds in a cell that is built on one platform for another. */
enum layer_side {
	SIDE_TARGET,  /* It is the same layer as on a host of the cell's platform. */
	SIDE_BUILDER, /* It is the same layer as in a cell for the builder's platform. */
	SIDE_BOTH,    /* The builder's programs, and the target's libraries. */
};

/* box/prepare.c has the function for each. */
enum assembly_method {
	ASSEMBLE_PACKAGES,
	ASSEMBLE_PACKAGES_BY_ROLE, /* See box/roles.h. */
	ASSEMBLE_WHEELS,
	ASSEMBLE_COMPILER,
	ASSEMBLE_TOOLKIT,
	ASSEMBLE_SUPPORT,
	ASSEMBLE_ROOT,
	ASSEMBLY_METHODS,
};

/*
 * A layer's id covers its pins, its sections of profiles/layers.ini, its `embedded` files and the
 * ids of the layers that it is `made_from`. These bits add to that; box/box.c has the details.
 */
enum id_input {
	ID_ROLES = 1 << 0,    /* Which of its packages the recipe names. */
	ID_PYTHON = 1 << 1,   /* Python's minor version. */
	ID_COMPILER = 1 << 2, /* The compiler's family, C++ runtime and ABI. */
	ID_TOOLKIT = 1 << 3,  /* The toolkit's release, and what it borrows from `packages`. */
	ID_ROOT = 1 << 4,     /* The layers that it links to, and the shim's settings. */
};

enum layer_mount {
	MOUNTED_BY_NAME,    /* At /opt/cudabox/NAME. */
	MOUNTED_AS_TOOLKIT, /* At /usr/local/cuda. */
	MOUNTED_AS_ROOT,    /* Its folders are /usr, /etc and /var. */
};

/* What a clean box, which only runs outputs, has of a layer. */
enum in_clean_box {
	CLEAN_LACKS_IT,
	CLEAN_HAS_IT,
	CLEAN_BORROWS_LIBRARIES, /* It is not mounted, but the root holds its run-time libraries. */
};

struct layer_row {
	/* In keys, manifests, the store and the box; also the name of its sections in profiles. */
	const char *name;
	bool (*is_in)(const struct cell *cell);
	/* Pushes the packages or requirements that the recipe names for it. May be NULL. */
	void (*list_asked)(struct strvec *asked, const struct cell *cell);
	/* The key in the cell's section of profiles/glibc.ini that lists packages to add. */
	const char *glibc_packages;
	/* A folder of cudabox's source that goes in. Beside packages it becomes share/cudabox. */
	const char *embedded;

	enum layer layer;
	enum pinned_from pinned_from;
	enum stage stage;
	enum layer_asks asks;
	enum layer_side side;
	enum key blamed; /* The recipe's key that an error in pinning points to. */
	enum assembly_method assembly;
	unsigned id_inputs; /* Bits of enum id_input. */
	enum layer_mount mount;
	enum in_clean_box in_clean_box;

	/* Pinning. */

	bool is_pinned_last;	   /* In its stage; a recipe seldom gets this layer wrong. */
	bool keeps_previous;	   /* When its key changes, the pins that still fit stay. */
	bool without_dependencies; /* Of its conda-forge packages. */
	bool counts_on_driver;	   /* Its conda-forge packages may need the cell's CUDA driver. */

	/* Assembling. */

	/* The layers that must be there first. Damage to one that it is `made_from` taints it. */
	bool made_from[LAYERS_ALL], also_needs[LAYERS_ALL];
	bool is_made_from_all; /* As `made_from`, but ID_ROOT says which ids go into its own. */
	bool is_slow;	       /* It begins before the others, as soon as it can. */
	bool keeps_owners;     /* A wheel may bundle its libraries; see box/owners.h. */
	bool notes_overwrites; /* The user is told if one package replaces another's file. */

	/* In the box. */

	bool is_for_host_only;	/* No box has it: its programs run from the store's trees. */
	bool is_for_tests_only; /* The build does not see it, and the build's key leaves it out. */
	bool sets_variables;	/* Its section of profiles/variables.ini applies. */
};

/*
 * The order of the rows is the order in which layers are listed in messages, pinned, fetched and
 * mounted, set their variables, and go into another's id. A layer stands only on earlier rows.
 */
extern const struct layer_table {
	const struct layer_row *items;
	size_t count;
} all_layers;

const struct layer_row *layer_row(enum layer layer);
const char *layer_name(enum layer layer);
bool layer_is_pinned(enum layer layer);
/* Whether `below` must be there before `layer` can be assembled. */
bool layer_stands_on(enum layer layer, enum layer below);
/* Fills an empty list with the packages or requirements that the recipe names for the layer. */
void layer_list_asked(struct strvec *asked, const struct cell *cell, enum layer layer);
