/*
 * Ctrl-C, SIGTERM and SIGHUP only set a flag. Long loops look at it and fail, so that children
 * are ended and staging is removed on the way out.
 */
#pragma once

#include <stdbool.h>

#include "util/error.h"

/* No wait may last longer than this without a look at the flag. */
enum { INTERRUPT_POLL_MS = 100 };

void interrupt_catch(void);
/* Fails with ERROR_INTERRUPTED once a signal has come. */
int interrupt_check(struct error *err);
/* While this is on, interrupt_check() does not fail: for work that must not stop halfway. */
void interrupt_postpone(bool on);
/* If a signal came, ends the process by it, as callers of a program expect. */
void interrupt_finish(void);

/* Seconds on a clock that never jumps. */
double clock_now(void);
/* Seconds since 1970, for times that other processes and machines compare. */
double clock_calendar(void);
