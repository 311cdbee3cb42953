#include "cli/built_cell.h"

#include "cell/outdated.h"
#include "cell/runtime_record.h"
#include "cli/last_cell.h"
#include "cli/project_options.h"
#include "dev/record.h"
#include "project/recipe_search.h"
#include "recipe/keys.h"
#include "record/manifest.h"
#include "record/run_record.h"
#include "run/project.h"
#include "util/console.h"
#include "util/file.h"
#include "util/rank.h"

char *built_cell_options(const struct invocation *invocation, const struct matrix *matrix,
			 const struct cell *cell)
{
	struct strbuf options = STRBUF_INIT;
	auto_free char *recipe = recipe_search_operand(cell->recipe);
	strbuf_adds(&options, recipe);
	if (matrix->count > 1)
		strbuf_addf(&options, " --only %s", cell->name);
	if (given(invocation, OPTION_OUT)) {
		auto_free char *out = text_quoted(given_value(invocation, OPTION_OUT, NULL));
		strbuf_addf(&options, " --out %s", out);
	}
	return strbuf_take(&options);
}

/* `options` are those that make `cudabox run` build the cell. */
static int check_finished(const char *folder, const struct run_record *record, const char *options,
			  struct error *err)
{
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	if (record->build == BUILD_FINISHED && !path_is_dir(out))
		return fail_usage(err, "%s is gone; 'cudabox run%s' builds it again", out, options);
	if (record->build == BUILD_FINISHED) {
		if (!record->passed && rank_is_first())
			console_line("cudabox: note: the test of %s failed", folder);
		outdated_note(folder);
		return 0;
	}
	fail_usage(err, "the last build of %s failed; see %s/" LOG_FILE, path_name(folder), folder);
	auto_free char *previous = path_join(folder, PREVIOUS_DIR);
	auto_free char *quoted = text_quoted(previous);
	if (path_is_dir(previous))
		fail_advise(err, "For the last good build, give %s in place of the recipe.",
			    quoted);
	return -1;
}

static bool is_dev_folder(const char *path)
{
	auto_free char *record = path_join(path, DEV_RECORD_FILE);
	auto_free char *tree = path_join(path, DEV_TREE_DIR);
	return path_exists(record) && (path_is_dir(tree) || runtime_record_is_dev(path));
}

static int refuse_dev_wheel(const char *name, const char *options, struct error *err)
{
	fail_usage(err, "%s makes a wheel, which 'build' installs only in the box", name);
	return fail_advise(
		err, "Use it with 'cudabox shell%s', or test it with 'cudabox build%s --test'.",
		options, options);
}

/* `record` is the folder's dev.json, or NULL. `options` lead `cudabox build` to the cell. */
static int check_dev_outputs(const char *folder, const json_t *record, const char *options,
			     struct error *err)
{
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	auto_free char *log = path_join(folder, LOG_FILE);
	if (json_object_get(record, "wheel"))
		return refuse_dev_wheel(path_name(folder), options, err);
	if (!record && path_exists(log))
		return fail_usage(err, "no 'cudabox build' of %s has passed yet; see %s",
				  path_name(folder), log);
	if (!record || !path_is_dir(out) || !runtime_record_is_dev(folder))
		return fail_usage(err, "%s has no outputs to start; 'cudabox build%s' builds them",
				  folder, options);
	if (json_object_get(record, "error") && rank_is_first())
		console_line("cudabox: note: the last build failed, so these are the outputs of an "
			     "earlier one; see %s",
			     log);
	return 0;
}

static char *check_given_folder(const struct invocation *invocation, const char *folder,
				struct error *err)
{
	if (given(invocation, OPTION_ONLY) || given(invocation, OPTION_OUT)) {
		fail_usage(err, "%s is one cell's folder, so --only and --out do not apply",
			   folder);
		return NULL;
	}
	if (is_dev_folder(folder)) {
		auto_json json_t *of_build = record_read(folder, DEV_RECORD_FILE);
		return check_dev_outputs(folder, of_build, "", err) < 0 ? NULL : xstrdup(folder);
	}
	if (given(invocation, OPTION_DEV)) {
		fail_usage(err, "%s holds the outputs of 'run', so --dev does not apply", folder);
		return NULL;
	}
	auto_clear(run_record) struct run_record record = {0};
	if (run_record_require(&record, folder, err) < 0 ||
	    check_finished(folder, &record, "", err) < 0)
		return NULL;
	return xstrdup(folder);
}

/* --set may have given the build more variables than the recipe has. */
static bool has_variables(const json_t *built, const json_t *recipe)
{
	auto_clear(strvec) struct strvec had = STRVEC_INIT;
	auto_clear(strvec) struct strvec wanted = STRVEC_INIT;
	json_get_texts(json_object_get(built, "env"), &had);
	json_get_texts(json_object_get(recipe, "env"), &wanted);
	strvec_each (variable, &wanted)
		if (!strvec_has(&had, variable))
			return false;
	return true;
}

