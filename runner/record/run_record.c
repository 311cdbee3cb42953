#include "record/run_record.h"

#include <stdio.h>

#include "record/folder.h"
#include "util/text.h"

#define RUN_FORMAT 1
#define TIME_FORMAT "%Y-%m-%dT%H:%M:%SZ"
#define OTHER_INPUTS_SUFFIX " on other inputs"

static const char *const test_words[] = {
	[TEST_NONE] = "none",	  [TEST_NOT_RUN] = "not run", [TEST_SKIPPED] = "skipped",
	[TEST_PASSED] = "passed", [TEST_FAILED] = "failed",
};

static const char *const file_isolation_words[] = {
	[FILES_SHARED] = "shared",
	[FILES_LANDLOCK] = "landlock",
	[FILES_NAMESPACE] = "namespace",
};

/* NULL if the member is absent, empty or no string. */
static char *read_text(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);
	return *text ? xstrdup(text) : NULL;
}

static json_int_t read_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static double read_seconds(const json_t *object)
{
	return json_number_value(json_object_get(object, "seconds"));
}

static time_t read_time(const char *text)
{
	struct tm time = {0};
	return strptime(text, TIME_FORMAT, &time) ? timegm(&time) : 0;
}

static struct sha256 read_key(const json_t *keys, const char *name)
{
	struct sha256 key = {""};
	const char *hex = json_get_text(keys, name);
	if (strlen(hex) < sizeof(key.hex))
		snprintf(key.hex, sizeof(key.hex), "%s", hex);
	return key;
}

static void read_steps(struct step_records *steps, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		const json_t *step = json_array_get(array, i);
		const json_t *compiles = json_object_get(step, "compiles");
		*array_push(steps) = (struct step_record){
			.name = read_text(step, "name"),
			.started = (double)read_integer(step, "started_ms") / 1000,
			.seconds = read_seconds(step),
			.status = (int)read_integer(step, "status"),
			.peak_memory = read_integer(step, "peak_memory"),
			.compiles = {.total = read_integer(compiles, "total"),
				     .cached = read_integer(compiles, "cached")},
		};
	}
}

static enum build_state read_build_state(const json_t *built)
{
	if (json_is_true(built))
		return BUILD_FINISHED;
	return json_is_false(built) ? BUILD_WITHDRAWN : BUILD_UNFINISHED;
}

static void read_test(struct run_record *record, const char *text)
{
	for (enum test_state state = 0; state < COUNT(test_words); state++) {
		const char *rest = text_after(text, test_words[state]);
		if (same(rest, "") || same(rest, OTHER_INPUTS_SUFFIX)) {
			record->test = state;
			record->tested_other_inputs = same(rest, OTHER_INPUTS_SUFFIX);
		}
	}
}

static void read_build_extent(struct run_record *record, const json_t *json)
{
	/* A later test cuts the log to this extent, so a part of one must not pass for zeros. */
	record->has_build_extent = json_is_integer(json_object_get(json, "steps")) &&
				   json_is_integer(json_object_get(json, "notes")) &&
				   json_is_integer(json_object_get(json, "log_bytes")) &&
				   json_is_number(json_object_get(json, "seconds"));
	record->build_extent = (struct build_extent){
		.steps = read_integer(json, "steps"),
		.notes = read_integer(json, "notes"),
		.log_bytes = read_integer(json, "log_bytes"),
		.seconds = read_seconds(json),
	};
}

static void read_isolation(struct run_record *record, const json_t *json)
{
	record->has_isolation = json_is_object(json);
	record->isolation.net_namespace = same(json_get_text(json, "network"), "namespace");
	record->isolation.pid_namespace = same(json_get_text(json, "processes"), "namespace");
	for (enum file_isolation files = 0; files < COUNT(file_isolation_words); files++)
		if (same(json_get_text(json, "files"), file_isolation_words[files]))
			record->isolation.files = files;
}

/* Takes what gpus_to_json() gives. */
static void read_gpus(struct run_record *record, const json_t *json)
{
	struct gpus *gpus = &record->gpus;
	record->has_gpus = json_is_object(json);
	gpus->absent = xstrdup(json_get_text(json, "absent"));
	gpus->driver = xstrdup(json_get_text(json, "driver"));
	gpus->cuda = xstrdup(json_get_text(json, "cuda"));
	gpus->library = xstrdup(json_get_text(json, "library"));
	const json_t *cards = json_object_get(json, "cards");
	for (size_t i = 0; i < json_array_size(cards) && i < GPU_CARDS_MAX; i++) {
		const json_t *card = json_array_get(cards, i);
		gpus->items[gpus->count++] = (struct gpu_card){
			.name = xstrdup(json_get_text(card, "name")),
			.arch = (int)read_integer(card, "arch"),
		};
	}
}

