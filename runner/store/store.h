/*
 * The store. Everything in it is named by a hash, made in a scratch folder and published by
 * rename; nothing published ever changes. No lock is needed for any of this to be right.
 */
#pragma once

#include <stdint.h>

#include "recipe/settings.h"
#include "util/scratch.h"

#define STORE_ARCHIVES "archives" /* By sha256. */
#define STORE_PARTIAL "partial"	  /* Downloads to resume, by the sha256 that they should have. */
#define STORE_TREES "trees"	  /* Archives unpacked, by the same sha256. */
#define STORE_LAYERS "layers"
#define STORE_CACHES "caches"	/* The solver's and the compilers'. These do change. */
#define STORE_RECORDS "records" /* For each layer, what integrity.h checks it by. */
#define STORE_USED "used"	/* When runs last used what; see claim.h. */
#define STORE_PARTIAL_SUFFIX ".partial"

struct store {
	const struct settings *settings;
	struct scratch scratch;
};

/* Touches nothing yet: a run that only reads leaves no trace. */
#define STORE_INIT(settings)           \
	{                              \
		settings, SCRATCH_INIT \
	}

/* Makes the store and this run's scratch folder. Call it before any worker needs them. */
int store_begin(struct store *store, struct error *err);
/* The same, on a disk that may be too full even for that. */
int store_begin_removing(struct store *store, struct error *err);
void store_clear(struct store *store);

/* In the shared store if that has it, else in our own. */
char *store_locate(const struct settings *settings, const char *area, const char *name);
char *store_path(const struct store *store, const char *area, const char *name);
bool store_has(const struct store *store, const char *area, const char *name);
/* Flushes what was staged to disk. It comes before publishing a folder. */
int store_sync(const struct store *store, struct error *err);
/* If another run has published the name first, that is success too. */
int store_publish(const struct store *store, const char *staged, const char *area, const char *name,
		  struct error *err);
/* Fails, with errnum ENOSPC, unless the store's file system has that much room. */
int store_check_room(const struct store *store, uint64_t bytes, struct error *err);
/* True the first time that this store is asked about a topic. */
bool store_first_time(const struct store *store, const char *topic);
