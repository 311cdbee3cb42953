#include "record/time_chart.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "record/folder.h"
#include "record/report.h"
#include "util/file.h"
#include "util/text.h"

/* A chart is COLUMNS wide. Its longest compiles get a bar with a name; others only fill columns. */
enum { COLUMNS = 500, LANES_MAX = 128, ALL_BARS = 1200, BARS_MIN = 10, TICKS_MAX = 6 };
/* In pixels. */
enum { LANE_HEIGHT = 18, LANE_HEIGHT_MIN = 2, TRACK_HEIGHT = 220 };
#define LABEL_PERCENT 4.0 /* A narrower bar has no room for its name. */

struct chart {
	struct strbuf *text;
	double seconds; /* The length of the axis. */
	size_t bars;	/* How many each track may have. */
};

/* A compile in its place. It takes a lane for each of its threads. */
struct bar {
	const struct compiler_call *call;
	double start, end;
	unsigned char lanes[LANES_MAX / NBBY]; /* A bit for each. */
};

struct bars {
	struct bar *items;
	size_t count;
};

static void bars_clear(struct bars *bars)
{
	cleanup_free(&bars->items);
}

struct short_text time_chart_duration(double seconds)
{
	struct short_text duration = text_duration(seconds);
	if (seconds < 1)
		snprintf(duration.text, sizeof(duration.text), "%.0fms", seconds * 1000);
	return duration;
}

static double start_of_step(const struct track *track, size_t step)
{
	return track->record->steps.items[step].started - track->origin;
}

static double end_of_track(const struct track *track)
{
	size_t last = track->end_step - 1;
	return start_of_step(track, last) + track->record->steps.items[last].seconds;
}

static double percent(const struct chart *chart, double seconds)
{
	return MIN(MAX(100 * seconds / chart->seconds, 0), 100);
}

static int column_at(const struct chart *chart, double seconds)
{
	return MIN((int)(percent(chart, seconds) * COLUMNS / 100), COLUMNS - 1);
}

static void list_bars(struct bars *bars, const struct track *track)
{
	array_each (call, track->timeline) {
		if (call->step < track->first_step || call->step >= track->end_step)
			continue;
		double start = start_of_step(track, call->step) + call->start;
		*array_push(bars) =
			(struct bar){.call = call, .start = start, .end = start + call->seconds};
	}
}

static int compare_starts(const void *a, const void *b)
{
	const struct bar *first = a, *second = b;
	return (first->start > second->start) - (first->start < second->start);
}

static int compare_longest_first(const void *a, const void *b)
{
	double first = ((const struct bar *)a)->call->seconds;
	double second = ((const struct bar *)b)->call->seconds;
	return (first < second) - (first > second);
}

/*
 * Puts each bar into the topmost lanes that are free, adjacent or not, so that an empty lane always
 * is an idle job. Returns how many lanes are used.
 */
static int place_bars(struct bars *bars)
{
	/* Times are kept to the millisecond, so one compile may seem to reach into the next. */
	const double rounding = 0.002;
	double busy_until[LANES_MAX] = {0};
	int used = 0;
	qsort(bars->items, bars->count, sizeof(*bars->items), compare_starts);
	array_each (bar, bars) {
		for (int lane = 0, wanted = bar->call->threads; wanted && lane < LANES_MAX;
		     lane++) {
			bool is_last = lane == LANES_MAX - 1;
			if (busy_until[lane] > bar->start + rounding && !is_last)
				continue;
			setbit(bar->lanes, lane);
			busy_until[lane] = bar->end;
			used = MAX(used, lane + 1);
			wanted--;
		}
	}
	return used;
}

/* For each lane and column, one more than the kind of call there; 0 for none. */
typedef unsigned char lane_columns[COLUMNS];

static void add_path(struct strbuf *text, lane_columns *grid, int lanes, enum call_kind kind)
{
	auto_clear(strbuf) struct strbuf path = STRBUF_INIT;
	for (int lane = 0; lane < lanes; lane++) {
		for (int column = 0, length; column < COLUMNS; column += length + 1) {
			length = 0;
			while (column + length < COLUMNS && grid[lane][column + length] == kind + 1)
				length++;
			if (length)
				strbuf_addf(&path, "M%d %d.5h%d", column, lane, length);
		}
	}
	if (path.len)
		strbuf_addf(text, "<path class=\"%s\" d=\"%s\"/>", call_kind_names[kind],
			    path.data);
}

