/* report.html: one page that needs no script and no other file. */
#include <string.h>

#include "record/report.h"
#include "record/runs_on.h"
#include "util/embedded.h"

enum { LOG_LINES = 2000, ALL_LOGS_BYTES = 8000000, ONE_LOG_BYTES = 200000, OUTPUTS_SHOWN = 200 };

static const char *class_of(const struct result *result)
{
	if (result_is_good(result))
		return "good";
	return result_is_excused(result) || result->verdict == VERDICT_SKIPPED ? "other" : "bad";
}

static struct short_text time_of(const struct result *result)
{
	return result->seconds > 0 ? text_duration(result->seconds) : (struct short_text){""};
}

static void add_square(struct strbuf *text, const struct result *result, const char *column)
{
	const struct cell *cell = result ? result->cell : NULL;
	if (!cell) {
		strbuf_adds(text, "<td></td>");
		return;
	}
	report_markup(text, "<td class=\"%s\"><a href=\"#%s\">%s <small>%s", class_of(result),
		      cell->name, result_word(result), time_of(result).text);
	if (!strstr(column, cell->compiler.family))
		report_markup(text, " &middot; %s %s", cell->compiler.family,
			      cell->compiler.version.text);
	strbuf_adds(text, "</small></a></td>");
}

/* CUDA versions down, all else across. */
static void add_grid(struct strbuf *text, const struct results *results)
{
	auto_clear(strvec) struct strvec rows = STRVEC_INIT;
	auto_clear(strvec) struct strvec columns = STRVEC_INIT;
	auto_clear(strvec) struct strvec column_of = STRVEC_INIT;
	array_each (result, results) {
		strvec_push_new(&rows, result->cell->toolkit.minor.text);
		strvec_push_owned(&column_of, results_column(results, result->cell));
		strvec_push_new(&columns, column_of.items[column_of.count - 1]);
	}
	strbuf_adds(text, "<div class=\"wide\"><table>\n<tr><th>CUDA</th>");
	strvec_each (column, &columns)
		report_markup(text, "<th>%s</th>", *column ? column : "Result");
	strvec_each (row, &rows) {
		report_markup(text, "</tr>\n<tr><th>%s</th>", *row ? row : "none");
		strvec_each (column, &columns) {
			const struct result *found = NULL;
			for (size_t i = 0; i < results->count; i++)
				if (same(results->items[i].cell->toolkit.minor.text, row) &&
				    same(column_of.items[i], column))
					found = &results->items[i];
			add_square(text, found, column);
		}
	}
	strbuf_adds(text, "</tr>\n</table></div>\n");
}

static void add_outputs(struct strbuf *text, const struct result *result)
{
	auto_json json_t *outputs = result_outputs(result);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(outputs, &paths);
	if (!paths.count)
		return;
	strbuf_adds(
		text,
		"<div "
		"class=\"wide\"><table>\n<tr><th>Output</th><th>Size</th><th>SHA-256</th></tr>\n");
	for (size_t i = 0; i < paths.count && i < OUTPUTS_SHOWN; i++) {
		const json_t *output = json_object_get(outputs, paths.items[i]);
		const char *link = json_get_text(output, "link");
		report_markup(
			text,
			"<tr><td><code>%s</code></td><td>%s</td><td><code>%s</code></td></tr>\n",
			paths.items[i],
			*link ? "link to"
			      : text_size(json_integer_value(json_object_get(output, "size"))).text,
			*link ? link : json_get_text(output, "sha256"));
	}
	strbuf_adds(text, "</table></div>\n");
	if (paths.count > OUTPUTS_SHOWN)
		strbuf_addf(text, "<p class=\"soft\">%zu more are in the manifest.</p>\n",
			    paths.count - OUTPUTS_SHOWN);
}

static void add_cell(struct strbuf *text, const struct result *result, size_t log_bytes,
		     const char *reader)
{
	report_markup(text,
		      "<details%s><summary><code>%s</code> <b class=\"%s\">%s</b> "
		      "<small>%s</small></summary>\n",
		      result->problem.status ? " open" : "", result->cell->name, class_of(result),
		      result_word(result), time_of(result).text);
	/* A link to something inside a closed <details> opens it. */
	report_markup(text, "<div id=\"%s\">\n", result->cell->name);
	auto_free char *problem = result_problem(result, reader);
	if (result->problem.status)
		report_markup(text, "<pre class=\"bad\">%s</pre>\n", problem);
	auto_free char *runs_on = runs_on_text(result);
	if (*runs_on)
		report_markup(text, "<p>Runs on %s.</p>\n", runs_on);
	auto_free char *bundle = report_bundle(result);
	if (bundle)
		report_markup(text, "<p>Bundle: %s.</p>\n", bundle);
	auto_clear(strvec) struct strvec notes = STRVEC_INIT;
	report_notes(result, &notes);
	strvec_each (note, &notes)
		report_markup(text, "<pre>Note: %s</pre>\n", note);
	add_outputs(text, result);
	auto_free char *log = result_log(result, LOG_LINES, log_bytes, reader);
	if (*log)
		report_markup(text, "<pre>%s</pre>\n", log);
	strbuf_adds(text, "</div></details>\n");
}

void report_html(struct strbuf *text, const struct results *results, const char *reader)
{
	const char *project = results->items[0].cell->project;
	auto_free char *tally = results_tally(results);
	strbuf_adds(text,
		    "<!DOCTYPE html>\n" REPORT_SIGNATURE
		    "\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		    "style-src 'unsafe-inline'\">\n");
	report_markup(text, "<title>%s: %s</title>\n", project, tally);
	strbuf_addf(text, "<style>\n%s</style>\n", embedded_text("runner/record/report.css"));
	report_markup(text, "<h1>%s</h1>\n<p class=\"soft\">%s, in %s</p>\n", project, tally,
		      text_duration(results->seconds).text);

	auto_clear(strvec) struct strvec breaks = STRVEC_INIT;
	results_breaks(results, &breaks);
	strvec_each (sentence, &breaks)
		report_markup(text, "<p><b>%s</b></p>\n", sentence);
	add_grid(text, results);
	report_time(text, results);
	report_kernels(text, results, reader);

	strbuf_adds(text, "<h2>Outputs and logs</h2>\n");
	size_t share = ALL_LOGS_BYTES / results->count;
	array_each (result, results)
		add_cell(text, result, share < ONE_LOG_BYTES ? share : ONE_LOG_BYTES, reader);
	if (results->matrix->left_out.count)
		strbuf_adds(text, "<h2>Left out</h2>\n");
	array_each (cell, &results->matrix->left_out)
		report_markup(text, "<p><code>%s</code> %s</p>\n", cell->name, cell->reason);
	strbuf_adds(text, "</html>\n");
}
