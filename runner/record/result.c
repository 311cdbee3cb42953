#include "record/result.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/log.h"
#include "record/manifest.h"
#include "util/file.h"

static const char *const words[] = {"waiting", "passed", "up to date",
				    "failed",  "error",	 "skipped"};

void results_clear(struct results *results)
{
	array_each (result, results)
		cleanup_free(&result->folder);
	cleanup_free(&results->items);
	results->count = 0;
}

void result_set(struct result *result, const struct error *failure)
{
	result->verdict = !failure			   ? VERDICT_PASSED
			  : failure->status == EXIT_FAILED ? VERDICT_FAILED
							   : VERDICT_ERROR;
	if (failure)
		result->problem = *failure;
}

void result_set_folder(struct result *result, const char *out)
{
	result->folder = path_join(out, result->cell->name);
	auto_json json_t *run =
		result->cell->scripts[STEP_TEST] ? record_read(result->folder, RUN_FILE) : NULL;
	const char *test = json_get_text(run, "test");
	result->test_skipped =
		result_is_good(result) && (same(test, "skipped") || same(test, "not run"));
}

bool result_is_good(const struct result *result)
{
	return result->verdict == VERDICT_PASSED || result->verdict == VERDICT_UP_TO_DATE;
}

bool result_is_excused(const struct result *result)
{
	return result->cell->may_fail &&
	       (result->verdict == VERDICT_FAILED || result->verdict == VERDICT_ERROR);
}

const char *result_word(const struct result *result)
{
	if (result_is_excused(result))
		return result->verdict == VERDICT_FAILED ? "failed (allowed)" : "error (allowed)";
	if (result->other_inputs && !result->test_skipped && result->verdict == VERDICT_PASSED)
		return "passed (not recorded)";
	if (result->test_skipped)
		return result->verdict == VERDICT_PASSED ? "built (test skipped)"
							 : "up to date (test skipped)";
	return words[result->verdict];
}

char *result_headline(const struct result *result)
{
	return text_printable(result->problem.message, strcspn(result->problem.message, "\n"));
}

json_t *result_outputs(const struct result *result)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = result->folder ? path_join(result->folder, MANIFEST_FILE) : NULL;
	auto_json json_t *manifest = path ? manifest_read(path, &ignored) : NULL;
	return manifest ? json_incref(json_object_get(manifest, "outputs")) : json_object();
}

char *result_log(const struct result *result, size_t lines, size_t bytes)
{
	auto_free char *path = result->folder ? path_join(result->folder, LOG_FILE) : NULL;
	return path ? log_tail(path, lines, bytes) : xstrdup("");
}

char *results_tally(const struct results *results)
{
	size_t counts[COUNT(words)] = {0}, excused = 0;
	array_each (result, results) {
		if (result_is_excused(result))
			excused++;
		else
			counts[result->verdict]++;
	}
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	for (size_t verdict = 0; verdict < COUNT(words); verdict++)
		if (counts[verdict])
			strvec_pushf(&parts, "%zu %s%s", counts[verdict], words[verdict],
				     verdict == VERDICT_ERROR ? text_plural(counts[verdict]) : "");
	if (excused)
		strvec_pushf(&parts, "%zu failed as allowed", excused);
	return strvec_join(&parts, ", ");
}

enum exit_status results_status(const struct results *results)
{
	enum exit_status worst = EXIT_DONE;
	array_each (result, results)
		if (!result_is_excused(result) && result->problem.status > worst)
			worst = result->problem.status;
	return worst;
}

char *results_column(const struct results *results, const struct cell *cell)
{
	/* A part of the name counts if it differs between two cells of one CUDA version. */
	bool compiler = false, rest = false;
	for (size_t i = 1; i < results->count; i++) {
		const struct cell *last = results->items[i - 1].cell,
				  *other = results->items[i].cell;
		if (same(last->toolkit.minor.text, other->toolkit.minor.text)) {
			const char *ours = strstr(last->name, "-glibc"),
				   *theirs = strstr(other->name, "-glibc");
			rest |= !same(ours, theirs);
			compiler |= ours - last->name != theirs - other->name ||
				    strncmp(last->name, other->name, ours - last->name) != 0;
		}
	}
	const char *start = cell->cuda ? strchr(cell->name, '-') + 1 : cell->name;
	const char *middle = strstr(start, "-glibc");
	if (compiler)
		return rest ? xstrdup(start) : xstrndup(start, middle - start);
	return xstrdup(rest ? middle + 1 : "");
}

