/*
 * A function that can fail takes a struct error last and returns -1 (or NULL). The struct owns
 * nothing and fits in one atomic pipe write, so it can cross a fork.
 */
#pragma once

#include <errno.h>

#include "util/memory.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1, /* A build, test or comparison failed. */
	EXIT_USAGE = 2,	 /* Wrong use, or a wrong recipe. */
	EXIT_HOST = 3,	 /* The host, the network or the store failed. */
};

/* What went wrong, for callers that act on it. They never look into the message. */
enum error_kind {
	ERROR_OTHER,
	ERROR_INTERRUPTED,     /* By Ctrl-C or another signal. */
	ERROR_DISK_FULL,       /* Or a quota is used up. */
	ERROR_MISSING_LIBRARY, /* The host lacks a library that cudabox itself needs. */
	ERROR_ON_KEPT_TREE,    /* A build failed that went on from an earlier one's tree. */
	ERROR_IN_TEST,	       /* The recipe's test failed. */
	ERROR_STALE_LOCK,      /* The lock would have to change, and may not. */
	ERROR_NOT_SUBMITTED,   /* Slurm refused a job, so it is safe to submit it again. */
	ERROR_NOT_FOUND,       /* A channel or server answered, and lacks what was asked for. */
	ERROR_UNREACHABLE,     /* A channel or server gave no usable answer. */
	ERROR_MISFIT, /* A channel has the library, but no build of it that fits the cell. */
	ERROR_WRONG_CONTENTS, /* A download has another hash or size than it should have. */
};

enum { ERROR_MESSAGE_SIZE = 3000, ERROR_FIXES_SIZE = 1000 };

struct error {
	enum exit_status status;
	enum error_kind kind;
	int errnum; /* What a failed system call left in errno; else 0. */
	/* One line that says what went wrong, and then any lines of advice. */
	char message[ERROR_MESSAGE_SIZE];
	/* Edits of the recipe that may mend it, as recipe/fix.h writes them; else "". */
	char fixes[ERROR_FIXES_SIZE];
};

#define ERROR_INIT                  \
	{                           \
		.status = EXIT_DONE \
	}

void error_set(struct error *err, enum exit_status status, int errnum, const char *format, ...)
	PRINTF(4, 5);
void error_prepend(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_append(struct error *err, const char *format, ...) PRINTF(2, 3);

/* The first line of the message, which the caller frees. */
char *error_summary(const struct error *err);
/* The lines after the first; NULL if there are none. */
const char *error_advice(const struct error *err);

/* Inline, so that compilers and analysers can see what the macros below return. */
static inline int failure(void)
{
	return -1;
}

#define fail(err, ...) (error_set(err, EXIT_HOST, 0, __VA_ARGS__), failure())
#define fail_errno(err, ...) (error_set(err, EXIT_HOST, errno, __VA_ARGS__), failure())
#define fail_usage(err, ...) (error_set(err, EXIT_USAGE, 0, __VA_ARGS__), failure())
#define fail_check(err, ...) (error_set(err, EXIT_FAILED, 0, __VA_ARGS__), failure())
/* Gives the error that has just been set its kind. */
#define fail_as(err, its_kind) ((err)->kind = (its_kind), failure())
/* Puts "context: " before the message. */
#define fail_wrap(err, ...) (error_prepend(err, __VA_ARGS__), failure())
/* Puts the cure on a line of its own after the message. */
#define fail_advise(err, ...) (error_append(err, __VA_ARGS__), failure())

/* Reports a broken invariant and aborts. */
_Noreturn void bug(const char *format, ...) PRINTF(1, 2);
