/* What the console shows of a step while it runs: its progress, and with `verbose` its output. */
#pragma once

#include "inspect/host_paths.h"
#include "step/headway.h"

struct step_view {
	const char *step;
	bool verbose;
	struct host_paths *paths; /* Borrowed; or NULL. */
	struct headway headway;
	struct strbuf last_line;
	enum style severity; /* See inspect/paint.h. */
	double started;	     /* When the step began, by clock_now(). */
	double shown;	     /* When the status was last drawn. */
};

/* Whether step_view_show() has a use for the output's styles. */
bool step_view_wants_colours(const struct step_view *view);
/* For whole lines, or for nothing while the step is silent. It may change the output. */
void step_view_show(struct step_view *view, struct styled *output);
void step_view_clear(struct step_view *view);
