#include "channel/pip.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "channel/fetch.h"
#include "channel/incoming.h"
#include "channel/pip_platform.h"
#include "channel/unindexed.h"
#include "config/profile.h"
#include "recipe/python.h"
#include "recipe/python_view.h"
#include "recipe/torch.h"
#include "store/checked.h"
#include "store/download.h"
#include "store/publish.h"
#include "store/trust.h"
#include "util/console.h"
#include "util/file.h"
#include "util/replace.h"
#include "util/url.h"

/* The exit statuses of run_pip.py, and how it starts the line for a project of `pip_index`. */
enum { REFUSED = 65, UNBUILT = 66, UNLISTED = 67, UNREADABLE = 69 };
#define ONLY_THERE "Only from pip_index: "

struct wanted {
	const struct strvec *requirements;
	struct strvec unindexed; /* The paths of those wheels of unindexed.h that pip may take. */
	struct strvec pinned;	 /* File names, if the requirements have hashes. */
};

static void wanted_clear(struct wanted *wanted)
{
	strvec_clear(&wanted->unindexed);
	strvec_clear(&wanted->pinned);
}

static void add_if_there(struct strvec *dirs, const char *tree, const char *below)
{
	auto_free char *dir = path_join(tree, below);
	if (path_is_dir(dir))
		strvec_push(dirs, dir);
}

static void set_paths(struct process *process, const char *name, const struct strvec *dirs)
{
	auto_free char *list = strvec_join(dirs, ":");
	strvec_set(&process->env, name, list);
}

static void add_modules(struct strvec *dirs, const struct pip *pip, const struct pin *pin)
{
	auto_free char *tree = store_path(pip->store, STORE_TREES, pin->sha256.hex);
	auto_free char *site =
		xasprintf("lib/python%s/site-packages", python_series(pip->cell->python).text);
	add_if_there(dirs, tree, site);
	add_if_there(dirs, tree, "site-packages");
}

static const struct pins *pins_for_host(const struct pip *pip)
{
	bool runs_here = pip->cell->platform == platform_host();
	const struct pinset *stand_in = runs_here ? NULL : pip->locked->of[LAYER_HOST_PYTHON];
	return stand_in ? &stand_in->pins : &pip->locked->of[LAYER_PACKAGES]->pins;
}

int pip_prepare_python(struct process *process, const struct pip *pip, struct error *err)
{
	const struct pins *pins = pins_for_host(pip);
	const struct pin *python = pins_find(pins, "python");
	if (!python)
		return fail_usage(err, "the lock pins no Python");
	if (fetch_trees(pip->store, pins, err) < 0)
		return -1;

	struct short_text minor = version_cut(python->version, 2);
	auto_clear(strvec) struct strvec libraries = STRVEC_INIT;
	auto_clear(strvec) struct strvec modules = STRVEC_INIT;
	array_each (pin, pins) {
		auto_free char *tree = store_path(pip->store, STORE_TREES, pin->sha256.hex);
		add_if_there(&libraries, tree, "lib");
		/* Of any other package, Python would run a sitecustomize.py unasked. */
		if (same(pin->name, "pip"))
			add_modules(&modules, pip, pin);
	}
	set_paths(process, "LD_LIBRARY_PATH", &libraries);
	set_paths(process, "PYTHONPATH", &modules);

	/* -B, since nothing in the store may change. */
	auto_free char *home = store_path(pip->store, STORE_TREES, python->sha256.hex);
	strvec_pushf(&process->argv, "%s/bin/python%s", home, minor.text);
	strvec_pushl(&process->argv, "-B", "-s", "-X", "utf8", NULL);
	strvec_set(&process->env, "PYTHONHOME", home);
	strvec_push(&process->env,
		    "PYTHONSAFEPATH"); /* Our scripts import what lies beside them. */
	/* Python would take modules from the current folder, which may be the project's. */
	process->dir = pip->store->scratch.path;
	strvec_set(&process->env, "TMPDIR", pip->store->scratch.path);
	if (download_certificates()) {
		auto_free char *certificates = path_absolute(download_certificates());
		strvec_set(&process->env, "SSL_CERT_FILE", certificates);
	}
	return 0;
}

static int add_list(struct process *process, const char *option, const char *dir,
		    const struct strvec *lines, struct error *err)
{
	auto_free char *path = xasprintf("%s/%s.txt", dir, option);
	auto_free char *text = strvec_join(lines, "\n");
	strvec_pushf(&process->argv, "--%s=%s", option, path);
	return file_replace(path, text, strlen(text), err);
}

