#include "install/tie.h"

#include "dev/folder.h"
#include "install/turn.h"
#include "install/wanted.h"
#include "package/providers.h"
#include "recipe/python_view.h"
#include "record/folder.h"
#include "run/project.h"
#include "util/console.h"
#include "util/file.h"

#define EDITABLE_DIR "editable"

static json_t *list_nvidia_folders(const struct cell *cell)
{
	auto_clear(providers) struct providers providers = {0};
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	providers_list(&providers, cell);
	array_each (provider, &providers)
		strvec_extend(&folders, &provider->folders);
	return json_texts(&folders);
}

static json_t *list_box_folders(const struct box *box)
{
	static const enum layer layers[] = {LAYER_PACKAGES, LAYER_CUDA, LAYER_COMPILER};
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(layers); i++) {
		auto_free char *dir =
			box_has(box, layers[i]) ? box_layer_dir(box, layers[i]) : NULL;
		if (dir)
			strvec_push_owned(
				&folders,
				path_join(dir, layers[i] == LAYER_CUDA ? "lib64" : "lib"));
	}
	return json_texts(&folders);
}

/* Returns the version that the build has given the project. */
static char *fill(const struct kept *kept, const struct project *project, const char *built_folder,
		  const struct target *target, struct error *err)
{
	const struct cell *cell = project->selection.items[0];
	if (!cell->source || !cell->wheel.dir) {
		fail_usage(err, "%s must make a wheel of a folder, for an editable install",
			   kept->recipe);
		return NULL;
	}
	struct box box;
	box_init(&box, cell, &project->lock, target->store->settings);
	auto_free char *built = path_absolute(built_folder);
	auto_free char *tree = path_join(built, DEV_TREE_DIR);
	auto_free char *source = path_absolute(cell->source);
	auto_free char *folder = path_join(kept->dir, EDITABLE_DIR);
	auto_json json_t *answer = target_ask(
		target, "follow",
		json_pack("{s:o, s:o, s:o, s:o, s:o}", "tree", json_text(tree), "source",
			  json_text(source), "target", json_text(folder), "nvidia_folders",
			  list_nvidia_folders(cell), "box_folders", list_box_folders(&box)),
		err);
	return answer ? xstrdup(json_get_text(answer, "version")) : NULL;
}

/* Returns as fill() does. */
static char *build(const struct kept *kept, const struct target *target,
		   const struct project_options *loading, const struct run_options *run,
		   struct error *err)
{
	auto_clear(project) struct project project = {0};
	auto_free char *out = run_project_default_out(kept->recipe, err);
	if (!out || project_load(&project, loading, err) < 0)
		return NULL;
	const struct locking_options locking = {.save = true};
	const struct dev_options options = {
		.out = out, .jobs = run->jobs, .hides_output = !run->verbose};
	auto_clear(dev_result) struct dev_result built = {0};
	if (run_project_build(&built, &project, target->store, &locking, &options, err) == 0)
		return fill(kept, &project, built.folder, target, err);
	if (built.folder)
		error_append(err, "The log is %s/" LOG_FILE, built.folder);
	return NULL;
}

/* Returns the new "wheel" and its "mark". With a NULL `version`, it has that of `wheel`. */
static json_t *make_wheel(const struct kept *kept, const char *wheel, const char *version,
			  const struct target *target, struct error *err)
{
	auto_free char *editable = path_join(kept->dir, EDITABLE_DIR);
	return target_ask(target, "make_editable",
			  json_pack("{s:o, s:o, s:o, s:o}", "wheel", json_text(wheel), "folder",
				    json_text(kept->dir), "target", json_text(editable), "version",
				    json_text(version)),
			  err);
}

char *tie_make(struct kept *kept, const char *folder, const char *wheel,
	       const struct target *target, const struct project_options *loading,
	       const struct run_options *run, struct error *err)
{
	auto_free char *version = build(kept, target, loading, run, err);
	auto_json json_t *tie = version ? make_wheel(kept, wheel, NULL, target, err) : NULL;
	if (!tie)
		return NULL;
	json_set_text(tie, "folder", folder);
	json_set_text(tie, "python", target->program);
	json_set_text(tie, "prefix", target->prefix);
	json_set_text(tie, "version", version);
	json_object_set(kept->notes, "editable", tie);
	return kept_save(kept, err) < 0 ? NULL : xstrdup(json_get_text(tie, "wheel"));
}

