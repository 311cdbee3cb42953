#include "store/pip.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "recipe/url.h"
#include "store/checked.h"
#include "store/download.h"
#include "store/fetch.h"
#include "store/unindexed.h"
#include "util/console.h"
#include "util/embedded.h"
#include "util/file.h"
#include "util/replace.h"

enum { REFUSED = 65 }; /* An exit status of run_pip.py. */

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
	const struct pin *python = pins_find(pip->python, "python");
	auto_free char *tree = store_path(pip->store, STORE_TREES, pin->sha256.hex);
	auto_free char *site =
		xasprintf("lib/python%s/site-packages", version_cut(python->version, 2).text);
	add_if_there(dirs, tree, site);
	add_if_there(dirs, tree, "site-packages");
}

int pip_prepare_python(struct process *process, const struct pip *pip, struct error *err)
{
	const struct pin *python = pins_find(pip->python, "python");
	if (!python)
		return fail_usage(err, "the lock pins no Python");
	if (fetch_trees(pip->store, pip->python, err) < 0)
		return -1;

	struct short_text minor = version_cut(python->version, 2);
	auto_clear(strvec) struct strvec libraries = STRVEC_INIT;
	auto_clear(strvec) struct strvec modules = STRVEC_INIT;
	array_each (pin, pip->python) {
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
	/* Python would take modules from the current folder, which may be the project's. */
	process->dir = pip->store->scratch.path;
	strvec_set(&process->env, "TMPDIR", pip->store->scratch.path);
	if (download_certificates())
		strvec_set(&process->env, "SSL_CERT_FILE", download_certificates());
	return 0;
}

static void add_platforms(struct strvec *argv, const char *glibc)
{
	for (long minor = strtol(strchr(glibc, '.') + 1, NULL, 10); minor >= 5; minor--) {
		strvec_pushf(argv, "--platform=manylinux_2_%ld_x86_64", minor);
		/* pip adds the two before it. */
		if (minor == 17)
			strvec_push(argv, "--platform=manylinux2014_x86_64");
	}
	strvec_push(argv, "--platform=linux_x86_64");
}

static int add_list(struct process *process, const char *option, const char *dir,
		    const struct strvec *lines, struct error *err)
{
	auto_free char *path = xasprintf("%s/%s.txt", dir, option);
	auto_free char *text = strvec_join(lines, "\n");
	strvec_pushf(&process->argv, "--%s=%s", option, path);
	return file_replace(path, text, strlen(text), err);
}

static void offer_wheel(struct strvec *lines, const char *path)
{
	auto_free char *url = url_of_path(path);
	strvec_pushf(lines, "--find-links %s", url);
}

/* The requirements, after lines that offer pip all of the wheels that `pip_index` has no page for.
 */
static void with_unindexed(struct strvec *lines, const struct pip *pip,
			   const struct strvec *requirements)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	unindexed_list(pip->cell->pip_index, &paths);
	strvec_each (path, &paths)
		offer_wheel(lines, path);
	strvec_extend(lines, requirements);
}

