/*
 * Turns the shim's notes on one step's compiles into a cell's timeline. box/inside/timeline.h has
 * their form. The build can write them too, so nothing in them is trusted.
 */
#pragma once

#include "record/run_record.h"
#include "record/timeline.h"
#include "util/file.h"

struct timed_step {
	struct step_record *record; /* Has its times, and gets its counts of compiles. */
	size_t index;		    /* Among the cell's steps. */
	const char *build;	    /* /build, as programs in the box spell it. */
};

/* Adds the sound notes to the timeline, until that is full. */
void step_timeline_parse(struct timeline *timeline, const struct timed_step *step,
			 struct bytes notes);
/* The same for the notes in a work folder, which it removes. */
void step_timeline_take(struct timeline *timeline, const struct timed_step *step, const char *work);