/* run_pip.py gets these in a file, not as arguments, since the index's URL may have a password. */
static int write_options(const char *path, const struct pip *pip, const struct wanted *wanted,
			 struct error *err)
{
	auto_clear(strvec) struct strvec installed = STRVEC_INIT;
	const struct pins *packages = &pip->locked->of[LAYER_PACKAGES]->pins;
	/* pip reads their metadata, and in a cross cell they are not those that it runs on. */
	if (fetch_trees(pip->store, packages, err) < 0)
		return -1;
	/* An environment has none of the box's own packages. */
	bool is_for_environment = pip->is_for_tests && python_view_is_in(pip->cell);
	array_each (pin, packages)
		if (!same(pin->name, "pip") && !is_for_environment)
			add_modules(&installed, pip, pin);
	python_view_list_sites(pip->cell, pip->is_for_tests, &installed);
	auto_clear(strvec) struct strvec wheels = STRVEC_INIT;
	strvec_each (wheel, &wanted->unindexed)
		strvec_push_owned(&wheels, url_of_path(wheel));
	auto_json json_t *options =
		json_pack("{s:o, s:o, s:o}", "installed", json_texts(&installed), "wheels",
			  json_texts(&wheels), "pinned", json_texts(&wanted->pinned));
	json_set_text(options, "index", pip->cell->pip_index);
	pip_platform_add_orders(options, pip->cell, packages, pip->is_for_tests, &wanted->pinned);
	auto_free char *dir = path_dir(path);
	if (pip_orders_add(options, dir, pip->store, pip->cell, pip->files, err) < 0)
		return -1;
	return json_write(options, path, err);
}

/* The recipe's `packages` may have led the solver to an old pip. */
static int check_version(const struct pip *pip, struct error *err)
{
	const struct pin *pin = pins_find(pins_for_host(pip), "pip");
	const char *oldest = profile_value(profile("python", "oldest"), "pip");
	if (!pin || version_compare(pin->version, oldest) >= 0)
		return 0;
	return fail_usage(err,
			  "wheels can be pinned only by pip %s or newer, and 'packages' leads to "
			  "pip %s; allow a newer one there",
			  oldest, pin->version);
}

static int prepare(struct process *process, const struct pip *pip, const char *command,
		   const char *dir, const struct wanted *wanted, struct error *err)
{
	if (!dir || check_version(pip, err) < 0 || pip_prepare_python(process, pip, err) < 0)
		return -1;
	auto_free char *options = path_join(dir, "orders.json");
	if (write_options(options, pip, wanted, err) < 0)
		return -1;
	strvec_push_owned(&process->argv, path_join(dir, "run_pip.py"));
	strvec_push(&process->argv, options);
	strvec_pushl(&process->argv, command, "--only-binary=:all:", "--no-input",
		     "--disable-pip-version-check", "--progress-bar=off", NULL);
	pip_platform_add_options(&process->argv, pip->cell);
	/* pip_store.py keeps what is fetched, and pip's own cache would be one more copy of it. */
	strvec_push(&process->argv, "--no-cache-dir");
	strvec_pushl(&process->env, "PIP_REQUIRE_VIRTUALENV=false", "PIP_USER=false",
		     "PIP_BREAK_SYSTEM_PACKAGES=true", "NO_COLOR=1", NULL);
	return add_list(process, "requirement", dir, wanted->requirements, err);
}

static void show_progress(void *context)
{
	const struct strbuf *out = context;
	const char *line = out->len > 1 ? memrchr(out->data, '\n', out->len - 1) : NULL;
	auto_free char *text = text_trimmed(line ? line : "", line ? strlen(line) : 0);
	auto_free char *scrubbed = url_scrubbed(text);
	console_status("  pip        " DIM "%s" PLAIN, scrubbed);
}

static char *last_complaint(const struct process *process)
{
	auto_free char *errors = text_trimmed(process->errors.data, process->errors.len);
	const char *last_line = strrchr(errors, '\n');
	return url_scrubbed(last_line ? last_line + 1 : errors);
}

static int explain_refusal(const struct process *process, struct error *err)
{
	auto_free char *complaint = last_complaint(process);
	return fail_usage(err,
			  "pip: %s.\n"
			  "Take a release that depends only on wheels from an index, or put one in "
			  "'pip_index'.",
			  complaint);
}