bool run_record_read(struct run_record *record, const char *folder)
{
	json_t *json = record_read(folder, RUN_FILE);
	if (!json)
		return false;
	const json_t *keys = json_object_get(json, "keys");
	*record = (struct run_record){
		.version = read_text(json, "version"),
		.cell = read_text(json, "cell"),
		.kernel = read_text(json, "kernel"),
		.source = read_text(json, "source"),
		.recipe = read_text(json, "recipe"),
		.started = read_time(json_get_text(json, "started")),
		.seconds = read_seconds(json),
		.jobs = (int)read_integer(json, "jobs"),
		.reused_steps = read_integer(json, "reused_steps"),
		.passed = same(json_get_text(json, "result"), "passed"),
		.error = read_text(json, "error"),
		.build = read_build_state(json_object_get(json, "built")),
		.build_key = read_key(keys, "build"),
		.test_key = read_key(keys, "test"),
		.gpu_fit = json_incref(json_object_get(json, "gpu_fit")),
		.paths = json_incref(json_object_get(json, "paths")),
		.original = json,
	};
	read_steps(&record->steps, json_object_get(json, "steps"));
	json_get_texts(json_object_get(json, "notes"), &record->notes);
	read_test(record, json_get_text(json, "test"));
	record->tested_on_target = json_is_true(json_object_get(json, "tested_on_target"));
	read_build_extent(record, json_object_get(json, "build"));
	read_isolation(record, json_object_get(json, "isolation"));
	read_gpus(record, json_object_get(json, "gpu"));
	return true;
}

int run_record_require(struct run_record *record, const char *folder, struct error *err)
{
	if (!run_record_read(record, folder))
		return fail(err, "the records in %s are gone", folder);
	return 0;
}

/*
 * Each of the functions below gives the value of one member of run.json, or NULL if the file is not
 * to have that member.
 */

static json_t *time_to_json(time_t time)
{
	char text[32];
	strftime(text, sizeof(text), TIME_FORMAT, gmtime(&time));
	return json_string(text);
}

json_t *compile_counts_to_json(struct compile_counts counts)
{
	return json_pack("{s:I, s:I}", "total", (json_int_t)counts.total, "cached",
			 (json_int_t)counts.cached);
}

static json_t *step_to_json(const struct step_record *step)
{
	json_t *json = json_pack("{s:o, s:f, s:i, s:I}", "name", json_text(step->name), "seconds",
				 step->seconds, "status", step->status, "peak_memory",
				 (json_int_t)step->peak_memory);
	/* A real number is written with too few digits for a date. */
	if (step->started > 0)
		json_object_set_new(json, "started_ms",
				    json_integer((json_int_t)(step->started * 1000 + 0.5)));
	if (step->compiles.total)
		json_object_set_new(json, "compiles", compile_counts_to_json(step->compiles));
	return json;
}

static json_t *steps_to_json(const struct step_records *steps)
{
	json_t *array = json_array();
	array_each (step, steps)
		json_array_append_new(array, step_to_json(step));
	return array;
}

/* The member appears with the first note, and stays if the notes are dropped again. */
static json_t *notes_to_json(const struct run_record *record)
{
	if (!record->notes.count && !json_object_get(record->original, "notes"))
		return NULL;
	return json_texts(&record->notes);
}

static json_t *build_state_to_json(enum build_state state)
{
	return state == BUILD_UNFINISHED ? NULL : json_boolean(state == BUILD_FINISHED);
}

static json_t *test_to_json(const struct run_record *record)
{
	auto_free char *text = xasprintf("%s%s", test_words[record->test],
					 record->tested_other_inputs ? OTHER_INPUTS_SUFFIX : "");
	return json_string(text);
}

static json_t *keys_to_json(const struct run_record *record)
{
	json_t *keys = json_object();
	if (*record->build_key.hex)
		json_set_text(keys, "build", record->build_key.hex);
	if (*record->test_key.hex)
		json_set_text(keys, "test", record->test_key.hex);
	return keys;
}

static json_t *build_extent_to_json(const struct run_record *record)
{
	const struct build_extent *extent = &record->build_extent;
	if (!record->has_build_extent)
		return NULL;
	return json_pack("{s:I, s:I, s:I, s:f}", "steps", (json_int_t)extent->steps, "notes",
			 (json_int_t)extent->notes, "log_bytes", (json_int_t)extent->log_bytes,
			 "seconds", extent->seconds);
}

