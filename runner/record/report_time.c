/* The part of report.html that shows where the time went. */
#include <stdlib.h>
#include <sys/param.h>

#include "record/folder.h"
#include "record/report.h"
#include "record/time_chart.h"
#include "util/interrupt.h"

enum { FILES_SHOWN = 15 };
/* How far the clock of another machine, such as a Slurm node, may be off. */
#define SLACK_SECONDS 5.0

struct timed_cell {
	const struct result *result;
	struct run_record record;
	struct timeline timeline;
};

struct times {
	struct timed_cell *items;
	size_t count;
	struct tracks now, earlier; /* The steps of this run, and those that it built on. */
};

static void times_clear(struct times *times)
{
	array_each (cell, times) {
		run_record_clear(&cell->record);
		timeline_clear(&cell->timeline);
	}
	cleanup_free(&times->items);
	cleanup_free(&times->now.items);
	cleanup_free(&times->earlier.items);
}

/* A cell's folder may have come from anywhere, so its steps' own times count too. */
static size_t count_earlier_steps(const struct timed_cell *cell, double began, double ended)
{
	const struct step_records *steps = &cell->record.steps;
	if (cell->result->verdict == VERDICT_UP_TO_DATE)
		return steps->count;
	size_t count = MIN(cell->record.reused_steps, steps->count);
	while (count < steps->count && (steps->items[count].started < began - SLACK_SECONDS ||
					steps->items[count].started > ended + SLACK_SECONDS))
		count++;
	return count;
}

static void add_tracks(struct times *times, const struct timed_cell *cell, double began,
		       double ended)
{
	const struct step_records *steps = &cell->record.steps;
	size_t earlier = count_earlier_steps(cell, began, ended);
	struct track track = {
		.name = cell->result->cell->name,
		.record = &cell->record,
		.timeline = &cell->timeline,
		.first_step = earlier,
		.end_step = steps->count,
		.origin = began,
	};
	if (earlier < steps->count)
		*array_push(&times->now) = track;

	/* A test that was run again may have come days after its build, so it is left out here. */
	track.first_step = 0;
	track.end_step = earlier;
	if (cell->record.reused_steps)
		track.end_step = MIN(earlier, cell->record.reused_steps);
	/* Releases before 0.4.0 did not note when a step began. */
	if (track.end_step && steps->items[0].started > 0) {
		track.origin = steps->items[0].started;
		*array_push(&times->earlier) = track;
	}
}

static void read_times(struct times *times, const struct results *results)
{
	double ended = clock_calendar();
	array_each (result, results) {
		struct timed_cell cell = {.result = result};
		if (!result->folder || !run_record_read(&cell.record, result->folder))
			continue;
		timeline_read(&cell.timeline, result->folder);
		*array_push(times) = cell;
	}
	double began = results->started > 0 ? results->started : ended - results->seconds;
	array_each (cell, times)
		add_tracks(times, cell, began, ended);
}

struct slow_file {
	const struct compiler_call *longest;
	const char *cell; /* The name of the one in which it took longest. */
	size_t runs;
	double seconds; /* Of all runs. */
};

struct slow_files {
	struct slow_file *items;
	size_t count;
};

static void slow_files_clear(struct slow_files *files)
{
	cleanup_free(&files->items);
}

static int compare_slowest_first(const void *a, const void *b)
{
	const struct slow_file *first = a, *second = b;
	if (first->seconds != second->seconds)
		return first->seconds > second->seconds ? -1 : 1;
	return strcmp(first->longest->file, second->longest->file);
}

static void add_up_file(struct slow_files *files, json_t *index, const struct compiler_call *call,
			const char *cell)
{
	const json_t *known = json_object_get(index, call->file);
	size_t number = known ? (size_t)json_integer_value(known) : files->count;
	if (!known) {
		json_object_set_new_nocheck(index, call->file, json_integer((json_int_t)number));
		*array_push(files) = (struct slow_file){.longest = call, .cell = cell};
	}
	if (number >= files->count)
		bug("the index of files is ahead of their list");
	struct slow_file *file = &files->items[number];
	file->runs++;
	file->seconds += call->seconds;
	if (call->seconds > file->longest->seconds) {
		file->longest = call;
		file->cell = cell;
	}
}

static void add_slow_file(struct strbuf *text, const struct slow_file *file, double most,
			  bool names_cell)
{
	const struct compiler_call *longest = file->longest;
	report_markup(text, "<tr><th><code>%s</code>", longest->file);
	if (longest->kind != CALL_COMPILED)
		report_markup(text, " <small>%s</small>", call_kind_names[longest->kind]);
	strbuf_addf(text, "<td class=\"share\" style=\"--share:%.0f%%\">%s<td>%zu<td>%s",
		    most > 0 ? 100 * file->seconds / most : 0,
		    time_chart_duration(file->seconds).text, file->runs,
		    time_chart_duration(longest->seconds).text);
	if (names_cell)
		report_markup(text, "<td class=\"cell\">%s", file->cell);
	strbuf_addc(text, '\n');
}

static void add_slowest(struct strbuf *text, const struct times *times)
{
	auto_clear(slow_files) struct slow_files files = {0};
	auto_json json_t *index = json_object();
	array_each (cell, times)
		array_each (call, &cell->timeline)
			if (call->kind != CALL_PROBE && call->kind != CALL_CACHED)
				add_up_file(&files, index, call, cell->result->cell->name);
	if (!files.count)
		return;
	qsort(files.items, files.count, sizeof(*files.items), compare_slowest_first);
	bool names_cell = times->count > 1;
	strbuf_addf(text,
		    "<h3>The slowest files</h3>\n<div class=\"wide\"><table class=\"files\">\n"
		    "<thead><tr><th>File<td>In all<td>Runs<td>Longest%s\n<tbody>\n",
		    names_cell ? "<td class=\"cell\">In the cell" : "");
	for (size_t i = 0; i < files.count && i < FILES_SHOWN; i++)
		add_slow_file(text, &files.items[i], files.items[0].seconds, names_cell);
	strbuf_adds(text, "</table></div>\n");
	if (files.count > FILES_SHOWN)
		strbuf_addf(text,
			    "<p class=\"note\">%zu more are in each cell's " TIMELINE_FILE
			    ".</p>\n",
			    files.count - FILES_SHOWN);
}

void report_time(struct strbuf *text, const struct results *results)
{
	auto_clear(times) struct times times = {0};
	read_times(&times, results);
	if (!times.now.count && !times.earlier.count)
		return;
	strbuf_adds(text, "<h2>Where the time went</h2>\n");
	bool has_compiles = false;
	array_each (cell, &times) {
		if (cell->timeline.count)
			has_compiles = true;
		if (cell->timeline.count == TIMELINE_MAX)
			report_markup(
				text,
				"<p class=\"other\">%s had more compiles than are kept.</p>\n",
				cell->result->cell->name);
	}
	if (has_compiles)
		time_chart_legend(text);
	if (times.now.count)
		time_chart_of_run(text, &times.now, results->seconds, results->jobs);
	if (times.earlier.count) {
		strbuf_adds(text, "<h3>Built before this run</h3>\n");
		time_chart_of_builds(text, &times.earlier);
	}
	add_slowest(text, &times);
}
