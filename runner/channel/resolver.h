/*
 * What a channel is given when it is asked to pin a set. A channel that answers, but lacks what is
 * asked for, fails with ERROR_NOT_FOUND; one that cannot be reached, with ERROR_UNREACHABLE; one
 * that has no build of a library that fits the cell, with ERROR_MISFIT.
 */
#pragma once

#include "channel/pinset.h"
#include "store/store.h"

/* What the channels remember while one lock is being made. */
struct resolver {
	struct store *store;
	char *micromamba; /* The program, once it has been found or fetched. */
	/* NVIDIA's manifests and indexes by path; JSON null for one that the server lacks. */
	json_t *documents;
	/* Why NVIDIA's server could not be reached. It is not tried again after that. */
	struct error nvidia_down;
	bool said_unreachable; /* The user has been told that a channel was passed over for that. */
};

void resolver_clear(struct resolver *resolver);

/* What only reading or building an sdist can tell. */
struct sdist_study {
	const struct pin *sdist; /* It is in the store. */
	/* The wheels to build it with. NULL to build nothing, and learn what it declares. */
	const struct pinset *build;
	struct strvec needs; /* Gets the build requirements that `build` does not meet. */
	char *metadata;	     /* Gets the wheel's, if there are none of those. */
};

static inline void sdist_study_clear(struct sdist_study *study)
{
	strvec_clear(&study->needs);
	cleanup_free(&study->metadata);
}

/* What a cell needs for one slot. */
struct request {
	/* Borrowed, and no part of the request: channels update it even if the request is const. */
	struct resolver *resolver;
	const struct cell *cell;
	int slot;
	const struct cell_pins *locked; /* The sets that the lock has for the cell so far. */
	/* The set that the new one replaces, or NULL. Its pins are kept where they still fit. */
	const struct pinset *previous;
	int (*study)(void *context, struct sdist_study *study, struct error *err);
	void *context; /* For `study`. */
	/* If the set is for the build of an sdist: its name, and the request that needs it. */
	const char *building;
	const struct request *outer;
};

/* The origin of a request whose slot is an origin's. */
const struct origin *request_origin(const struct request *request);
/* The names of the channels that the recipe, or else the settings, allow for the toolkit. */
const struct strvec *request_cuda_from(const struct request *request);
bool request_may_use(const struct request *request, const char *channel);

#define fail_lacking(err, ...) (fail_usage(err, __VA_ARGS__), fail_as(err, ERROR_NOT_FOUND))
#define fail_misfit(err, ...) (fail_usage(err, __VA_ARGS__), fail_as(err, ERROR_MISFIT))
