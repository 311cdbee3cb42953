#include "run/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cell/build.h"
#include "cell/test.h"
#include "project/host_folder.h"
#include "project/recorded.h"
#include "recipe/fix.h"
#include "record/manifest.h"
#include "util/credential.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/machine.h"
#include "util/process.h"
#include "util/tree.h"

const char *const phase_names[PHASES] = {[PHASE_BUILD] = "build", [PHASE_TEST] = "test"};

/* A job as a node has read it. The members point at each other, so it must stay where it is. */
struct job {
	struct settings settings; /* The node's own, borrowed, but with `shared_store`. */
	char *shared_store;
	struct store store;
	struct recorded recorded;
	struct source source;
	struct attempt attempt;
};

static void job_clear(struct job *job)
{
	/* The work folder must outlast the phase, and attempt_clear() would remove it. */
	cleanup_free(&job->attempt.work);
	attempt_clear(&job->attempt);
	source_clear(&job->source);
	recorded_clear(&job->recorded);
	store_clear(&job->store);
	cleanup_free(&job->shared_store);
}

static char *job_path(const char *dir, size_t number)
{
	return xasprintf("%s/order-%zu.json", dir, number);
}

/*
 * A manifest has no credentials, and steps with a network need them. So they go into the job's
 * file, which is private and does not last.
 */
static json_t *credentials_to_json(const struct cell *cell)
{
	json_t *json = json_pack("{s:o}", "variables", json_texts(&cell->private.variables));
	for (int step = 0; step < STEP_COUNT; step++)
		json_set_text(json, step_names[step], cell->private.scripts[step]);
	return json;
}

/* NULL if the member is absent or null. */
static char *read_text(const json_t *object, const char *key)
{
	return xstrdup(json_string_value(json_object_get(object, key)));
}

static void read_credentials(struct cell *cell, const json_t *json)
{
	strvec_clear(&cell->private.variables);
	json_get_texts(json_object_get(json, "variables"), &cell->private.variables);
	for (int step = 0; step < STEP_COUNT; step++) {
		replace_text(&cell->private.scripts[step], read_text(json, step_names[step]));
		if (cell->private.scripts[step])
			credentials_learn(cell->private.scripts[step]);
	}
	cell_hide_credentials(cell);
}

int job_write(const struct attempt *attempt, const char *dir, size_t number, struct error *err)
{
	const struct source *source = attempt->source;
	auto_free char *folder = path_absolute(attempt->folder);
	auto_free char *recorded = attempt->recorded ? path_absolute(attempt->recorded) : NULL;
	auto_json json_t *json = json_object();
	json_set_text(json, "shared_store", attempt->box->settings->shared);
	json_object_set_new(json, "manifest", manifest_start(attempt->box));
	if (attempt->box->cell->network)
		json_object_set_new(json, "private", credentials_to_json(attempt->box->cell));

	json_set_text(json, "source", source->dir);
	json_set_text(json, "frozen", source->frozen);
	json_set_text(json, "history", source->history);
	json_object_set(json, "files", source->files);
	if (source->untracked)
		json_object_set(json, "untracked", source->untracked);

	json_set_text(json, "work", attempt->work);
	json_set_text(json, "folder", folder);
	json_set_text(json, "cache", attempt->cache);
	json_set_text(json, "recorded", recorded);
	json_set_text(json, "built_tree", attempt->built_tree);
	json_set_text(json, "published", attempt->published);
	json_set_text(json, "failed_tree", attempt->failed_tree);
	json_object_set_new(json, "jobs", json_integer(attempt->jobs));
	auto_free char *path = job_path(dir, number);
	return json_write(json, path, err);
}

/* Fills a zeroed job from what job_write() wrote to `path`. */
static int job_from_json(struct job *job, const json_t *json, const char *path,
			 const struct settings *settings, struct error *err)
{
	/* The job's CUDABOX_STORE is the user's own store. A site's store may hold the rest. */
	job->shared_store = read_text(json, "shared_store");
	job->settings = *settings;
	job->settings.shared = job->shared_store;
	job->store = (struct store)STORE_INIT(&job->settings);
	job->source = (struct source){
		.dir = read_text(json, "source"),
		.files = json_incref(json_object_get(json, "files")),
		.untracked = json_incref(json_object_get(json, "untracked")),
		.history = read_text(json, "history"),
	};
	if (recorded_read(&job->recorded, json_object_get(json, "manifest"), path, &job->settings,
			  err) < 0 ||
	    source_adopt(&job->source, json_get_text(json, "frozen"), err) < 0 ||
	    store_begin(&job->store, err) < 0)
		return -1;
	const json_t *credentials = json_object_get(json, "private");
	if (credentials)
		read_credentials(job->recorded.matrix.items, credentials);

	int jobs = (int)json_integer_value(json_object_get(json, "jobs"));
	job->attempt = (struct attempt){
		.box = &job->recorded.box,
		.store = &job->store,
		.source = &job->source,
		.work = read_text(json, "work"),
		.folder = read_text(json, "folder"),
		.cache = read_text(json, "cache"),
		.recorded = read_text(json, "recorded"),
		.built_tree = read_text(json, "built_tree"),
		.published = read_text(json, "published"),
		.failed_tree = read_text(json, "failed_tree"),
		.jobs = jobs ? jobs : machine_jobs(machine_measure()),
	};
	return 0;
}

