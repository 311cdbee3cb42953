/* The installs into one environment take turns, and so does putting back what one has changed. */
#pragma once

#include "install/target.h"

struct turn {
	int kept_fd;   /* Locks what is kept for the environment. */
	int prefix_fd; /* Locks the environment itself, against those who keep theirs elsewhere. */
};

#define TURN_INIT      \
	{              \
		-1, -1 \
	}

/* Makes the folder of what is kept for the environment, and waits until no other install has it. */
int turn_take(struct turn *turn, const struct target *target, struct error *err);
/*
 * Runs the task "install", as target_ask() does. Its script outlives a cudabox that is killed, and
 * keeps the turn until it has put things back.
 */
json_t *turn_install(const struct turn *turn, const struct target *target, json_t *arguments,
		     struct error *err);
void turn_clear(struct turn *turn);
