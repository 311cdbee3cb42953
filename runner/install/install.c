#include "install/install.h"

#include "inspect/audit.h"
#include "install/choice.h"
#include "install/fitted.h"
#include "install/tie.h"
#include "package/providers.h"
#include "package/wheel.h"
#include "project/sdist_build.h"
#include "recipe/python_view.h"
#include "record/folder.h"
#include "record/manifest.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

struct installing {
	const struct install_options *options;
	struct target target;
	struct strvec archs;
	struct {
		struct wanted *items;
		size_t count;
	} wanted;

	struct strvec of_sdists; /* The wheels that boxes have built from dependencies' sdists. */

	/* These have an item for each project that has been built. */
	struct strvec built; /* The paths of the wheels. */
	json_t *wheels;	     /* For env_install.py. */
	json_t *projects;    /* For the result. */
};

static void installing_clear(struct installing *installing)
{
	target_clear(&installing->target);
	strvec_clear(&installing->archs);
	array_each (wanted, &installing->wanted)
		wanted_clear(wanted);
	cleanup_free(&installing->wanted.items);
	strvec_clear(&installing->of_sdists);
	strvec_clear(&installing->built);
	json_decref(installing->wheels);
	json_decref(installing->projects);
}

/* One project on its way to a wheel. */
struct item {
	const struct installing *installing;
	const struct wanted *wanted;
	struct kept kept;
	struct obtained obtained;
	struct fixing fixing;
};

static void item_clear(struct item *item)
{
	kept_clear(&item->kept);
	obtained_clear(&item->obtained);
	fixing_clear(&item->fixing);
}

static struct project_options loading_of(const struct item *item)
{
	return (struct project_options){.recipe = item->kept.recipe,
					.set = item->installing->options->set};
}

static const char *object_to_fix(const struct cell *before, const struct cell *after,
				 const void *context)
{
	const struct item *item = context;
	if (item->installing->options->cuda && !same(before->cuda, after->cuda))
		return "overrules --cuda";
	return choice_objection(after, &item->obtained.scan, &item->installing->target);
}

/* The user may have edited it. */
static int check_recipe(const struct item *item, struct error *err)
{
	auto_clear(project) struct project project = {0};
	const struct project_options loading = loading_of(item);
	if (project_load(&project, &loading, err) < 0)
		return -1;
	const struct cell *cell = project.selection.items[0];
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	const char *objection =
		choice_objection(cell, &item->obtained.scan, &item->installing->target);
	if (project.selection.count > 1)
		objection = "has several cells";
	if (!view.dir)
		objection = "lacks its [use environment]";
	if (!objection)
		return 0;
	return fail_usage(err, "%s %s\nMend it, or remove it to get a new one.", item->kept.recipe,
			  objection);
}

static int unpin_dependencies(const struct kept *kept, struct error *err)
{
	auto_free char *path = path_join(kept->dir, "recipe.lock");
	auto_clear(lock) struct lock lock = LOCK_INIT;
	if (lock_read(&lock, path, err) < 0)
		return -1;
	for (size_t i = lock.count; i-- > 0;)
		if (lock.items[i]->asked.slot == LAYER_TEST_PIP)
			lock_remove(&lock, i);
	return lock_write(&lock, path, err);
}

/* The lock pins only the dependencies that the environment lacks, so one that has gone spoils it.
 */
static int make_view(struct item *item, struct error *err)
{
	auto_free char *view = path_join(item->kept.dir, PYTHON_VIEW_DIR);
	auto_json json_t *answer =
		target_ask(&item->installing->target, "make_view",
			   json_pack("{s:o, s:o, s:O}", "folder", json_text(view), "earlier",
				     json_texts(&item->installing->built), "relied_on",
				     json_ensure(item->kept.notes, "relied_on", json_array)),
			   err);
	if (!answer)
		return -1;
	bool is_spoilt = json_is_true(json_object_get(answer, "has_lost_some"));
	return is_spoilt ? unpin_dependencies(&item->kept, err) : 0;
}

/* Failing costs only a later failure of the import, so it is no error. */
static void note_relied_on(struct item *item)
{
	const struct project *project = &item->fixing.project;
	const struct cell *cell = project->selection.items[0];
	const struct pinset *pinned = lock_find_for(&project->lock, cell, LAYER_TEST_PIP);
	auto_clear(strvec) struct strvec asked = STRVEC_INIT;
	layer_list_asked(&asked, cell, LAYER_TEST_PIP);
	struct error ignored = ERROR_INIT;
	auto_json json_t *answer =
		target_ask(&item->installing->target, "list_relied_on",
			   json_pack("{s:o}", "requirements", json_texts(&asked)), &ignored);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(json_object_get(answer, "names"), &names);
	for (size_t i = names.count; pinned && i-- > 0;)
		if (pins_find(&pinned->pins, names.items[i]))
			strvec_remove(&names, i);
	if (answer && pinned)
		json_object_set_new(item->kept.notes, "relied_on", json_texts(&names));
}

