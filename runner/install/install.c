#include "install/install.h"

#include "install/choice.h"
#include "install/fitted.h"
#include "install/needs.h"
#include "install/tie.h"
#include "install/turn.h"
#include "package/wheel.h"
#include "recipe/python_view.h"
#include "recipe/torch.h"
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

	/* The paths of wheels, in the order of the projects. Of two with one name, the later
	 * counts. */
	struct strvec dependencies;
	struct strvec all; /* Those and the projects' own. */

	/* These have an item for each project that has been built. */
	json_t *wheels;	  /* For env_install.py. */
	json_t *projects; /* For the result. */
};

static void installing_clear(struct installing *installing)
{
	target_clear(&installing->target);
	strvec_clear(&installing->archs);
	array_each (wanted, &installing->wanted)
		wanted_clear(wanted);
	cleanup_free(&installing->wanted.items);
	strvec_clear(&installing->dependencies);
	strvec_clear(&installing->all);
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
						.cuda = options->cuda,
						.config_settings = options->config_settings};
	if (fitted_write(&item->kept, &item->obtained, target, &request, is_draft, err) < 0 ||
	    needs_make_view(&item->kept, target, &installing->all, &item->wanted->extras,
			    options->without_dependencies, err) < 0)
		return -1;
	console_line("  recipe     %s", item->kept.recipe);
	return check_recipe(item, err);
}

static struct box box_of(const struct item *item)
{
	const struct project *project = &item->fixing.project;
	struct box box;
	box_init(&box, project->selection.items[0], &project->lock,
		 item->installing->target.store->settings);
	return box;
}

/* `err` says that the wheel does not import. */
static int explain_import(const struct item *item, struct error *err)
{
	const struct box box = box_of(item);
	needs_advise(&item->kept, &item->installing->target, &box, err);
	return fail_advise(err, "The environment is as it was. The recipe is %s",
			   item->kept.recipe);
}

/* Locking refuses a dependency that it cannot pin, such as a source at a URL, as wrong use. */
static int advise_no_deps(const struct install_options *options, struct error *err)
{
	if (err->status != EXIT_USAGE || options->without_dependencies)
		return -1;
	return fail_advise(
		err,
		"If a dependency is at fault, install the dependencies first, and add --no-deps.");
}

/* pip's account of a conflict with the environment's torch has no cure, so that is looked for
 * first. */
static int explain_failure(const struct item *item, struct error *err)
{
	const struct installing *installing = item->installing;
	const struct result *result = &item->fixing.results.items[0];
	auto_clear(strvec) struct strvec needed = STRVEC_INIT;
	if (!installing->options->without_dependencies)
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
	if (needs_import_has_failed(result)) {
		fail_check(err, "%s was built, but does not import in %s", item->wanted->name,
			   installing->target.prefix);
		return explain_import(item, err);
	}
	if (result->verdict == VERDICT_ERROR) {
		*err = result->problem;
		advise_no_deps(installing->options, err);
	} else {
		fail_check(err, "%s could not be built", item->wanted->name);
	}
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
	kept_save(&item->kept, &ignored);
	if (outcome < 0)
		return advise_no_deps(options, err);
	options->show_build(&item->fixing, options->run.verbose);
	return result_is_good(&item->fixing.results.items[0]) ? 0 : explain_failure(item, err);
}

static int add_dependencies(struct installing *installing, struct item *item, struct error *err)
{
	const struct box box = box_of(item);
	auto_clear(strvec) struct strvec wheels = STRVEC_INIT;
	if (needs_list_wheels(&box, installing->target.store, &wheels, err) < 0 ||
	    needs_note(&item->kept, &installing->target, box.cell, &wheels, err) < 0)
		return -1;
	strvec_extend(&installing->dependencies, &wheels);
	strvec_extend(&installing->all, &wheels);
	return 0;
}

static int check_import(const struct item *item, struct error *err)
{
	const struct installing *installing = item->installing;
	const struct box box = box_of(item);
	if (needs_check_import(&box, &item->fixing.results.items[0], installing->target.store,
			       installing->options->run.verbose, err) == 0)
		return 0;
	if (err->status != EXIT_FAILED)
		return -1;
	error_prepend(err, "%s does not import in %s", item->wanted->name,
		      installing->target.prefix);
	return explain_import(item, err);
}

