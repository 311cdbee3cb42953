/*
 * What takes the room in the store and the work folder, and removing what is no longer used.
 * Only what cudabox made is listed; see ownership.h.
 */
#pragma once

#include "store/store.h"
#include "util/json.h"

struct holding {
	char *entry; /* AREA/NAME */
	char *path;
	char *label;
	uint64_t bytes; /* On disk. A file with several links counts in equal parts for each. */
	double used;	/* When it was last used, in seconds since 1970. */
	bool by_hand;	/* The user's work is in it, so gc keeps it. */
};

/* The least recently used first. */
struct inventory {
	struct holding *items;
	size_t count;
};

void inventory_take(struct inventory *inventory, const struct settings *settings);
uint64_t inventory_bytes(const struct inventory *inventory);
void inventory_clear(struct inventory *inventory);

struct gc_options {
	double older_than; /* Seconds; negative for no limit. */
	uint64_t max_bytes;
	bool dry_run;
	/* Whether a failed tree that has no mark of a shell was edited all the same. */
	bool (*is_edited)(const char *tree);
};

/*
 * Lists what it removed, or would, and what it keeps for the user's work in it. It spares all that
 * a running cudabox has claimed, and all that a hold keeps.
 */
int inventory_collect(struct inventory *removed, struct inventory *kept, const struct store *store,
		      const struct gc_options *options, struct error *err);
