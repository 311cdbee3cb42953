/* A set of pins: the archives that were chosen for one slot, and what was asked for. */
#pragma once

#include "channel/slot.h"
#include "store/pin.h"

enum { SLOT_UNKNOWN = -1 };

/*
 * What a cell asks for in one slot. lock/keys.h makes it, and prints it as the set's key. A field
 * that does not apply is NULL.
 */
struct key_fields {
	/* SLOT_ORIGIN for every origin, SLOT_USE for every use; SLOT_UNKNOWN for no known form. */
	int slot;
	/* The compiler's family, an origin's address, a use's name, or an unknown key's first word.
	 */
	char *name;
	char *version; /* Of the compiler or the toolkit, as exact as the recipe gives it. */
	char *glibc;
	char *platform; /* NULL for platform_default(). */
	char *gcc;	/* The version whose C++ library clang uses. */
	char *from;	/* The channels that the recipe allows for the toolkit; or a folder. */
	char *cuda;	/* The minor version that packages and wheels must fit. */
	char *python;
	char *beside; /* The conda-forge packages that wheels are installed beside. */
	char *index;
	char *rev;
	char *sha256;
	char *items;	 /* The libraries, packages or requirements, with ", " between. */
	char *torch_use; /* What the toolkit must have for torch; see recipe/torch.h. */
	char *arch; /* The GPU arch that had a say in the versions of the toolkit's libraries. */
	bool has_all_libraries; /* The toolkit's `items` include "all". */
};

void key_fields_clear(struct key_fields *fields);

struct pinsets {
	struct pinset *items;
	size_t count;
};

struct pinset {
	char *key; /* `asked`, printed. */
	struct key_fields asked;
	struct pins pins;
	char *release;	    /* CUDA from NVIDIA: its label, such as 12.6.3. Else NULL. */
	char *version;	    /* Of nvcc, or of the compiler. Else NULL. */
	bool has_cxx;	    /* Packages: one that the recipe names needs libstdc++. */
	bool old_abi;	    /* pip: its torch has the C++ ABI from before gcc 5. */
	struct strvec tags; /* A git origin with its history: "ID NAME". */
	char *tag_id;	    /* A git origin whose `rev` is the id of a tag, not of the commit. */
	/* pip: for each pin that is an sdist, the set that it is built with. Its key is the pin's
	 * name. */
	struct pinsets sdists;
	/* A folder of [use]. */
	struct strvec needs; /* What its libraries need that neither it nor every system has. */
	struct strvec holds; /* The packages of [use] in profiles/layers.ini that it has. */
	char *newer_cxx;     /* "FILE needs GLIBCXX_N", if the glibc's C++ runtime is too old. */

	/* These tell when to pin anew, so a manifest has none of them. Each may be NULL. */
	json_t *inputs;	     /* prefetch: a record of source/reads.h. Locks of 0.1.0 have none. */
	json_t *used_pins;   /* prefetch: what drift_used_pins() gave when it ran. */
	json_t *passed_over; /* pip: file -> sha256, where pip preferred another index's file. */
	/* CUDA: it was chosen for its key's archs, and may not serve a cell with other archs. */
	bool for_key_only;
	struct strvec unindexed; /* pip: the files that `pip_index` held with no page for them. */
	struct strvec
		backend_asks; /* pip: requirements beyond the key's; see project/late_needs.h. */

	/* No file has these. */
	char *outdated;	       /* Why the set is to be pinned again, or NULL. */
	struct pins preferred; /* Versions for packages that it will then gain. */
};

void pinset_clear(struct pinset *set);
/* Adds the set's pins, and those that its sdists are built with. */
void pinset_list_all(const struct pinset *set, struct pins *pins);

const struct pinset *pinsets_find(const struct pinsets *sets, const char *key);
void pinsets_clear(struct pinsets *sets);

/* The sets of one cell, borrowed from a lock; NULL for the slots that it does not have. */
struct cell_pins {
	const struct pinset *of[SLOTS];
};
