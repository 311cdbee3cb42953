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

struct error {
	enum exit_status status;
	int errnum;
	char message[3000];
};

#define ERROR_INIT               \
	{                        \
		EXIT_DONE, 0, "" \
	}

void error_set(struct error *err, enum exit_status status, int errnum, const char *format, ...)
	PRINTF(4, 5);
void error_prepend(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_append(struct error *err, const char *format, ...) PRINTF(2, 3);

/* Inline, so that compilers and analysers can see what the macros below return. */
static inline int failure(void)
{
	return -1;
}

#define fail(err, ...) (error_set(err, EXIT_HOST, 0, __VA_ARGS__), failure())
#define fail_errno(err, ...) (error_set(err, EXIT_HOST, errno, __VA_ARGS__), failure())
#define fail_usage(err, ...) (error_set(err, EXIT_USAGE, 0, __VA_ARGS__), failure())
#define fail_check(err, ...) (error_set(err, EXIT_FAILED, 0, __VA_ARGS__), failure())
/* Puts "context: " before the message. */
#define fail_wrap(err, ...) (error_prepend(err, __VA_ARGS__), failure())
/* Puts the cure on a line of its own after the message. */
#define fail_hint(err, ...) (error_append(err, __VA_ARGS__), failure())

/* Reports a broken invariant and aborts. */
_Noreturn void bug(const char *format, ...) PRINTF(1, 2);