static void add_merged(const struct chart *chart, const struct bar *bars, size_t count, int lanes)
{
	auto_free lane_columns *grid = xmalloc(lanes * sizeof(*grid));
	for (const struct bar *bar = bars; bar < bars + count; bar++) {
		int first = column_at(chart, bar->start), last = column_at(chart, bar->end);
		for (int lane = 0; lane < lanes; lane++)
			if (isset(bar->lanes, lane))
				memset(&grid[lane][first], (int)bar->call->kind + 1,
				       last - first + 1);
	}
	strbuf_addf(chart->text, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\">",
		    COLUMNS, lanes);
	for (enum call_kind kind = 0; kind < CALL_KINDS; kind++)
		add_path(chart->text, grid, lanes, kind);
	strbuf_adds(chart->text, "</svg>\n");
}

/* Leaves the style open. */
static void open_box(const struct chart *chart, const char *class, double start, double seconds)
{
	strbuf_addf(chart->text, "<i class=\"%s\" style=\"left:%.2f%%;width:%.2f%%", class,
		    percent(chart, start), percent(chart, seconds));
}

/* `top` and `height` are in pixels. */
static void add_piece(const struct chart *chart, const struct bar *bar, int top, int height)
{
	const struct compiler_call *call = bar->call;
	open_box(chart, call_kind_names[call->kind], bar->start, call->seconds);
	strbuf_addf(chart->text, ";top:%dpx;height:%dpx\"", top, height);
	report_markup(chart->text, " title=\"%s: %s, %s", call->file, call_kind_names[call->kind],
		      time_chart_duration(call->seconds).text);
	if (call->threads > 1)
		strbuf_addf(chart->text, ", %d threads", call->threads);
	bool has_room = height >= LANE_HEIGHT && percent(chart, call->seconds) >= LABEL_PERCENT;
	report_markup(chart->text, "\">%s</i>\n", has_room ? path_name(call->file) : "");
}

/* Returns how many pieces it took: one for each run of adjacent lanes. */
static size_t add_bar(const struct chart *chart, const struct bar *bar, int lane_height)
{
	size_t pieces = 0;
	for (int lane = 0, count; lane < LANES_MAX; lane += count + 1) {
		count = 0;
		while (lane + count < LANES_MAX && isset(bar->lanes, lane + count))
			count++;
		if (count) {
			add_piece(chart, bar, lane * lane_height, count * lane_height);
			pieces++;
		}
	}
	return pieces;
}

/* Returns how many compiles have no bar of their own. */
static size_t add_lanes(const struct chart *chart, const struct track *track)
{
	auto_clear(bars) struct bars bars = {0};
	list_bars(&bars, track);
	if (!bars.count)
		return 0;
	int used = place_bars(&bars), jobs = MIN(track->record->jobs, LANES_MAX);
	int lanes = MAX(MAX(used, jobs), 1);
	int lane_height = MAX(MIN(TRACK_HEIGHT / lanes, LANE_HEIGHT), LANE_HEIGHT_MIN);
	double start = start_of_step(track, track->first_step);
	strbuf_addf(chart->text, "<div class=\"lanes%s\" style=\"height:%dpx\">",
		    lane_height < LANE_HEIGHT / 3 ? " dense" : "", lanes * lane_height);
	open_box(chart, "idle", start, end_of_track(track) - start);
	strbuf_adds(chart->text, "\"></i>\n");

	qsort(bars.items, bars.count, sizeof(*bars.items), compare_longest_first);
	size_t named = 0;
	for (size_t pieces = 0; named < bars.count && pieces < chart->bars; named++)
		pieces += add_bar(chart, &bars.items[named], lane_height);
	if (named < bars.count)
		add_merged(chart, bars.items + named, bars.count - named, lanes);
	strbuf_adds(chart->text, "</div>\n");
	return bars.count - named;
}

static void add_steps(const struct chart *chart, const struct track *track)
{
	strbuf_adds(chart->text, "<div class=\"steps\">");
	for (size_t i = track->first_step; i < track->end_step; i++) {
		const struct step_record *step = &track->record->steps.items[i];
		auto_free char *label = xasprintf("%s %s", step->name ? step->name : "",
						  time_chart_duration(step->seconds).text);
		open_box(chart, step->status ? "failed" : "step", start_of_step(track, i),
			 step->seconds);
		report_markup(chart->text, "\" title=\"%s\">%s</i>", label,
			      percent(chart, step->seconds) >= LABEL_PERCENT ? label : "");
	}
	strbuf_adds(chart->text, "</div>\n");
}

static void add_heading(struct strbuf *text, const struct track *track)
{
	struct compile_counts counts =
		run_record_count_compiles(track->record, track->first_step, track->end_step);
	double seconds = end_of_track(track) - start_of_step(track, track->first_step);
	report_markup(text, "<p><code>%s</code> <small>%s", track->name,
		      time_chart_duration(seconds).text);
	if (counts.total)
		strbuf_addf(text, " &middot; %zu compile%s", counts.total,
			    text_plural(counts.total));
	if (counts.cached)
		strbuf_addf(text, ", %zu cached", counts.cached);
	strbuf_adds(text, "</small></p>\n");
}