static int prepare(struct item *item, bool *is_draft, struct error *err)
{
	const struct installing *installing = item->installing;
	const struct install_options *options = installing->options;
	const struct target *target = &installing->target;
	auto_free char *name = wanted_folder_name(item->wanted);
	if (kept_open(&item->kept, target, name, err) < 0 ||
	    obtain(&item->obtained, item->wanted, &item->kept, target, options->upgrades, err) <
		    0 ||
	    choice_check_project(&item->obtained.scan, item->wanted->name, target, err) < 0)
		return -1;
	const struct fitting_request request = {.name = item->wanted->name,
						.archs = &installing->archs,
						.names_archs = options->archs != NULL,
						.cuda = options->cuda};
	if (fitted_write(&item->kept, &item->obtained, target, &request, is_draft, err) < 0 ||
	    make_view(item, err) < 0)
		return -1;
	console_line("  recipe     %s", item->kept.recipe);
	return check_recipe(item, err);
}

/* pip's account of a conflict with the environment's torch has no cure, so that is looked for
 * first. */
static int explain_failure(const struct item *item, struct error *err)
{
	const struct installing *installing = item->installing;
	const struct result *result = &item->fixing.results.items[0];
	auto_clear(strvec) struct strvec needed = STRVEC_INIT;
	strvec_extend(&needed, &result->cell->wheel.dependencies);
	if (!installing->target.torch) {
		strvec_extend(&needed, &result->cell->wheel.requires);
		strvec_extend(&needed, &result->cell->pip);
	}
	if (target_tell(&installing->target, "check_torch",
			json_pack("{s:o, s:o}", "name", json_text(item->wanted->name),
				  "requirements", json_texts(&needed)),
			err) < 0)
		return -1;
	if (result->verdict == VERDICT_ERROR)
		*err = result->problem;
	else
		fail_check(err, "%s could not be built", item->wanted->name);
	return fail_advise(err, "The environment is as it was. To try again with a change, edit %s",
			   item->kept.recipe);
}

static int build(struct item *item, bool is_draft, struct error *err)
{
	const struct install_options *options = item->installing->options;
	auto_free char *out = run_project_default_out(item->kept.recipe, err);
	if (!out)
		return -1;
	struct fixing_options fixing = {
		.loading = loading_of(item),
		.running = {.locking = {.save = true}, .run = options->run},
		.is_draft = is_draft,
		.agrees = options->agrees,
		.show_round = options->show_round,
		.objection = object_to_fix,
		.context = item,
	};
	fixing.running.run.out = out;
	int outcome = fixing_run(&item->fixing, item->installing->target.store, &fixing, err);
	struct error ignored = ERROR_INIT;
	if (is_draft)
		fitted_note_draft(&item->kept);
	if (outcome == 0 && (item->fixing.project.lock_changed || item->fixing.rounds > 1))
		note_relied_on(item);
	kept_save(&item->kept, &ignored);
	if (outcome < 0)
		return -1;
	options->show_build(&item->fixing, options->run.verbose);
	return result_is_good(&item->fixing.results.items[0]) ? 0 : explain_failure(item, err);
}

/* NVIDIA's libraries that the wheel loads and does not hold, each with the wheel that has it. */
static json_t *list_libraries(const struct cell *cell, const json_t *manifest)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	auto_clear(providers) struct providers providers = {0};
	audit_list_needs(manifest_audit(manifest), &needs);
	providers_list(&providers, cell);
	json_t *libraries = json_array();
	array_each (provider, &providers) {
		/* From CUDA 13, a wheel's name does not say its major version. Its SONAME's does.
		 */
		bool names_major = same(provider->name, "torch") ||
				   !same(provider->name, profile_value(provider->section, "wheel"));
		strvec_each (library, &needs) {
			if (!profile_matches(provider->section, "libraries", library))
				continue;
			const char *major = strstr(library, ".so.");
			auto_free char *requirement =
				names_major || !major ? xstrdup(provider->name)
						      : xasprintf("%s==%s.*", provider->name,
								  major + strlen(".so."));
			json_array_append_new(
				libraries, json_pack("{s:o, s:o, s:o}", "name", json_text(library),
						     "requirement", json_text(requirement),
						     "folders", json_texts(&provider->folders)));
		}
	}
	return libraries;
}

