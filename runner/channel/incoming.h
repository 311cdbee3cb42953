/*
 * The two ways in which pins' archives are downloaded: by libcurl, or by their channel's program.
 * Each runs in a worker, and signals an archive's hash once it is whole and checked.
 *
 * The archive is then still in the run's scratch folder, where nothing else can change it. So it
 * can be unpacked from there without another check. It is not yet synced.
 */
#pragma once

#include "channel/channel.h"
#include "store/turns.h"

struct incoming {
	const struct store *store;
	const struct pins *pins; /* For a program, they are all of one channel. */
	struct turns *turns;	 /* They are kept for as long as bytes come. */
	/* Asked just before a pin's download would begin. If false, that pin is left out. */
	bool (*may_begin)(const struct pin *pin, void *context);
	void *context;
};

char *incoming_path(const struct store *store, const struct pin *pin);
bool incoming_needs_program(const struct store *store, const struct pin *pin);
/* These are workers' functions, and take a struct incoming. */
int incoming_by_curl(void *argument, struct error *err);
int incoming_by_program(void *argument, struct error *err);

/* Fails with ERROR_WRONG_CONTENTS if the file has another hash, ERROR_NOT_FOUND if it is absent. */
int incoming_check(const char *path, const struct pin *pin, struct error *err);
/* Adds the cure to a failure to get a pin from the mirror, if the mirror may be at fault. */
int incoming_blame_mirror(struct error *err);