static int compare_by_cuda(const void *a, const void *b)
{
	return version_compare((*(const struct result *const *)a)->cell->toolkit.minor.text,
			       (*(const struct result *const *)b)->cell->toolkit.minor.text);
}

static char *describe_series(const struct result **series, size_t count)
{
	qsort(series, count, sizeof(void *), compare_by_cuda);
	auto_clear(strvec) struct strvec spans = STRVEC_INIT;
	for (size_t first = 0, last; first < count; first = last + 1) {
		bool good = result_is_good(series[first]);
		for (last = first; last + 1 < count && result_is_good(series[last + 1]) == good;)
			last++;
		const char *verb = good ? "builds" : "fails";
		const char *from = series[first]->cell->toolkit.minor.text,
			   *to = series[last]->cell->toolkit.minor.text;
		if (first == 0)
			strvec_pushf(&spans, "%s up to %s", verb, to);
		else if (last + 1 == count)
			strvec_pushf(&spans, "%s from %s", verb, from);
		else if (first == last)
			strvec_pushf(&spans, "%s on %s", verb, from);
		else
			strvec_pushf(&spans, "%s from %s to %s", verb, from, to);
	}
	return spans.count > 1 ? strvec_join(&spans, ", ") : NULL;
}

void results_breaks(const struct results *results, struct strvec *sentences)
{
	auto_clear(strvec) struct strvec columns = STRVEC_INIT;
	auto_clear(strvec) struct strvec distinct = STRVEC_INIT;
	array_each (result, results) {
		strvec_push_owned(&columns, results_column(results, result->cell));
		strvec_push_new(&distinct, columns.items[columns.count - 1]);
	}
	auto_free const struct result **series = xmalloc(results->count * sizeof(void *));
	strvec_each (column, &distinct) {
		size_t count = 0;
		for (size_t i = 0; i < results->count; i++) {
			const struct result *result = &results->items[i];
			if (same(columns.items[i], column) && result->cell->cuda &&
			    (result_is_good(result) || result->verdict == VERDICT_FAILED))
				series[count++] = result;
		}
		auto_free char *sentence = describe_series(series, count);
		if (sentence)
			strvec_pushf(sentences, "%s%s%s", column, *column ? ": " : "", sentence);
	}
}

json_t *left_out_to_json(const struct matrix *matrix)
{
	json_t *list = json_array();
	strvec_each (pair, &matrix->left_out) {
		auto_free char *name = xstrndup(pair, strcspn(pair, "="));
		json_array_append_new(list, json_pack("{s:s, s:s}", "name", name, "reason",
						      pair + strlen(name) + 1));
	}
	return list;
}

json_t *results_to_json(const struct results *results)
{
	json_t *cells = json_array();
	array_each (result, results)
		json_array_append_new(
			cells, json_pack("{s:s, s:b, s:s, s:b, s:f, s:o, s:o, s:o}", "name",
					 result->cell->name, "test_skipped", result->test_skipped,
					 "result", words[result->verdict], "may_fail",
					 result->cell->may_fail, "seconds", result->seconds,
					 "folder", json_text(result->folder), "error",
					 json_text(result->problem.status ? result->problem.message
									  : NULL),
					 "outputs", result_outputs(result)));
	auto_clear(strvec) struct strvec breaks = STRVEC_INIT;
	results_breaks(results, &breaks);
	return json_pack("{s:b, s:o, s:o, s:o}", "passed", results_status(results) == EXIT_DONE,
			 "cells", cells, "left_out", left_out_to_json(results->matrix), "breaks",
			 json_texts(&breaks));
}
