/*
 * timeline.tsv: when each compile and link of a cell's build ran. It is kept apart from run.json,
 * which is read many times in a run, since it may have many thousands of lines.
 */
#pragma once

#include <stdbool.h>

#include "util/error.h"

enum { TIMELINE_MAX = 200000, TIMELINE_THREADS_MAX = 1024 };

enum call_kind {
	CALL_COMPILED,
	CALL_CACHED,
	CALL_LINKED,
	CALL_PROBE, /* A build system's trial, however it ended. */
	CALL_FAILED,
	CALL_KINDS,
};

extern const char *const call_kind_names[CALL_KINDS];
/* CALL_KINDS if there is none of that name. */
enum call_kind call_kind_named(const char *name);

/* One run of a compiler. */
struct compiler_call {
	size_t step;	       /* An index into the steps of run.json. */
	double start, seconds; /* `start` counts from the start of that step. */
	enum call_kind kind;
	int threads;
	char *file; /* The source, or what a link made; as record_field() gives it. */
};

/* A zeroed one is empty. */
struct timeline {
	struct compiler_call *items;
	size_t count;
};

/* An empty timeline leaves no file. */
int timeline_write(const struct timeline *timeline, const char *folder, struct error *err);
/* Fills an empty timeline. A missing file has no lines, and damaged lines are passed over. */
void timeline_read(struct timeline *timeline, const char *folder);
void timeline_clear(struct timeline *timeline);