static int explain_unlisted(const struct process *process, struct error *err)
{
	auto_free char *complaint = last_complaint(process);
	return fail_usage(err,
			  "%s, which no --hash of its requirement names.\n"
			  "If you trust that file, add its hash to the requirement.",
			  complaint);
}

static int explain_unreadable(const struct process *process, const struct pip *pip,
			      struct error *err)
{
	auto_free char *complaint = last_complaint(process);
	auto_free char *index = url_shown(pip->cell->pip_index);
	return fail(err, "cannot read 'pip_index', %s: %s", index, complaint);
}

/* Names the projects in the conflict for which pip was shown no index but `pip_index`. */
static void explain_only_there(const struct process *process, const struct conflict *conflict,
			       struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	auto_clear(strvec) struct strvec projects = STRVEC_INIT;
	strvec_split(&lines, process->out.data, "\n");
	strvec_split(&words, conflict->explanation, " \n");
	strvec_each (line, &lines) {
		const char *project = text_after(line, ONLY_THERE);
		if (project && requirements_name(&words, project))
			strvec_push_new(&projects, project);
	}
	auto_free char *list = strvec_join(&projects, ", ");
	if (projects.count)
		error_append(err,
			     "'pip_index' has %s, and what it has is taken from no other index. "
			     "Ask for a version that it has, or add the wheel to it.",
			     list);
}

/* pip passes over an index that it cannot trust, and then only misses the package. */
static int explain_distrust(const struct process *process, struct error *err)
{
	auto_free char *said = xasprintf("%s\n%s", process->errors.data, process->out.data);
	auto_free char *cure = trust_cure("PIP_CERT, REQUESTS_CA_BUNDLE or pip's cert");
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, said, "\n");
	for (size_t i = lines.count; i-- > 0;) {
		auto_free char *scrubbed = url_scrubbed(lines.items[i]);
		if (trust_is_at_fault(scrubbed))
			return fail(err, "pip: %s\n%s", scrubbed, cure);
	}
	return 0;
}

static int explain_failure(const struct process *process, struct conflict *conflict,
			   struct error *err)
{
	const char *errors = process->errors.data, *first = strstr(errors, "ERROR: Could not");
	const char *causes = strstr(process->out.data, "The conflict is caused by:");
	const char *end = causes ? strstr(causes, "\n\n") : NULL;
	auto_free char *text =
		end ? xstrndup(causes, end - causes) : xstrdup(first ? first : errors);
	auto_free char *trimmed = text_trimmed(text, strlen(text));
	auto_free char *scrubbed = url_scrubbed(trimmed);
	auto_free char *explanation = xasprintf("pip: %s", scrubbed);
	bool unreachable = strstr(errors, "Retrying (") || strstr(errors, "Could not fetch URL");
	bool lacking = causes || strstr(errors, "No matching distribution") ||
		       strstr(errors, "Invalid requirement");
	if (lacking && !unreachable) {
		conflict_set(conflict, explanation);
		fail_usage(err, "%s", explanation);
		explain_only_there(process, conflict, err);
		return fail_as(err, ERROR_NOT_FOUND);
	}
	fail(err, "%s", explanation);
	if (strstr(errors, strerror(ENOSPC)))
		err->kind = ERROR_DISK_FULL;
	if (unreachable)
		fail_advise(err, "pip's index could not be reached; check the network "
				 "and 'pip config list'.");
	return -1;
}

static int run(struct process *process, const struct pip *pip, struct conflict *conflict,
	       struct error *err)
{
	process->tick = show_progress;
	process->context = &process->out;
	if (process_run(process, err) < 0)
		return -1;
	if (!process->status)
		return 0;
	if (process->status == REFUSED)
		return explain_refusal(process, err);
	if (process->status == UNLISTED)
		return explain_unlisted(process, err);
	if (process->status == UNBUILT)
		return fail(err, "pip needs the metadata of an sdist");
	if (explain_distrust(process, err) < 0)
		return -1;
	if (process->status == UNREADABLE)
		return explain_unreadable(process, pip, err);
	return explain_failure(process, conflict, err);
}