static json_t *isolation_to_json(const struct run_record *record)
{
	const struct isolation_record *isolation = &record->isolation;
	if (!record->has_isolation)
		return NULL;
	json_t *json = json_object();
	json_set_text(json, "network", isolation->net_namespace ? "namespace" : "seccomp");
	json_set_text(json, "processes", isolation->pid_namespace ? "namespace" : "shared");
	json_set_text(json, "files", file_isolation_words[isolation->files]);
	return json;
}

/* Takes over the value. NULL removes the member. */
static void put(json_t *object, const char *key, json_t *value)
{
	if (value)
		json_object_set_new(object, key, value);
	else
		json_object_del(object, key);
}

int run_record_write(const struct run_record *record, const char *folder, struct error *err)
{
	auto_json json_t *json = record->original ? json_deep_copy(record->original)
						  : json_document("run", RUN_FORMAT);
	put(json, "version", json_text(record->version));
	put(json, "cell", json_text(record->cell));
	put(json, "kernel", json_text(record->kernel));
	put(json, "source", json_text(record->source));
	put(json, "recipe", record->recipe ? json_text(record->recipe) : NULL);
	put(json, "started", time_to_json(record->started));
	put(json, "seconds", json_real(record->seconds));
	put(json, "jobs", json_integer(record->jobs));
	put(json, "steps", steps_to_json(&record->steps));
	put(json, "reused_steps",
	    record->reused_steps ? json_integer((json_int_t)record->reused_steps) : NULL);
	put(json, "notes", notes_to_json(record));
	put(json, "result", json_string(record->passed ? "passed" : "failed"));
	put(json, "error", json_text(record->error));
	put(json, "built", build_state_to_json(record->build));
	put(json, "test", test_to_json(record));
	put(json, "tested_on_target", record->tested_on_target ? json_true() : NULL);
	put(json, "keys", keys_to_json(record));
	put(json, "build", build_extent_to_json(record));
	put(json, "isolation", isolation_to_json(record));
	put(json, "gpu", record->has_gpus ? gpus_to_json(&record->gpus) : NULL);
	put(json, "gpu_fit", json_deep_copy(record->gpu_fit));
	put(json, "paths", json_deep_copy(record->paths));
	return record_write(folder, RUN_FILE, json, err);
}

static void clear_gpus(struct gpus *gpus)
{
	cleanup_free(&gpus->absent);
	cleanup_free(&gpus->driver);
	cleanup_free(&gpus->cuda);
	cleanup_free(&gpus->library);
	for (size_t i = 0; i < gpus->count; i++)
		cleanup_free(&gpus->items[i].name);
	gpus->count = 0;
}

static void cut_steps(struct step_records *steps, size_t count)
{
	while (steps->count > count)
		cleanup_free(&steps->items[--steps->count].name);
}

void run_record_clear(struct run_record *record)
{
	cleanup_free(&record->version);
	cleanup_free(&record->cell);
	cleanup_free(&record->kernel);
	cleanup_free(&record->source);
	cleanup_free(&record->recipe);
	cleanup_free(&record->error);
	cut_steps(&record->steps, 0);
	cleanup_free(&record->steps.items);
	strvec_clear(&record->notes);
	clear_gpus(&record->gpus);
	json_decref(record->gpu_fit);
	json_decref(record->paths);
	json_decref(record->original);
	*record = (struct run_record){0};
}

void run_record_add_note(struct run_record *record, const char *note)
{
	/* Notes that were read back have their stray bytes escaped, so compare it in that form. */
	auto_json json_t *escaped = json_text(note);
	strvec_push_new(&record->notes, json_string_value(escaped));
}

void run_record_set_gpus(struct run_record *record, const struct gpus *gpus)
{
	auto_json json_t *json = gpus_to_json(gpus);
	clear_gpus(&record->gpus);
	read_gpus(record, json);
}

struct compile_counts run_record_count_compiles(const struct run_record *record, size_t first,
						size_t end)
{
	struct compile_counts counts = {0};
	for (size_t i = first; i < end; i++) {
		counts.total += record->steps.items[i].compiles.total;
		counts.cached += record->steps.items[i].compiles.cached;
	}
	return counts;
}

void run_record_cut_to_build(struct run_record *record)
{
	json_decref(take_ptr(&record->gpu_fit));
	if (!record->has_build_extent)
		return;
	cut_steps(&record->steps, record->build_extent.steps);
	record->reused_steps = record->steps.count;
	while (record->notes.count > record->build_extent.notes)
		strvec_remove(&record->notes, record->notes.count - 1);
	record->seconds = record->build_extent.seconds;
}

bool run_record_test_is(const struct run_record *record, enum test_state state)
{
	return record->test == state && !record->tested_other_inputs;
}