/* Installs the small wheel again under a new version, so that the environment lists that. */
static int follow_version(struct kept *kept, const char *version, const struct target *target,
			  struct error *err)
{
	json_t *tie = json_object_get(kept->notes, "editable");
	if (same(version, json_get_text(tie, "version")))
		return 0;
	auto_clear(turn) struct turn turn = TURN_INIT;
	if (turn_take(&turn, target, err) < 0)
		return -1;
	auto_json json_t *made =
		make_wheel(kept, json_get_text(tie, "wheel"), version, target, err);
	if (!made)
		return -1;
	auto_free char *folder = xstrdup(json_get_text(tie, "folder"));
	const struct wanted wanted = {.kind = WANTED_FOLDER, .address = folder};
	json_t *request = json_pack(
		"{s:[{s:O, s:o}], s:b}", "wheels", "path", json_object_get(made, "wheel"), "origin",
		wanted_origin(&wanted, NULL, true), "without_dependencies", true);
	auto_json json_t *answer = turn_install(&turn, target, request, err);
	if (!answer)
		return -1;
	json_set_text(tie, "version", version);
	return kept_save(kept, err);
}

/* NULL if the project is not, or no longer, tied to its environment. */
static const json_t *tie_of(const struct kept *kept)
{
	const json_t *tie = json_object_get(kept->notes, "editable");
	struct error absent = ERROR_INIT;
	auto_clear(strbuf) struct strbuf mark = STRBUF_INIT;
	if (!tie || file_read(json_get_text(tie, "mark"), INI_MAX_BYTES, &mark, &absent) < 0)
		return NULL;
	/* Another checkout of the project may have been installed in its place. */
	auto_free char *own = xasprintf("/%s/" EDITABLE_DIR, path_name(kept->dir));
	return strstr(mark.data, own) ? tie : NULL;
}

int tie_follow(const struct project *project, const char *built_folder, struct store *store,
	       struct error *err)
{
	auto_clear(python_view) struct python_view view =
		python_view_of(project->selection.items[0]);
	if (!view.dir)
		return 0;
	auto_free char *dir = path_dir(view.dir);
	auto_clear(kept) struct kept kept = {0};
	kept_read(&kept, dir);
	const json_t *tie = tie_of(&kept);
	if (!tie)
		return 0;
	auto_clear(target) struct target target = {0};
	if (target_open(&target, json_get_text(tie, "python"), store, err) < 0)
		return -1;
	auto_free char *version = fill(&kept, project, built_folder, &target, err);
	if (!version || follow_version(&kept, version, &target, err) < 0)
		return -1;
	console_line("  installed  in %s", target.prefix);
	return 0;
}

char *tie_find_recipe(bool takes_any)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	auto_clear(strvec) struct strvec of_others = STRVEC_INIT;
	kept_list(&dirs);
	auto_free char *here = path_absolute(".");
	auto_free char *active =
		target_active_prefix() ? path_absolute(target_active_prefix()) : NULL;
	auto_free char *best = NULL;
	size_t best_length = 0;
	strvec_each (dir, &dirs) {
		auto_clear(kept) struct kept kept = {0};
		kept_read(&kept, dir);
		const json_t *tie = tie_of(&kept);
		const char *folder = json_get_text(tie, "folder");
		if (!tie || !path_below(here, folder))
			continue;
		if (!same(json_get_text(tie, "prefix"), active)) {
			strvec_push(&of_others, kept.recipe);
		} else if (strlen(folder) > best_length) {
			/* One project may lie within another. */
			best_length = strlen(folder);
			replace_text(&best, xstrdup(kept.recipe));
		}
	}
	if (!best && takes_any && of_others.count == 1)
		return xstrdup(of_others.items[0]);
	return take_ptr(&best);
}
