#include "cli/summary.h"

#include <string.h>

#include "cli/table.h"
#include "record/bundle_record.h"
#include "record/folder.h"
#include "record/runs_on.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

enum { OUTPUTS_SHOWN = 10, LOG_LINES = 15, LOG_BYTES = 3000 };

static const char *colour_of(const struct result *result)
{
	if (result_is_good(result))
		return GREEN;
	return result_is_excused(result) || result->verdict == VERDICT_SKIPPED ? YELLOW : RED;
}

static void show_outputs(const struct result *result)
{
	auto_json json_t *outputs = result_outputs(result);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(outputs, &paths);
	for (size_t i = 0; i < paths.count && i < OUTPUTS_SHOWN; i++) {
		const json_t *size =
			json_object_get(json_object_get(outputs, paths.items[i]), "size");
		auto_free char *name = text_printable(paths.items[i], strlen(paths.items[i]));
		console_line("  %-10s %s/" OUTPUTS_DIR "/%s " DIM "(%s)" PLAIN, i ? "" : "output",
			     result->folder, name,
			     size ? text_size(json_integer_value(size)).text : "link");
	}
	if (paths.count > OUTPUTS_SHOWN)
		console_line("             and %zu more", paths.count - OUTPUTS_SHOWN);
}

static void show_runs_on(const struct result *result)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	runs_on_lines(result, &lines);
	for (size_t i = 0; i < lines.count; i++)
		console_line("  %-10s %s", i ? "" : "runs on", lines.items[i]);
}

static void show_bundle(const struct result *result)
{
	if (!result->cell->bundle || !result_is_good(result))
		return;
	auto_json json_t *manifest = record_read(result->folder, MANIFEST_FILE);
	auto_free char *title = bundle_record_title(manifest);
	auto_free char *runs_on = bundle_record_runs_on(manifest);
	if (title)
		console_line("  bundle     %s/%s", result->folder, title);
	if (runs_on)
		console_line("             runs on %s", runs_on);
}

void summary_of_error(const struct result *result)
{
	auto_free char *summary = result_headline(result, ".");
	auto_free char *problem = result_problem(result, ".");
	const char *advice = strchr(problem, '\n');
	console_line("  error      " RED "%s" PLAIN, summary);
	if (advice)
		console_labelled("cure", advice + 1);
}

static void show_failure(const struct result *result, bool log_shown, const char *shell_command)
{
	auto_free char *tail = result_log(result, LOG_LINES, LOG_BYTES, ".");
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	strbuf_adds(&log, tail);
	strbuf_replace(&log, "\n", "\n    ");
	const char *last = strrchr(tail, '\n');
	bool step_failed = !text_after(last ? last + 1 : tail, LOG_REFUSAL);
	if (step_failed && !log_shown)
		console_line("\n" DIM "    %s" PLAIN "\n", log.data);
	summary_of_error(result);
	console_line("  log        %s/" LOG_FILE, result->folder);
	if (shell_command)
		console_line("  to look    %s", shell_command);
	auto_free char *previous = path_join(result->folder, PREVIOUS_DIR);
	if (path_exists(previous))
		console_line("  kept       the last good build, in %s", previous);
}

void summary_of_cell(const struct results *results, bool log_shown, const char *shell_command,
		     const struct exec_hints *hints)
{
	const struct result *result = &results->items[0];
	if (result_is_good(result))
		show_outputs(result);
	else
		show_failure(result, log_shown, shell_command);
	show_runs_on(result);
	array_each (hint, hints)
		console_line("  to run     %s\n             since %s", hint->command, hint->reason);
	show_bundle(result);
	if (result->verdict == VERDICT_UP_TO_DATE)
		console_line(GREEN "%s" PLAIN, result_word(result));
	else
		console_line("%s%s" PLAIN " in %s", colour_of(result), result_word(result),
			     text_duration(results->seconds).text);
}