static double tick_for(double seconds)
{
	static const double round[] = {0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1,   2,	   5,
				       10,   15,   30,	 60,  120, 300, 600, 1200, 1800};
	for (size_t i = 0; i < COUNT(round); i++)
		if (seconds / round[i] <= TICKS_MAX)
			return round[i];
	double tick = 3600;
	while (seconds / tick > TICKS_MAX)
		tick *= 2;
	return tick;
}

static struct chart open_chart(struct strbuf *text, const struct tracks *tracks, double seconds)
{
	array_each (track, tracks)
		seconds = MAX(seconds, end_of_track(track));
	const struct chart chart = {
		.text = text,
		.seconds = MAX(seconds, 0.01),
		.bars = MAX(ALL_BARS / tracks->count, BARS_MIN),
	};
	double tick = tick_for(chart.seconds);
	strbuf_addf(text, "<div class=\"chart\" style=\"--tick:%.3f%%\">\n<div class=\"axis\">",
		    percent(&chart, tick));
	/* A label stands right of its line, so one near the end would stick out. */
	for (int i = 0; percent(&chart, i * tick) < 90; i++)
		strbuf_addf(text, "<span style=\"left:%.2f%%\">%g%s</span>",
			    percent(&chart, i * tick), tick < 60 ? i * tick : i * tick / 60,
			    tick < 60 ? "s" : "m");
	strbuf_adds(text, "</div>\n");
	return chart;
}

static void close_chart(const struct chart *chart, const struct tracks *tracks)
{
	size_t merged = 0;
	array_each (track, tracks) {
		add_heading(chart->text, track);
		add_steps(chart, track);
		merged += add_lanes(chart, track);
	}
	strbuf_adds(chart->text, "</div>\n");
	if (merged)
		strbuf_addf(chart->text,
			    "<p class=\"note\">The %zu shortest are drawn without names, and run "
			    "together. Each cell's " TIMELINE_FILE " has them all.</p>\n",
			    merged);
}

/* Adds to each column the mean number of threads that compilers had in it. */
static void add_up_threads(const struct chart *chart, const struct track *track, double *threads)
{
	auto_clear(bars) struct bars bars = {0};
	list_bars(&bars, track);
	double width = chart->seconds / COLUMNS;
	array_each (bar, &bars)
		for (int i = column_at(chart, bar->start); i <= column_at(chart, bar->end); i++) {
			double overlap =
				MIN(bar->end, (i + 1) * width) - MAX(bar->start, i * width);
			threads[i] += bar->call->threads * MAX(overlap, 0) / width;
		}
}

static void add_load(const struct chart *chart, const struct tracks *tracks, int jobs)
{
	double threads[COLUMNS] = {0}, busy = 0;
	array_each (track, tracks)
		add_up_threads(chart, track, threads);
	auto_clear(strbuf) struct strbuf path = STRBUF_INIT;
	int last_height = 0;
	for (int column = 0; column < COLUMNS; column++) {
		double share = MIN(threads[column] / jobs, 1);
		int height = (int)(100 * share + 0.5);
		if (height != last_height)
			strbuf_addf(&path, "H%dV%d", column, 100 - height);
		last_height = height;
		busy += share / COLUMNS;
	}
	if (!path.len)
		return;
	strbuf_addf(
		chart->text,
		"<p><b>%d job%s</b> <small>taken by compilers for %.0f%% of the run</small></p>\n"
		"<svg class=\"load\" viewBox=\"0 0 %d 100\" preserveAspectRatio=\"none\">"
		"<path d=\"M0 100%sH%dV100z\"/></svg>\n",
		jobs, text_plural(jobs), 100 * busy, COLUMNS, path.data, COLUMNS);
}

void time_chart_of_run(struct strbuf *text, const struct tracks *tracks, double seconds, int jobs)
{
	const struct chart chart = open_chart(text, tracks, seconds);
	if (jobs > 0)
		add_load(&chart, tracks, jobs);
	close_chart(&chart, tracks);
}

void time_chart_of_builds(struct strbuf *text, const struct tracks *tracks)
{
	const struct chart chart = open_chart(text, tracks, 0);
	close_chart(&chart, tracks);
}

void time_chart_legend(struct strbuf *text)
{
	strbuf_adds(text, "<p class=\"legend\">");
	for (enum call_kind kind = 0; kind < CALL_KINDS; kind++)
		strbuf_addf(text, "<span><i class=\"%s\"></i>%s</span> ", call_kind_names[kind],
			    call_kind_names[kind]);
	strbuf_adds(text, "<span><i class=\"idle\"></i>no compiler</span> "
			  "<span>A bar is as tall as its threads.</span></p>\n");
}