static int check_name(const struct wanted *wanted, const char *wheel_file, struct error *err)
{
	auto_free char *spelt = xstrndup(wheel_file, strcspn(wheel_file, "-"));
	auto_free char *name = requirement_name(spelt);
	if (!wanted->claimed || same(name, wanted->claimed))
		return 0;
	return fail_usage(err,
			  "the project at that address is %s, not %s\nCorrect the address, or the "
			  "name that goes with it.",
			  name, wanted->claimed);
}

static int add_wheel(struct installing *installing, struct item *item, struct error *err)
{
	const struct install_options *options = installing->options;
	const struct result *result = &item->fixing.results.items[0];
	auto_json json_t *manifest = manifest_read_in(result->folder, err);
	if (!manifest || check_name(item->wanted, wheel_name(manifest), err) < 0)
		return -1;
	auto_free char *folder = path_absolute(result->folder);
	auto_free char *wheel = xasprintf("%s/" OUTPUTS_DIR "/%s", folder, wheel_name(manifest));
	const struct project_options loading = loading_of(item);
	auto_free char *to_install =
		options->editable ? tie_make(&item->kept, item->wanted->address, wheel,
					     &installing->target, &loading, &options->run, err)
				  : xstrdup(wheel);
	if (!to_install)
		return -1;
	strvec_push(&installing->all, wheel);
	json_array_append_new(
		installing->wheels,
		json_pack("{s:o, s:o, s:o, s:o}", "path", json_text(to_install), "extras",
			  json_texts(&item->wanted->extras), "libraries",
			  needs_list_libraries(result->cell, manifest), "origin",
			  wanted_origin(item->wanted, item->obtained.rev, options->editable)));
	json_array_append_new(installing->projects,
			      json_pack("{s:o, s:o, s:o, s:b}", "name",
					json_text(item->wanted->name), "recipe",
					json_text(item->kept.recipe), "wheel", json_text(wheel),
					"built", result->verdict != VERDICT_UP_TO_DATE));
	return 0;
}

static int make_wheel(struct installing *installing, const struct wanted *wanted, struct error *err)
{
	auto_clear(item) struct item item = {.installing = installing, .wanted = wanted};
	bool is_draft;
	if (prepare(&item, &is_draft, err) < 0 || build(&item, is_draft, err) < 0 ||
	    add_dependencies(installing, &item, err) < 0 || check_import(&item, err) < 0)
		return -1;
	return add_wheel(installing, &item, err);
}

static int parse_operands(struct installing *installing, struct error *err)
{
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	strvec_each (operand, installing->options->operands) {
		struct wanted *wanted = array_push(&installing->wanted);
		if (wanted_parse(wanted, operand, installing->options->editable, err) < 0)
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
	    fitted_check_settings(options->config_settings, err) < 0 ||
	    target_open(target, options->python, store, err) < 0)
		return NULL;
	show_target(target);
	if (choice_of_archs(&installing.archs, options->archs, err) < 0)
		return NULL;
	auto_clear(turn) struct turn turn = TURN_INIT;
	if (turn_take(&turn, target, err) < 0)
		return NULL;
	array_each (wanted, &installing.wanted)
		if (make_wheel(&installing, wanted, err) < 0)
			return NULL;
	if (interrupt_check(err) < 0)
		return NULL;

	console_status("  install    into %s", target->prefix);
	json_t *result =
		turn_install(&turn, target,
			     json_pack("{s:O, s:o, s:b, s:b, s:b}", "wheels", installing.wheels,
				       "pinned", json_texts(&installing.dependencies), "offline",
				       store->settings->offline, "reinstalls", options->reinstalls,
				       "without_dependencies", options->without_dependencies),
			     err);
	console_status("%s", "");
	if (!result)
		return NULL;
	json_set_text(result, "environment", target->prefix);
	json_object_set(result, "projects", installing.projects);
	return result;
}
