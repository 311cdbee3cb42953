/*
 * A slot for each job of the run. To hold one is to lock a byte of a file that all cells see, so a
 * holder that is killed frees it. Those who wait stand in the kernel's queue for another byte, the
 * gate, and only the one who has the gate looks for a free slot.
 */
#pragma once

#include "shim.h"

struct slots {
	int count;
	int fd;
	int bell; /* A FIFO, which is written to when slots are given back. */
	bool *is_ours;
};

/* What other processes hold. */
struct census {
	int held;
	int hopeful; /* The holders that have called slots_hope(). */
	/* The threads that have yet to grow: each counts as 1 when it starts, and later as less. */
	double young;
};

/* False if the folder cannot be written, or its file system has no locks. */
bool slots_open(struct slots *slots, const char *folder, int count);
void slots_close(struct slots *slots);

/* Whether a process that has started this one holds a slot. */
bool slots_held_by_ancestor(const struct slots *slots);
struct census slots_census(const struct slots *slots);

/* Waits until all who came earlier have left the queue. */
void slots_queue(const struct slots *slots);
void slots_leave_queue(const struct slots *slots);
bool slots_have_queue(const struct slots *slots);
/* Returns when a slot has been given back, or after a moment. */
void slots_await_change(const struct slots *slots);

/* Takes a slot if one is free, for that many threads. */
bool slots_take(struct slots *slots, int threads);
/* Tells the others whether this holder is about to take more slots. */
void slots_hope(const struct slots *slots, bool hopes);
/* Between these two, no other holder takes further slots. */
void slots_begin_sharing(const struct slots *slots);
void slots_end_sharing(const struct slots *slots);
void slots_give_back(struct slots *slots);

/* The bytes that a thread is expected to need, as the run has last set it; or 0. */
uint64_t slots_expected_memory(const struct slots *slots);
void slots_expect_memory(const struct slots *slots, uint64_t bytes);
