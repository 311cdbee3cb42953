#include "record/result.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/host_paths.h"
#include "inspect/log.h"
#include "record/bundle_record.h"
#include "record/cache_record.h"
#include "record/cpu_record.h"
#include "record/manifest.h"
#include "record/run_record.h"
#include "util/file.h"

static const char *const verdict_words[] = {
	[VERDICT_WAITING] = "waiting",	     [VERDICT_PASSED] = "passed",
	[VERDICT_UP_TO_DATE] = "up to date", [VERDICT_FAILED] = "failed",
	[VERDICT_ERROR] = "error",	     [VERDICT_SKIPPED] = "skipped",
};

void results_clear(struct results *results)
{
	array_each (result, results)
		cleanup_free(&result->folder);
	cleanup_free(&results->items);
	results->count = 0;
}

void result_set(struct result *result, const struct error *failure)
{
	if (!failure) {
		result->verdict = VERDICT_PASSED;
		return;
	}
	result->verdict = failure->status == EXIT_FAILED ? VERDICT_FAILED : VERDICT_ERROR;
	result->problem = *failure;
}

void result_set_folder(struct result *result, const char *out)
{
	result->folder = path_join(out, result->cell->name);
	auto_clear(run_record) struct run_record record = {0};
	if (result_is_good(result) && result->cell->scripts[STEP_TEST])
		run_record_read(&record, result->folder);
	result->test_skipped = run_record_test_is(&record, TEST_SKIPPED) ||
			       run_record_test_is(&record, TEST_NOT_RUN);
	result->test_emulated = cell_is_cross(result->cell) && !record.tested_on_target &&
				run_record_test_is(&record, TEST_PASSED);
	result->from_cache =
		result->verdict == VERDICT_PASSED && cache_record_has_cell(result->folder);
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
	if (result->test_emulated && result->from_cache)
		return "passed (from cache, under qemu)";
	if (result->test_emulated)
		return result->verdict == VERDICT_PASSED ? "passed (under qemu)"
							 : "up to date (under qemu)";
	if (result->from_cache)
		return result->test_skipped ? "built (from cache, test skipped)"
					    : "passed (from cache)";
	if (result->test_skipped)
		return result->verdict == VERDICT_PASSED ? "built (test skipped)"
							 : "up to date (test skipped)";
	return verdict_words[result->verdict];
}

char *result_problem(const struct result *result, const char *reader)
{
	const char *source = result->verdict == VERDICT_FAILED ? result->cell->source : NULL;
	auto_free char *live = source ? path_absolute(source) : NULL;
	return host_paths_shorten(result->problem.message, live, reader);
}

char *result_headline(const struct result *result, const char *reader)
{
	auto_free char *problem = result_problem(result, reader);
	return text_printable(problem, strcspn(problem, "\n"));
}

json_t *result_outputs(const struct result *result)
{
	struct error ignored = ERROR_INIT;
	auto_json json_t *manifest =
		result->folder ? manifest_read_in(result->folder, &ignored) : NULL;
	return manifest ? json_deep_copy(manifest_outputs(manifest)) : json_object();
}

char *result_log(const struct result *result, size_t lines, size_t bytes, const char *reader)
{
	if (!result->folder)
		return xstrdup("");
	auto_free char *path = path_join(result->folder, LOG_FILE);
	auto_free char *tail = log_tail(path, lines, bytes);
	auto_clear(run_record) struct run_record record = {0};
	auto_clear(path_map) struct path_map map = {0};
	run_record_read(&record, result->folder);
	path_map_from_json(&map, record.paths);
	auto_clear(host_paths) struct host_paths paths = {.map = &map};
	auto_clear(styled) struct styled text = STYLED_INIT;
	strbuf_adds(&text.text, tail);
	host_paths_rewrite(&paths, &text, reader);
	return text_printable(text.text.data, text.text.len);
}

