/* What updating a lock and checking it are both told. */
#pragma once

#include "lock/lock.h"
#include "store/store.h"

/* Appends to `change` what has changed on this machine since the set was pinned, if anything. */
typedef int lock_comparer(void *context, const struct cell *cell, int slot,
			  const struct pinset *set, struct strbuf *change, struct error *err);

/* What only running a project's code would tell of a cell. */
struct lock_unknowns {
	bool prefetch;
	bool dependencies; /* Of its wheel, and so the key of LAYER_TEST_PIP. */
};

struct lock_update {
	const struct recipe *recipe;
	const struct matrix *matrix;
	/* Only these cells are resolved. The used cells of the selected ones come after those. */
	const struct selection *selection;
	bool selects_all; /* No cell of the matrix is left out of the selection. */
	bool upgrade;
	bool runs_nothing; /* No code of a project or a package may run, in or out of a box. */
	struct lock_unknowns *unknowns; /* For each selected cell: what `runs_nothing` hides. */
	bool completes; /* A prefetch pin without a record of its inputs gets one. */
	enum stage stage;
	/* Runs a cell's prefetch step, which takes a box. */
	int (*prefetch)(const struct cell *cell, const struct lock *lock, struct store *store,
			struct pinset *set, struct error *err);
	/* Reads an sdist, or builds it, which takes a box. */
	int (*study_sdist)(const struct cell *cell, const struct lock *lock, struct store *store,
			   struct sdist_study *study, struct error *err);
	/* Pins the folder in one of a cell's slots of uses. */
	int (*pin_folder)(const struct cell *cell, int slot, struct store *store,
			  struct pinset *set, struct error *err);
	lock_comparer *compare;
	void *context; /* For `compare`. */
};