void summary_left_out(const struct matrix *matrix, void (*print)(const char *format, ...))
{
	auto_clear(table) struct table table = {.columns = 2};
	array_each (cell, &matrix->left_out)
		table_row(&table, cell->name, cell->reason);
	if (matrix->left_out.count)
		print("Left out:");
	table_print(&table, "  ", print);
}

/* The table has only an error's first line, and the cure is in the others. */
static void show_errors(const struct results *results)
{
	auto_clear(strvec) struct strvec shown = STRVEC_INIT;
	array_each (result, results) {
		const char *advice = error_advice(&result->problem);
		if (!advice || strvec_has(&shown, advice))
			continue;
		strvec_push(&shown, advice);
		auto_free char *problem = result_problem(result, ".");
		console_line("\n%s: %s", result->cell->name, problem);
	}
}

void summary_of_matrix(const struct results *results, const char *out, const char *shell_command,
		       const struct exec_hints *hints)
{
	auto_clear(table) struct table table = {.columns = 4};
	table_row(&table, BOLD "cell", "result", "time" PLAIN, "");
	array_each (result, results) {
		auto_free char *word =
			xasprintf("%s%s" PLAIN, colour_of(result), result_word(result));
		auto_free char *headline = result_headline(result, ".");
		table_row(&table, result->cell->name, word,
			  result->seconds > 0 ? text_duration(result->seconds).text : "", headline);
	}
	console_line("%s", "");
	table_print(&table, "  ", console_line);
	array_each (result, results)
		show_bundle(result);
	show_errors(results);
	if (shell_command)
		console_line("\nTo look around:  %s", shell_command);
	if (hints->count)
		console_line("\nThe outputs of %zu cell%s need 'cudabox exec' here. For the first, "
			     "%s:\n  %s",
			     hints->count, text_plural(hints->count), hints->items[0].reason,
			     hints->items[0].command);
	console_line("%s", "");

	auto_clear(strvec) struct strvec breaks = STRVEC_INIT;
	results_breaks(results, &breaks);
	strvec_each (sentence, &breaks)
		console_line(BOLD "%s" PLAIN, sentence);
	auto_free char *tally = results_tally(results);
	console_line("%s%s" PLAIN " in %s; outputs, logs and report.html are in %s",
		     results_status(results) ? RED : GREEN, tally,
		     text_duration(results->seconds).text, out);
}

void summary_offer_to_fix(const struct project *project, const struct results *results)
{
	array_each (result, results) {
		if (!result->problem.status ||
		    !fixing_could_help(project, result->cell, &result->problem))
			continue;
		auto_free char *command = fixing_command(project);
		console_line("'%s' can apply the cure%s.", command,
			     results->count > 1 ? "s that it knows" : "");
		return;
	}
}

void summary_of_round(const struct results *results)
{
	array_each (result, results) {
		if (!result->problem.status)
			continue;
		auto_free char *summary = result_headline(result, ".");
		if (results->count > 1)
			console_line("  error      %s: " RED "%s" PLAIN, result->cell->name,
				     summary);
		else
			console_line("  error      " RED "%s" PLAIN, summary);
	}
}

void summary_of_fixes(const struct fixing *fixing)
{
	const struct fix_history *history = &fixing->history;
	if (same(history->original.text, history->current.text))
		return;
	auto_clear(strvec) struct strvec before = STRVEC_INIT;
	auto_clear(strvec) struct strvec after = STRVEC_INIT;
	strvec_split(&before, history->original.text, "\r\n");
	strvec_split(&after, history->current.text, "\r\n");
	console_line("\nIn %d rounds, these lines of %s changed:", fixing->rounds,
		     history->current.recipe.path);
	const char *heading = NULL;
	strvec_each (line, &after) {
		if (*line == '[')
			heading = line;
		if (*line == '[' || strvec_has(&before, line))
			continue;
		if (heading)
			console_line("  %s", heading);
		heading = NULL;
		auto_free char *shown = url_scrubbed(line);
		console_line("  " GREEN "%s" PLAIN, shown);
	}
	console_line("%s", "");
}
