/* report.md, which is also the summary of a step of GitHub Actions. */
#include <string.h>

#include "record/report.h"
#include "record/runs_on.h"

/* GitHub takes 1 MB for a step's summary. */
enum { LOG_LINES = 30, LOG_BYTES = 8000, LOGS_SHOWN = 20 };

static void add_text(struct strbuf *text, const char *value)
{
	auto_free char *printable = text_printable(value, strlen(value));
	for (const char *c = printable; *c; c++) {
		if (*c == '<')
			strbuf_adds(text, "&lt;");
		else if (*c == '>')
			strbuf_adds(text, "&gt;");
		else if (*c == '&')
			strbuf_adds(text, "&amp;");
		else if (*c == '\n')
			strbuf_addc(text, ' ');
		else if (strchr("\\`*_[]|~$#!@", *c) || text_after(c, "://"))
			strbuf_addf(text, "\\%c", *c);
		else
			strbuf_addc(text, *c);
	}
}

static void add_row(struct strbuf *text, const struct result *result, const char *reader)
{
	auto_free char *headline = result_headline(result, reader);
	const char *bold = result_is_good(result) || result_is_excused(result) ? "" : "**";
	strbuf_addf(text, "| `%s` | %s%s%s | %s | ", result->cell->name, bold, result_word(result),
		    bold, result->seconds > 0 ? text_duration(result->seconds).text : "");
	add_text(text, headline);
	strbuf_adds(text, " |\n");
}

static void add_runs_on(struct strbuf *text, const struct results *results)
{
	const char *heading = "\n### Where the outputs run\n\n";
	array_each (result, results) {
		auto_free char *runs_on = runs_on_text(result);
		if (!*runs_on)
			continue;
		strbuf_addf(text, "%s- `%s` runs on ", heading, result->cell->name);
		add_text(text, runs_on);
		strbuf_addc(text, '\n');
		heading = "";
	}
}

static void add_bundles(struct strbuf *text, const struct results *results)
{
	const char *heading = "\n### Bundles\n\n";
	array_each (result, results) {
		auto_free char *bundle = report_bundle(result);
		if (!bundle)
			continue;
		strbuf_addf(text, "%s- ", heading);
		add_text(text, bundle);
		strbuf_addc(text, '\n');
		heading = "";
	}
}

static void add_notes(struct strbuf *text, const struct results *results)
{
	const char *heading = "\n### Notes\n\n";
	array_each (result, results) {
		auto_clear(strvec) struct strvec notes = STRVEC_INIT;
		report_notes(result, &notes);
		strvec_each (note, &notes) {
			strbuf_addf(text, "%s- `%s`: ", heading, result->cell->name);
			add_text(text, note);
			strbuf_addc(text, '\n');
			heading = "";
		}
	}
}

/* An indented block has no closing fence that the log could imitate. */
static void add_log(struct strbuf *text, const struct result *result, const char *reader)
{
	auto_free char *tail = result_log(result, LOG_LINES, LOG_BYTES, reader);
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	strbuf_adds(&log, tail);
	strbuf_replace(&log, "\n", "\n    ");
	strbuf_addf(text, "\n### The end of the log of `%s`\n\n    %s\n", result->cell->name,
		    log.data);
}

void report_markdown(struct strbuf *text, const struct results *results, const char *reader)
{
	auto_free char *tally = results_tally(results);
	strbuf_adds(text, REPORT_SIGNATURE "\n\n## ");
	add_text(text, results->items[0].cell->project);
	strbuf_addf(text, ": %s\n\n", tally);

	auto_clear(strvec) struct strvec breaks = STRVEC_INIT;
	results_breaks(results, &breaks);
	strvec_each (sentence, &breaks) {
		add_text(text, sentence);
		strbuf_adds(text, "\n\n");
	}
	strbuf_adds(text, "| Cell | Result | Time | First error |\n| --- | --- | ---: | --- |\n");
	array_each (result, results)
		add_row(text, result, reader);
	array_each (cell, &results->matrix->left_out) {
		strbuf_addf(text, "| `%s` | left out | | ", cell->name);
		add_text(text, cell->reason);
		strbuf_adds(text, " |\n");
	}
	add_runs_on(text, results);
	add_bundles(text, results);
	add_notes(text, results);
	size_t shown = 0;
	array_each (result, results) {
		if (result->verdict != VERDICT_FAILED || shown == LOGS_SHOWN)
			continue;
		add_log(text, result, reader);
		shown++;
	}
}
