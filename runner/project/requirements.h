/* What a Python project asks for: this fills in a cell's wheel.requires and wheel.dependencies. */
#pragma once

#include "project/backend.h"
#include "project/late_needs.h"
#include "store/store.h"

/*
 * Reads them from pyproject.toml, as patched, once STAGE_EARLY is locked. `topics` gets what only
 * the build backend can tell; requirements_recall() and requirements_ask() are for that.
 */
int requirements_read(struct cell *cell, const struct lock *lock, struct store *store,
		      struct backend_topics *topics, struct error *err);
/* The list of what the sdist that is unpacked in `top` declares that its build needs. */
json_t *requirements_of_sdist(const struct box *box, const struct store *store, const char *top,
			      struct error *err);

/* One cell's turn with its backend, once STAGE_MAIN is locked. */
struct asking {
	struct cell *cell;
	const struct lock *lock;
	struct store *store;
	struct backend_topics topics;
	struct late_needs
		needs; /* From the answer. While any is unmet, the cell gets no dependencies. */
};

void asking_clear(struct asking *asking);

/*
 * Takes the backend's last answer if nothing has changed that the backend read or that git could
 * tell it; `recalled` says whether so. If not, `edited` gets those of the changed files whose names
 * suggest that they list requirements.
 */
int requirements_recall(struct asking *asking, bool *recalled, struct strvec *edited,
			struct error *err);
/* Asks the backend, in the box, and keeps its answer in the store. */
int requirements_ask(struct asking *asking, struct error *err);