json_t *pip_resolve(const struct pip *pip, const struct strvec *requirements,
		    const struct strvec *constraints, struct conflict *conflict, struct error *err)
{
	conflict_set(conflict, "");
	auto_free char *dir = scratch_make_dir(&pip->store->scratch, "pip", err);
	auto_clear(process) struct process process = PROCESS_INIT;
	auto_clear(wanted) struct wanted wanted = {.requirements = requirements};
	unindexed_list(pip->cell->pip_index, &wanted.unindexed);
	auto_clear(strvec) struct strvec limits = STRVEC_INIT;
	strvec_extend(&limits, constraints);
	bool has_view = python_view_constrain(pip->cell, &limits);
	if (pip->constraint)
		strvec_push(&limits, pip->constraint);
	if (prepare(&process, pip, "install", dir, &wanted, err) < 0 ||
	    add_list(&process, "constraint", dir, &limits, err) < 0)
		return NULL;
	auto_free char *path = path_join(dir, "report.json");
	strvec_pushl(&process.argv, "--dry-run", "--report", path, NULL);
	/* What the recipe takes from conda-forge need not come from PyPI as well. */
	if (!pip->cell->packages.count && !has_view)
		strvec_push(&process.argv, "--ignore-installed");
	int result = run(&process, pip, conflict, err);
	pip_orders_read_back(dir, pip->files);
	if (result < 0)
		return NULL;
	auto_json json_t *report = json_read(path, err);
	if (!report) {
		/* A pip that wrote no report has found no solution. */
		if (err->errnum == ENOENT)
			err->kind = ERROR_NOT_FOUND;
		return NULL;
	}
	/*
	 * Only a note: a mistyped address answers 404 for every project, but so may a sound index.
	 */
	bool is_of_recipe = !pip->files || !pip->files->is_for_sdist;
	if (is_of_recipe && pip->cell->pip_index && !strstr(process.out.data, ONLY_THERE)) {
		auto_free char *list = strvec_join(requirements, ", ");
		auto_free char *scrubbed = url_scrubbed(list);
		console_line(
			"  note       nothing for %s is from 'pip_index'; if that is wrong, check "
			"its address",
			scrubbed);
	}
	return json_incref(json_ensure(report, "install", json_array));
}

static char *download(const struct pip *pip, const struct wanted *wanted, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&pip->store->scratch, "wheels", err);
	auto_clear(process) struct process process = PROCESS_INIT;
	if (prepare(&process, pip, "download", dir, wanted, err) < 0)
		return NULL;
	strvec_pushl(&process.argv, "--no-deps", "--dest", dir, NULL);
	struct conflict ignored;
	if (run(&process, pip, &ignored, err) == 0)
		return take_ptr(&dir);
	err->status = EXIT_HOST;
	return NULL;
}

char *pip_download(const struct pip *pip, const struct strvec *requirements, struct error *err)
{
	auto_clear(wanted) struct wanted wanted = {.requirements = requirements};
	unindexed_list(pip->cell->pip_index, &wanted.unindexed);
	return download(pip, &wanted, err);
}

int pip_restore(const struct pip *pip, const struct pins *wheels, struct error *err)
{
	console_line("  download   %zu wheel%s, %s", wheels->count, text_plural(wheels->count),
		     text_size(pins_size(wheels)).text);
	auto_clear(strvec) struct strvec requirements = STRVEC_INIT;
	auto_clear(wanted) struct wanted wanted = {.requirements = &requirements};
	auto_clear(strvec) struct strvec unindexed = STRVEC_INIT;
	unindexed_list(pip->cell->pip_index, &unindexed);
	array_each (pin, wheels) {
		strvec_pushf(&requirements, "%s==%s --hash=sha256:%s", pin->name, pin->version,
			     pin->sha256.hex);
		strvec_push(&wanted.pinned, pin->path);
		/*
		 * A local file of that name with other bytes is not offered: pip would prefer it.
		 */
		strvec_each (path, &unindexed)
			if (same(path_name(path), pin->path) &&
			    checked_matches(path, pin->sha256.hex))
				strvec_push(&wanted.unindexed, path);
	}
	if (store_check_room(pip->store, 2 * pins_size(wheels), err) < 0)
		return -1;
	auto_free char *dir = download(pip, &wanted, err);
	if (!dir)
		return -1;
	array_each (pin, wheels) {
		auto_free char *path = path_join(dir, pin->path);
		if (incoming_check(path, pin, err) < 0 ||
		    store_publish(pip->store, path, STORE_ARCHIVES, pin->sha256.hex, err) < 0)
			return -1;
	}
	return 0;
}
