/*
 * The builds of used recipes, in the store. The outputs of one are a snapshot among the trees, so
 * they are checked and collected as any other. A folder among the caches, named by the build's key,
 * says which snapshot that is, and has the log.
 */
#pragma once

#include "box/box.h"
#include "source/source.h"

struct used_build {
	struct sha256 key;
	struct sha256 outputs;
	json_t *manifest;
};

void used_build_clear(struct used_build *build);

/* The source must have been hashed, and the uses of the box's cell built. */
struct sha256 used_build_key(const struct box *box, const struct source *source);

/* Claims the build with `build->key`, and fills in the rest. False if the store has no sound one.
 */
bool used_build_recall(struct used_build *build, const struct box *box, const struct store *store);

/*
 * Waits until no other run is making this build. Returns a descriptor that keeps others waiting
 * until it is closed. On a file system without locks nobody waits, and both runs build.
 */
int used_build_take_turn(const struct sha256 *key, const struct cell *cell,
			 const struct store *store, struct error *err);

/* `folder` is that of an attempt. Returns the path of the store's copy of its log, or NULL. */
char *used_build_keep_log(const struct sha256 *key, const char *folder, const struct store *store);
/* Puts the outputs of an attempt that has passed into the store, under that key. */
int used_build_keep(const struct sha256 *key, const char *folder, const struct store *store,
		    struct error *err);
/* The same without a key, so that no run finds them. `outputs` gets the name of their tree. */
int used_build_keep_outputs(const char *folder, const struct store *store, struct sha256 *outputs,
			    struct error *err);