/* Slurm may have requeued the job, so whatever an earlier start left is removed first. */
static int build_from_start(const struct attempt *attempt, struct error *err)
{
	static const char *const made[] = {OUTPUTS_DIR, RUN_FILE, LOG_FILE, MANIFEST_FILE};
	for (size_t i = 0; i < COUNT(made); i++) {
		auto_free char *old = path_join(attempt->folder, made[i]);
		if (tree_remove(old, err) < 0)
			return -1;
	}
	if (tree_remove(attempt->work, err) < 0 || path_make_dirs(attempt->work, err) < 0)
		return -1;
	return build_or_reuse(attempt, err);
}

static int run_phase(const struct settings *settings, const json_t *json, const char *path,
		     enum phase phase, struct error *err)
{
	auto_clear(job) struct job job = {0};
	/* A node may have another copy of a folder than the machine that compared it with its pin.
	 */
	if (job_from_json(&job, json, path, settings, err) < 0 ||
	    host_folder_check_pins(&job.recorded.box, &job.store, err) < 0)
		return -1;
	if (phase == PHASE_TEST)
		return test_run(&job.attempt, err);
	return build_from_start(&job.attempt, err);
}

static char *answer_name(size_t number, enum phase phase)
{
	return xasprintf("%s-%zu.json", phase_names[phase], number);
}

/*
 * Slurm signals a job's processes one by one, so a step may die of it before we hear of it. The
 * job's state changes before any signal is sent. If Slurm cannot be asked, the signal must do.
 */
static bool slurm_is_stopping_us(void)
{
	struct error ignored = ERROR_INIT;
	const char *array = getenv("SLURM_ARRAY_JOB_ID"), *index = getenv("SLURM_ARRAY_TASK_ID");
	auto_free char *program = path_find_program("scontrol");
	auto_clear(process) struct process scontrol = PROCESS_INIT;
	if (program && getenv("SLURM_JOB_ID")) {
		strvec_pushl(&scontrol.argv, program, "show", "job", NULL);
		/* For one task of each array, SLURM_JOB_ID is the id of the whole array. */
		if (array && index)
			strvec_pushf(&scontrol.argv, "%s_%s", array, index);
		else
			strvec_push(&scontrol.argv, getenv("SLURM_JOB_ID"));
		process_run(&scontrol, &ignored);
	}
	return interrupt_check(&ignored) < 0 || strstr(scontrol.out.data, " JobState=COMPLETING ");
}

static int write_answer(const char *dir, size_t number, enum phase phase, enum exit_status status,
			const struct error *failure, struct error *err)
{
	auto_free char *name = answer_name(number, phase);
	auto_json json_t *answer =
		json_pack("{s:i, s:o, s:o}", "status", status, "message",
			  json_text(failure->message), "fixes", json_text(failure->fixes));
	return record_write(dir, name, answer, err);
}

int job_run(struct store *store, const char *dir, size_t number, enum phase phase,
	    struct error *err)
{
	auto_free char *path = job_path(dir, number);
	auto_json json_t *json = json_read(path, err);
	if (!json)
		return fail_advise(
			err, "The work folder must be shared with the nodes; set CUDABOX_WORK.");
	struct error failure = ERROR_INIT;
	int outcome = run_phase(store->settings, json, path, phase, &failure);
	enum exit_status status = outcome < 0 ? failure.status : EXIT_DONE;
	/* A job that Slurm stopped leaves no answer, since Slurm may yet start it again. */
	bool stopped = outcome < 0 && (failure.kind == ERROR_INTERRUPTED || slurm_is_stopping_us());
	if (!stopped && write_answer(dir, number, phase, status, &failure, err) < 0)
		return -1;
	*err = failure;
	return outcome;
}

bool job_read_answer(const char *dir, size_t number, enum phase phase, struct error *outcome)
{
	auto_free char *name = answer_name(number, phase);
	auto_json json_t *answer = record_read(dir, name);
	if (!answer)
		return false;
	error_set(outcome, json_integer_value(json_object_get(answer, "status")), 0, "%s",
		  json_get_text(answer, "message"));
	fix_offer(outcome, "%s", json_get_text(answer, "fixes"));
	return true;
}
