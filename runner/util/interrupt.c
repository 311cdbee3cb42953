#include "util/interrupt.h"

#include <signal.h>
#include <time.h>

static volatile sig_atomic_t caught;
static bool postponed;

static void note_signal(int number)
{
	caught = number;
}

static void ignore_signal(int number)
{
	(void)number;
}

void interrupt_catch(void)
{
	struct sigaction old, action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* nohup ignores SIGHUP for us. */
	if (sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	/* Writes fail instead. Unlike SIG_IGN, a handler does not pass to the programs we start. */
	action.sa_handler = ignore_signal;
	sigaction(SIGPIPE, &action, NULL);
	sigaction(SIGXFSZ, &action, NULL);
	/* An inherited SIG_IGN would lose our children's exit statuses. */
	signal(SIGCHLD, SIG_DFL);
}

void interrupt_postpone(bool on)
{
	postponed = on;
}

int interrupt_check(struct error *err)
{
	if (!caught || postponed)
		return 0;
	fail(err, "interrupted");
	return fail_as(err, ERROR_INTERRUPTED);
}

void interrupt_finish(void)
{
	if (caught) {
		signal(caught, SIG_DFL);
		raise(caught);
	}
}

static double seconds_by(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_now(void)
{
	return seconds_by(CLOCK_MONOTONIC);
}

double clock_calendar(void)
{
	return seconds_by(CLOCK_REALTIME);
}
