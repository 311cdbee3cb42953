/*
 * Runs cells side by side under one budget of jobs. Each cell is told of all the jobs, and its
 * compiles take turns with those of the others; see box/jobs.h. Boxes are prepared one after
 * another, while the cells that have theirs build. One cell's failure stops no other, unless
 * fail_fast asks.
 */
#pragma once

#include "record/result.h"
#include "step/attempt.h"

enum task_state {
	TASK_UNPREPARED,
	TASK_PREPARING, /* Its box is being provisioned. */
	TASK_PREPARED,
	TASK_BUILDING, /* Or testing. */
	TASK_ENDED,
};

/* A cell that has work to do. */
struct task {
	struct result *result; /* Its verdict, time and problem are filled in. */
	struct box box;
	struct box needed;	/* To provision: less than `box` for a clean test alone. */
	bool reuses_build;	/* Only the test is due. */
	void *context;		/* For `build`. */
	struct attempt attempt; /* Its jobs are set before `build` is called. */

	enum task_state state;
	double started; /* When it entered that state, by clock_now(). */
	char *status;	/* Its worker's latest status line, or NULL. */
};

struct schedule {
	struct task *items;
	size_t count;
	const struct store *store;
	/* Runs in a worker. Failing with EXIT_FAILED means that the cell failed; else it is an
	 * error. */
	int (*build)(const struct task *task, struct error *err);
	int jobs;
	bool fail_fast;
	bool alone; /* The run has one cell: its lines are shown as they are, not under its name. */
};

/*
 * There must be a task, and all attempts must have the same run_dir. Fails only when it is
 * interrupted, or cannot write there or start a process.
 */
int schedule_run(struct schedule *schedule, struct error *err);

void schedule_clear(struct schedule *schedule);
