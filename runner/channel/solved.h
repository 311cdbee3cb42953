/*
 * The solver's recent answers, kept beside its index, so that runs that lock at once solve each
 * question once.
 *
 * A run must see the channel as it is when the run starts, or later. So an answer bears the time at
 * which its index was renewed, and serves only the runs that had started by then.
 */
#pragma once

#include "store/store.h"
#include "util/json.h"
#include "util/process.h"

/* A digest of all that the process will be told, but for the run's own folders. */
struct sha256 solved_key(const struct process *process, const struct store *store);
/* `dir` is the folder of the index. NULL if no answer serves this run. */
json_t *solved_find(const char *dir, const struct sha256 *key, const struct store *store);
void solved_keep(const char *dir, const struct sha256 *key, const json_t *answer);
/* Call it just before the index is renewed. It also removes old answers. */
void solved_note_renewal(const char *dir);
