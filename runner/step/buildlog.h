/*
 * build.log while it is written. Past a limit only its end is kept, so a flood cannot fill the
 * disk. Credentials are hidden before they reach it or the console.
 *
 * It has what a step printed, without colours, and with the host's path wherever a place in a file
 * is named. All other paths stay the box's, so that its commands work in `shell --failed`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "step/step_paths.h"
#include "step/step_view.h"

#define BUILDLOG_LIMIT 50000000
#define BUILDLOG_TAIL 1000000

struct buildlog {
	int fd;
	uint64_t size;		     /* Of all the current step's output, kept or not. */
	struct strbuf pending;	     /* What has not been searched for credentials and paths yet. */
	struct strbuf tail;	     /* Past the limit: the latest output. */
	struct strbuf own, own_tail; /* The same output with the box's own paths, for diagnosis. */
	struct step_paths *paths;    /* Borrowed; or NULL. */
	struct step_view view;
	bool verbose, step_failed;
	const char *step;
	double started; /* When the step began, by clock_now(). */
};

#define BUILDLOG_INIT                                                                      \
	{                                                                                  \
		.fd = -1, .pending = STRBUF_INIT, .tail = STRBUF_INIT, .own = STRBUF_INIT, \
		.own_tail = STRBUF_INIT, .view.last_line = STRBUF_INIT                     \
	}

/* With `verbose`, lines also go to the console; otherwise the last one shows in the status. */
int buildlog_open(struct buildlog *log, const char *path, bool verbose, struct error *err);
int buildlog_start_step(struct buildlog *log, const char *step, const char *script,
			struct error *err);
/*
 * For a step in a box, once it has been started. Both must last until it ends. With no
 * `build_tree`, no objects are counted.
 */
void buildlog_watch(struct buildlog *log, struct step_paths *paths, const char *build_tree);
/* A sandbox_listener. */
int buildlog_listen(const char *bytes, size_t length, void *log, struct error *err);
int buildlog_end_step(struct buildlog *log, int status, struct error *err);
/* Ends a step that was stopped halfway, and keeps what it had printed. */
void buildlog_cut_step(struct buildlog *log);
/*
 * Ends the log with the reason, of one line, for a failure that is not a step's. Otherwise the last
 * step's output would be taken for the cause.
 */
int buildlog_refuse(struct buildlog *log, const char *reason, struct error *err);
/* Adds the output of the step that has just ended, with the paths that it printed. */
int buildlog_read_step(const struct buildlog *log, struct strbuf *text, struct error *err);
void buildlog_clear(struct buildlog *log);
