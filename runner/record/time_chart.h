/*
 * Draws the steps and compiles of cells along one axis of time, in HTML and SVG. A chart's size has
 * a bound, however many compiles it shows.
 */
#pragma once

#include "record/run_record.h"
#include "record/timeline.h"

/* Some of one cell's steps, with their compiles. */
struct track {
	const char *name;
	const struct run_record *record;
	const struct timeline *timeline;
	size_t first_step, end_step; /* From the one, to below the other. */
	double origin;		     /* The time, since 1970, at the axis's zero. */
};

struct tracks {
	struct track *items;
	size_t count;
};

/* The tracks ran side by side, so the chart also shows how many of the run's jobs were busy. */
void time_chart_of_run(struct strbuf *text, const struct tracks *tracks, double seconds, int jobs);
/* The tracks have only their scale in common. */
void time_chart_of_builds(struct strbuf *text, const struct tracks *tracks);
/* Says what the colours mean. */
void time_chart_legend(struct strbuf *text);
/* As text_duration(), but what takes under a second is given in milliseconds. */
struct short_text time_chart_duration(double seconds);