char *results_tally(const struct results *results)
{
	size_t counts[COUNT(verdict_words)] = {0}, excused = 0;
	array_each (result, results) {
		if (result_is_excused(result))
			excused++;
		else
			counts[result->verdict]++;
	}
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	for (size_t verdict = 0; verdict < COUNT(verdict_words); verdict++)
		if (counts[verdict])
			strvec_pushf(&parts, "%zu %s%s", counts[verdict], verdict_words[verdict],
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

static bool differ_in(char *(*part_of)(const struct cell *cell), const struct cell *a,
		      const struct cell *b)
{
	auto_free char *first = part_of(a);
	auto_free char *second = part_of(b);
	return !same(first, second);
}

char *results_column(const struct results *results, const struct cell *cell)
{
	/* A part of the name is shown if it differs between two cells of one CUDA version. */
	bool compilers_differ = false, variants_differ = false;
	for (size_t i = 1; i < results->count; i++) {
		const struct cell *previous = results->items[i - 1].cell;
		const struct cell *next = results->items[i].cell;
		if (!same(previous->toolkit.minor.text, next->toolkit.minor.text))
			continue;
		if (differ_in(cell_compiler_part, previous, next))
			compilers_differ = true;
		if (differ_in(cell_variant_part, previous, next))
			variants_differ = true;
	}
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	if (compilers_differ)
		strvec_push_owned(&parts, cell_compiler_part(cell));
	if (variants_differ)
		strvec_push_owned(&parts, cell_variant_part(cell));
	return strvec_join(&parts, "-");
}

static int compare_by_cuda(const void *a, const void *b)
{
	return version_compare((*(const struct result *const *)a)->cell->toolkit.minor.text,
			       (*(const struct result *const *)b)->cell->toolkit.minor.text);
}

void results_sort_by_cuda(const struct result **series, size_t count)
{
	qsort(series, count, sizeof(void *), compare_by_cuda);
}

/* Sorts the series. Returns NULL if all of its cells build, or all fail. */
static char *describe_series(const struct result **series, size_t count)
{
	results_sort_by_cuda(series, count);
	auto_clear(strvec) struct strvec spans = STRVEC_INIT;
	for (size_t first = 0, last; first < count; first = last + 1) {
		bool good = result_is_good(series[first]);
		last = first;
		while (last + 1 < count && result_is_good(series[last + 1]) == good)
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
	array_each (cell, &matrix->left_out)
		json_array_append_new(
			list, json_pack("{s:s, s:s}", "name", cell->name, "reason", cell->reason));
	return list;
}

static json_t *compiles_to_json(const struct result *result)
{
	auto_clear(run_record) struct run_record record = {0};
	if (result->folder)
		run_record_read(&record, result->folder);
	return compile_counts_to_json(run_record_count_compiles(&record, 0, record.steps.count));
}

static json_t *result_to_json(const struct result *result)
{
	json_t *json = json_object();
	json_set_text(json, "name", result->cell->name);
	json_set_text(json, "result", verdict_words[result->verdict]);
	json_set_text(json, "folder", result->folder);
	auto_free char *problem = result->problem.status ? result_problem(result, ".") : NULL;
	json_set_text(json, "error", problem);
	if (result->test_emulated)
		json_object_set_new(json, "test_emulated", json_true());
	json_object_set_new(json, "test_skipped", json_boolean(result->test_skipped));
	json_object_set_new(json, "shared_cache", cache_record_read(result->folder));
	json_object_set_new(json, "may_fail", json_boolean(result->cell->may_fail));
	json_object_set_new(json, "seconds", json_real(result->seconds));
	json_object_set_new(json, "compiles", compiles_to_json(result));
	json_object_set_new(json, "outputs", result_outputs(result));
	auto_json json_t *manifest =
		result->folder ? record_read(result->folder, MANIFEST_FILE) : NULL;
	json_t *cpu = cpu_record_json(manifest);
	json_object_set(json, "cpu", cpu ? cpu : json_null());
	if (bundle_record(manifest))
		json_object_set_new(json, "bundle", json_deep_copy(bundle_record(manifest)));
	return json;
}

json_t *results_to_json(const struct results *results)
{
	json_t *cells = json_array();
	array_each (result, results)
		json_array_append_new(cells, result_to_json(result));
	auto_clear(strvec) struct strvec breaks = STRVEC_INIT;
	results_breaks(results, &breaks);
	return json_pack("{s:b, s:o, s:o, s:o}", "passed", results_status(results) == EXIT_DONE,
			 "cells", cells, "left_out", left_out_to_json(results->matrix), "breaks",
			 json_texts(&breaks));
}
