/*
 * Turns at making a store entry, so that runs that race do each piece of work once.
 *
 * A turn only saves work: the store is right without it. So nothing here fails, and where the file
 * system has no locks or no hard links, everyone gets every turn.
 *
 * Each holder has a file, which it keeps locked, and touches while its work gets on. A turn is a
 * hard link to that file. So anyone can tell that a holder has died, by the lock, or that it is
 * stopped or stalls, by the time. Workers that a holder starts act in its name.
 */
#pragma once

#include "store/store.h"
#include "util/strvec.h"
#include "util/worker.h"

struct turns {
	const struct store *store;
	char *path; /* Our file. */
	int fd;	    /* -1 if there are to be no turns. */
	double touched;
	char *holder;	      /* Who had the last turn that we did not get, in words. */
	double waiting_since; /* 0 until turns_say_waiting() is called. */
	bool has_said;
};

/* store_begin() must have been called. */
struct turns turns_open(const struct store *store);
/* Gives back all turns. */
void turns_clear(struct turns *turns);

/*
 * Never waits. True if the turn is ours, now or already. The last holder may have done the work, so
 * look for it after this call.
 */
bool turns_take(struct turns *turns, const char *name);
void turns_give_back(const struct turns *turns, const char *name);
/* Shows that the work gets on. Without this for `timeout` seconds, others take our turns over. */
void turns_keep(struct turns *turns);
/* Call it again and again while there is only waiting to do. `what` is, say, "fetching zlib". */
void turns_say_waiting(struct turns *turns, const char *what);

/*
 * For work that cannot be shared out: waits for all those turns, and then does `run` in a worker.
 * The names must be sorted, so that no two runs wait for each other.
 */
int turns_run(const struct store *store, const struct strvec *names, const char *what,
	      worker_main *run, void *argument, struct error *err);