static int prepare(struct process *process, const struct pip *pip, const char *command,
		   const char *dir, const struct strvec *requirements, struct error *err)
{
	if (!dir || pip_prepare_python(process, pip, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec installed = STRVEC_INIT;
	array_each (pin, pip->python)
		if (!same(pin->name, "pip"))
			add_modules(&installed, pip, pin);
	strvec_pushl(&process->argv, "-c", embedded_text("runner/python/run_pip.py"), NULL);
	strvec_push_owned(&process->argv, strvec_join(&installed, ":"));
	strvec_pushl(&process->argv, command, "--only-binary=:all:", "--no-input",
		     "--disable-pip-version-check", "--progress-bar=off", NULL);
	add_platforms(&process->argv, pip->cell->glibc);
	/* What resolving had to download is not downloaded twice; after this run the store has it.
	 */
	strvec_pushf(&process->argv, "--cache-dir=%s/pip", pip->store->scratch.path);
	strvec_pushl(&process->env, "PIP_REQUIRE_VIRTUALENV=false", "PIP_USER=false",
		     "PIP_BREAK_SYSTEM_PACKAGES=true", "NO_COLOR=1", NULL);
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	if (pip->cell->pip_index)
		strvec_pushf(&lines, "--extra-index-url %s", pip->cell->pip_index);
	strvec_extend(&lines, requirements);
	return add_list(process, "requirement", dir, &lines, err);
}

static void show_progress(void *context)
{
	const struct strbuf *out = context;
	const char *line = out->len > 1 ? memrchr(out->data, '\n', out->len - 1) : NULL;
	auto_free char *text = text_trimmed(line ? line : "", line ? strlen(line) : 0);
	auto_free char *scrubbed = url_scrubbed(text);
	console_status("  pip        " DIM "%s" PLAIN, scrubbed);
}

static int explain_refusal(const struct process *process, struct error *err)
{
	auto_free char *errors = text_trimmed(process->errors.data, process->errors.len);
	const char *last_line = strrchr(errors, '\n');
	auto_free char *scrubbed = url_scrubbed(last_line ? last_line + 1 : errors);
	return fail_usage(err,
			  "pip: %s.\n"
			  "Take a release that depends only on wheels from an index, or put one in "
			  "'pip_index'.",
			  scrubbed);
}

static int run(struct process *process, struct error *err)
{
	process->tick = show_progress;
	process->context = &process->out;
	if (process_run(process, err) < 0)
		return -1;
	if (!process->status)
		return 0;
	if (process->status == REFUSED)
		return explain_refusal(process, err);

	const char *errors = process->errors.data, *first = strstr(errors, "ERROR: Could not");
	const char *conflict = strstr(process->out.data, "The conflict is caused by:");
	const char *end = conflict ? strstr(conflict, "\n\n") : NULL;
	auto_free char *text =
		end ? xstrndup(conflict, end - conflict) : xstrdup(first ? first : errors);
	auto_free char *trimmed = text_trimmed(text, strlen(text));
	auto_free char *scrubbed = url_scrubbed(trimmed);
	bool unreachable = strstr(errors, "Retrying (") || strstr(errors, "Could not fetch URL");
	bool lacking = !unreachable && (conflict || strstr(errors, "No matching distribution") ||
					strstr(errors, "Invalid requirement"));
	fail(err, "pip: %s", scrubbed);
	err->status = lacking ? EXIT_USAGE : EXIT_HOST;
	err->errnum = lacking ? ENOENT : strstr(errors, strerror(ENOSPC)) ? ENOSPC : 0;
	return unreachable ? fail_hint(err, "pip's index could not be reached; check the network "
					    "and 'pip config list'.")
			   : -1;
}

json_t *pip_resolve(const struct pip *pip, const struct strvec *requirements,
		    const struct strvec *constraints, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&pip->store->scratch, "pip", err);
	auto_clear(process) struct process process = PROCESS_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	with_unindexed(&lines, pip, requirements);
	if (prepare(&process, pip, "install", dir, &lines, err) < 0 ||
	    add_list(&process, "constraint", dir, constraints, err) < 0)
		return NULL;
	/* What the recipe takes from conda-forge need not come from PyPI as well. */
	auto_free char *path = path_join(dir, "report.json");
	strvec_pushl(&process.argv, "--dry-run", "--report", path,
		     pip->cell->packages.count ? NULL : "--ignore-installed", NULL);
	auto_json json_t *report = run(&process, err) < 0 ? NULL : json_read(path, err);
	return report ? json_incref(json_ensure(report, "install", json_array)) : NULL;
}

static char *download(const struct pip *pip, const struct strvec *requirements, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&pip->store->scratch, "wheels", err);
	auto_clear(process) struct process process = PROCESS_INIT;
	if (prepare(&process, pip, "download", dir, requirements, err) < 0)
		return NULL;
	strvec_pushl(&process.argv, "--no-deps", "--dest", dir, NULL);
	if (run(&process, err) == 0)
		return take_ptr(&dir);
	err->status = EXIT_HOST;
	return NULL;
}

char *pip_download(const struct pip *pip, const struct strvec *requirements, struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	with_unindexed(&lines, pip, requirements);
	return download(pip, &lines, err);
}

int pip_restore(const struct pip *pip, const struct pins *wheels, struct error *err)
{
	console_line("  download   %zu wheel%s, %s", wheels->count, text_plural(wheels->count),
		     text_size(pins_size(wheels)).text);
	auto_clear(strvec) struct strvec requirements = STRVEC_INIT;
	array_each (pin, wheels)
		strvec_pushf(&requirements, "%s==%s --hash=sha256:%s", pin->name, pin->version,
			     pin->sha256.hex);
	/* Only the pinned ones are offered: pip might prefer another of the same version. */
	auto_clear(strvec) struct strvec unindexed = STRVEC_INIT;
	unindexed_list(pip->cell->pip_index, &unindexed);
	array_each (pin, wheels)
		strvec_each (path, &unindexed)
			if (same(path_name(path), pin->path) &&
			    checked_matches(path, pin->sha256.hex))
				offer_wheel(&requirements, path);
	auto_free char *dir = store_check_room(pip->store, 2 * pins_size(wheels), err) < 0
				      ? NULL
				      : download(pip, &requirements, err);
	if (!dir)
		return -1;
	array_each (pin, wheels) {
		auto_free char *path = path_join(dir, pin->path);
		if (fetch_check_archive(path, pin, err) < 0 ||
		    store_publish(pip->store, path, STORE_ARCHIVES, pin->sha256.hex, err) < 0)
			return -1;
	}
	return 0;
}