static int add_wheel(struct installing *installing, struct item *item, struct error *err)
{
	const struct install_options *options = installing->options;
	const struct result *result = &item->fixing.results.items[0];
	auto_json json_t *manifest = manifest_read_in(result->folder, err);
	if (!manifest)
		return -1;
	auto_free char *folder = path_absolute(result->folder);
	auto_free char *wheel = xasprintf("%s/" OUTPUTS_DIR "/%s", folder, wheel_name(manifest));
	const struct project_options loading = loading_of(item);
	auto_free char *to_install =
		options->editable ? tie_make(&item->kept, item->wanted->address, wheel,
					     &installing->target, &loading, options->run.jobs, err)
				  : xstrdup(wheel);
	if (!to_install)
		return -1;
	strvec_push(&installing->built, wheel);
	json_array_append_new(installing->wheels,
			      json_pack("{s:o, s:o, s:o}", "path", json_text(to_install), "extras",
					json_texts(&item->wanted->extras), "libraries",
					list_libraries(result->cell, manifest)));
	json_array_append_new(installing->projects,
			      json_pack("{s:o, s:o, s:o, s:b}", "name",
					json_text(item->wanted->name), "recipe",
					json_text(item->kept.recipe), "wheel", json_text(wheel),
					"built", result->verdict != VERDICT_UP_TO_DATE));
	return 0;
}

static int add_built_dependencies(struct installing *installing, const struct item *item,
				  struct error *err)
{
	const struct project *project = &item->fixing.project;
	const struct store *store = installing->target.store;
	struct box box;
	box_init(&box, project->selection.items[0], &project->lock, store->settings);
	return sdist_build_list(&box, store, LAYER_TEST_PIP, &installing->of_sdists, err);
}

static int make_wheel(struct installing *installing, const struct wanted *wanted, struct error *err)
{
	auto_clear(item) struct item item = {.installing = installing, .wanted = wanted};
	bool is_draft;
	if (prepare(&item, &is_draft, err) < 0 || build(&item, is_draft, err) < 0 ||
	    add_built_dependencies(installing, &item, err) < 0)
		return -1;
	return add_wheel(installing, &item, err);
}

static int parse_operands(struct installing *installing, struct error *err)
{
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	strvec_each (operand, installing->options->operands) {
		struct wanted *wanted = array_push(&installing->wanted);
		if (wanted_parse(wanted, operand, err) < 0)
			return -1;
		if (installing->options->editable && wanted->kind != WANTED_FOLDER)
			return fail_usage(err,
					  "-e takes folders, such as . or ./%s\n"
					  "Clone or unpack the project first.",
					  wanted->name);
		if (wanted->kind == WANTED_NAME && same(wanted->name, "torch"))
			return fail_usage(err, "cudabox never changes torch; install it with pip");
		auto_free char *folder = wanted_folder_name(wanted);
		if (strvec_has(&folders, folder))
			return fail_usage(err, "%s is named twice", wanted->name);
		strvec_push(&folders, folder);
	}
	return 0;
}

static void show_target(const struct target *target)
{
	auto_clear(strbuf) struct strbuf torch = STRBUF_INIT;
	strbuf_addf(&torch, target->torch ? "torch %s" : "no torch%s",
		    target->torch ? target->torch : "");
	if (*target->torch_cuda.text)
		strbuf_addf(&torch, " for CUDA %s", target->torch_cuda.text);
	console_line(BOLD "%s" PLAIN ": Python %s, %s", target->prefix, target->python.text,
		     torch.data);
}

json_t *install_run(struct store *store, const struct install_options *options, struct error *err)
{
	auto_clear(installing) struct installing installing = {
		.options = options, .wheels = json_array(), .projects = json_array()};
	struct target *target = &installing.target;
	if (parse_operands(&installing, err) < 0 ||
	    target_open(target, options->python, store, err) < 0)
		return NULL;
	show_target(target);
	if (choice_of_archs(&installing.archs, options->archs, err) < 0)
		return NULL;
	auto_close int turn = kept_take_turn(target, err);
	if (turn < 0)
		return NULL;
	array_each (wanted, &installing.wanted)
		if (make_wheel(&installing, wanted, err) < 0)
			return NULL;
	if (interrupt_check(err) < 0)
		return NULL;

	console_status("  install    into %s", target->prefix);
	json_t *result = target_ask(target, "install",
				    json_pack("{s:O, s:o, s:b}", "wheels", installing.wheels,
					      "of_sdists", json_texts(&installing.of_sdists),
					      "offline", store->settings->offline),
				    err);
	console_status("%s", "");
	if (!result)
		return NULL;
	json_set_text(result, "environment", target->prefix);
	json_object_set(result, "projects", installing.projects);
	return result;
}
