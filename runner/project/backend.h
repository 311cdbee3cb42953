/* Asking a Python project's build backend, in the cell's box, what it and its wheel will need. */
#pragma once

#include "box/box.h"

/* What the backend is to be asked. */
struct backend_topics {
	bool build_needs;  /* What it asks for beyond build-system.requires. */
	bool dependencies; /* Of the wheel. */
};

/* The QUESTION of runner/python/backend_needs.py. */
json_t *backend_question(const struct cell *cell, struct backend_topics topics);
/*
 * Returns its ANSWER. `inputs` gets the record of what the backend read; see source/reads.h. The
 * box's layers and origins must be in the store.
 */
json_t *backend_answer(const struct box *box, const struct store *store, const json_t *question,
		       json_t **inputs, struct error *err);