static bool has_recipe_of(const json_t *manifest, const struct cell *cell)
{
	auto_json json_t *built = json_deep_copy(manifest_recipe(manifest));
	auto_json json_t *recipe = cell_to_json(cell);
	if (!has_variables(built, recipe))
		return false;
	static const char *const ignored[] = {"env", "test"};
	for (size_t i = 0; i < COUNT(ignored); i++) {
		json_object_del(built, ignored[i]);
		json_object_del(recipe, ignored[i]);
	}
	return json_equal(built, recipe);
}

static bool is_built_from(const char *folder, const struct cell *cell)
{
	auto_json json_t *manifest = record_read(folder, MANIFEST_FILE);
	return has_recipe_of(manifest, cell);
}

/* The path of the recipe that the folder was built from, if that is another and still exists. */
static char *other_recipe(const char *out, const struct run_record *record, const struct cell *cell)
{
	if (!record->recipe)
		return NULL;
	auto_free char *relative = json_name_to_bytes(record->recipe);
	auto_free char *path = path_join(out, relative);
	auto_free char *theirs = path_absolute(path);
	auto_free char *ours = path_absolute(cell->recipe);
	return !same(theirs, ours) && path_exists(theirs) ? take_ptr(&theirs) : NULL;
}

/* A manifest may take long to read, and most starts find the recipe as it was. */
static bool may_have_changed(const struct cell *cell, const struct run_record *record)
{
	struct stat st;
	return stat(cell->recipe, &st) < 0 || st.st_ctime >= record->started - 1;
}

static char *dev_folder_of(const char *out, const struct cell *cell)
{
	auto_clear(dev_folder) struct dev_folder folder = DEV_FOLDER_INIT;
	dev_folder_init(&folder, out, cell->name);
	return take_ptr(&folder.path);
}

static int refuse_unbuilt(const char *out, const struct cell *cell, const char *options,
			  struct error *err)
{
	fail_usage(err, "%s has not been built in %s; 'cudabox run%s' builds it", cell->name, out,
		   options);
	auto_free char *dev = dev_folder_of(out, cell);
	if (runtime_record_is_dev(dev))
		fail_advise(err, "For the outputs of 'cudabox build', add --dev.");
	return -1;
}

static int check_dev_cell(const char *folder, const struct cell *cell, const char *options,
			  struct error *err)
{
	if (cell->wheel.dir)
		return refuse_dev_wheel(cell->name, options, err);
	auto_json json_t *record = record_read(folder, DEV_RECORD_FILE);
	if (check_dev_outputs(folder, record, options, err) < 0)
		return -1;
	if (rank_is_first() && !has_recipe_of(record, cell))
		console_line("cudabox: note: %s has changed since %s was built; 'cudabox build%s' "
			     "builds it again",
			     cell->recipe, cell->name, options);
	return 0;
}

/* `options` are those that make `cudabox run` build the cell. */
static int check_cell(const char *out, const char *folder, const struct cell *cell,
		      const char *options, struct error *err)
{
	auto_clear(run_record) struct run_record record = {0};
	if (!run_record_read(&record, folder))
		return refuse_unbuilt(out, cell, options, err);
	auto_free char *other = other_recipe(out, &record, cell);
	if (other && !is_built_from(folder, cell))
		return fail_usage(
			err, "%s holds the outputs of %s; 'cudabox run%s' puts this recipe's there",
			folder, other, options);
	if (check_finished(folder, &record, options, err) < 0)
		return -1;
	if (rank_is_first() && !cell->wheel.dir && may_have_changed(cell, &record) &&
	    !is_built_from(folder, cell))
		console_line("cudabox: note: %s has changed since %s was built; 'cudabox run%s' "
			     "builds it again",
			     cell->recipe, cell->name, options);
	return 0;
}

static bool is_cell_folder(const char *path)
{
	auto_free char *record = path_join(path, RUN_FILE);
	auto_free char *recipe = path_join(path, "recipe.ini");
	return (path_exists(record) || is_dev_folder(path)) && !path_exists(recipe);
}

char *built_cell_folder(const struct invocation *invocation, struct error *err)
{
	const struct project_options loading = given_project_options(invocation);
	if (loading.recipe && is_cell_folder(loading.recipe))
		return check_given_folder(invocation, loading.recipe, err);
	auto_clear(project) struct project project = {0};
	if (last_cell_load(&project, invocation, err) < 0)
		return NULL;
	auto_free char *out = xstrdup(given_value(invocation, OPTION_OUT, NULL));
	if (!out)
		out = run_project_default_out(loading.recipe, err);
	if (!out)
		return NULL;
	const struct cell *cell = project.selection.items[0];
	bool is_dev = given(invocation, OPTION_DEV);
	auto_free char *folder = is_dev ? dev_folder_of(out, cell) : path_join(out, cell->name);
	auto_free char *options = built_cell_options(invocation, &project.matrix, cell);
	int outcome = is_dev ? check_dev_cell(folder, cell, options, err)
			     : check_cell(out, folder, cell, options, err);
	if (outcome < 0)
		return NULL;
	last_cell_remember(&project, invocation);
	return take_ptr(&folder);
}
