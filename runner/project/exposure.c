#include "project/exposure.h"

#include <stdlib.h>

#include "channel/local.h"
#include "channel/origins.h"
#include "config/scalar.h"
#include "record/manifest.h"
#include "record/marks.h"
#include "store/git.h"
#include "util/file.h"

struct exposure {
	char *own; /* The recipe's checkout. */
	struct strvec
		allowed; /* With links resolved. A refused path is added, to be named only once. */
	struct strbuf refused; /* For the message: a line for each refused path, */
	struct strbuf options; /* and the --allow for each. */
};

static void exposure_clear(struct exposure *exposure)
{
	cleanup_free(&exposure->own);
	strvec_clear(&exposure->allowed);
	strbuf_clear(&exposure->refused);
	strbuf_clear(&exposure->options);
}

/* The recipe's folder. If the recipe is a manifest in cudabox-out/CELL, the folder above those. */
static char *recipe_folder(const struct cell *cell)
{
	auto_free char *given = path_dir(cell->recipe);
	auto_free char *dir = path_absolute(given);
	auto_free char *parent = path_dir(dir);
	bool is_in_outdir = same(path_name(cell->recipe), MANIFEST_FILE) &&
			    same(path_name(parent), OUTDIR_DEFAULT);
	return is_in_outdir ? path_dir(parent) : take_ptr(&dir);
}

static char *own_checkout(const struct cell *cell)
{
	auto_free char *folder = recipe_folder(cell);
	/* Some people keep their home folder in git. It is never taken for a recipe's checkout. */
	auto_free char *home = getenv("HOME") ? path_absolute(getenv("HOME")) : NULL;
	for (auto_free char *dir = xstrdup(folder); !same(dir, "/") && !same(dir, home);
	     replace_text(&dir, path_dir(dir))) {
		auto_free char *git = path_join(dir, ".git");
		if (path_exists(git))
			return take_ptr(&dir);
	}
	return take_ptr(&folder);
}

static void check_path(struct exposure *exposure, const char *path, const char *what)
{
	auto_free char *real = path_absolute(path);
	strvec_each (dir, &exposure->allowed)
		if (path_below(real, dir))
			return;
	auto_free char *quoted = text_quoted(real);
	strbuf_addf(&exposure->refused, "\n  %s (%s)", real, what);
	strbuf_addf(&exposure->options, " --allow %s", quoted);
	strvec_push(&exposure->allowed, real);
}

/* Where git keeps the objects of the repository that `dir` is in, or NULL. */
static char *repository_of(const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_clear(process) struct process git = PROCESS_INIT;
	if (git_ask(&git, &ignored, dir, "rev-parse", "--git-common-dir", NULL) < 0)
		return NULL;
	auto_free char *said = text_trimmed(git.out.data, git.out.len);
	auto_free char *path = path_join(dir, said);
	return path_absolute(path);
}

/* A .git may be a link or a file that names another folder, and may borrow another's objects. */
static void check_repository(struct exposure *exposure, const char *dir, const char *what)
{
	auto_free char *repository = path_is_dir(dir) ? repository_of(dir) : NULL;
	auto_free char *own = repository ? repository_of(exposure->own) : NULL;
	if (!repository || (own && path_below(repository, own)))
		return;
	check_path(exposure, repository, what);
	struct error ignored = ERROR_INIT;
	auto_clear(process) struct process git = PROCESS_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	if (git_ask(&git, &ignored, dir, "-c", "core.quotePath=false", "count-objects", "-v",
		    NULL) == 0)
		strvec_split(&lines, git.out.data, "\n");
	strvec_each (line, &lines)
		if (text_after(line, "alternate: "))
			check_path(exposure, text_after(line, "alternate: "), what);
}

/*
 * The path that a submodule's URL stands for; NULL if the submodule is on another machine. `parent`
 * is the path of the repository that names it, or NULL if that is on another machine.
 */
static char *submodule_path(const char *url, const char *parent, const char *files)
{
	if (text_after(url, "./") || text_after(url, "../")) {
		auto_free char *joined = parent ? path_join(parent, url) : NULL;
		return joined ? path_normalize(joined) : NULL;
	}
	/* To git, host:path is a URL too. */
	if (url[strcspn(url, ":/")] == ':')
		return strstr(url, "://") ? local_path(url) : NULL;
	return scalar_path(url, files);
}

/* `files` is a pinned tree, which has the files of all submodules, their .gitmodules included. */
static int check_submodules(struct exposure *exposure, const char *files, const char *parent,
			    struct error *err)
{
	auto_free char *list = path_join(files, ".gitmodules");
	auto_clear(process) struct process git = PROCESS_INIT;
	if (!path_exists(list))
		return 0;
	if (git_ask(&git, err, "/", "config", "-z", "--list", "--file", list, NULL) < 0)
		return -1;
	/* Records are "submodule.NAME.KEY\nVALUE". */
	const char *end = git.out.data + git.out.len;
	auto_json json_t *values = json_object();
	for (const char *at = git.out.data; at < end; at += strlen(at) + 1) {
		auto_free char *key = xstrndup(at, strcspn(at, "\n"));
		if (at[strlen(key)])
			json_object_set_new_nocheck(values, key,
						    json_string_nocheck(at + strlen(key) + 1));
	}
	const char *key;
	json_t *url;
	json_object_foreach (values, key, url) {
		if (!text_ends_with(key, ".url"))
			continue;
		auto_free char *path_key =
			xasprintf("%.*spath", (int)(strlen(key) - strlen("url")), key);
		auto_free char *joined = path_join(files, json_get_text(values, path_key));
		auto_free char *inner = path_absolute(joined);
		const char *below = path_below(inner, files);
		if (!below || !*below || !path_is_dir(inner))
			continue;
		auto_free char *path = submodule_path(json_string_value(url), parent, files);
		const struct origin submodule = {.address = path, .channel = CHANNEL_GIT};
		auto_free char *found = path ? local_origin(&submodule) : NULL;
		if (path)
			check_path(exposure, found ? found : path, "a submodule");
		if (found)
			check_repository(exposure, found, "a submodule's repository");
		if (check_submodules(exposure, inner, path, err) < 0)
			return -1;
	}
	return 0;
}

static int check_origin(struct exposure *exposure, const struct box *box, size_t index,
			const struct store *store, struct error *err)
{
	const struct origin *origin = &box->cell->origins.items[index];
	const struct pinset *set = box->pins.of[SLOT_ORIGIN + index];
	auto_free char *path = local_origin(origin);
	if (!path)
		return 0;
	auto_free char *what =
		origin->name ? xasprintf("[fetch %s]", origin->name) : xstrdup("'source'");
	check_path(exposure, path, what);
	if (!channel_of_origin(origin)->is_read_by_git)
		return 0;
	check_repository(exposure, path, what);
	if (origins_restore(store, box->cell, origin, set, err) < 0)
		return -1;
	auto_free char *stored = origins_dir(store, set);
	auto_free char *files = path_absolute(stored);
	auto_free char *real = path_absolute(path);
	return check_submodules(exposure, files, real, err);
}

static void check_wheels(struct exposure *exposure, const struct box *box)
{
	const struct cell *cell = box->cell;
	auto_free char *index = cell->pip_index ? local_path(cell->pip_index) : NULL;
	if (!index || !path_exists(index))
		return;
	check_path(exposure, index, "'pip_index'");
	array_each (row, &all_layers) {
		if (!slot_has_wheels(row->layer))
			continue;
		const struct pinset *set = box->pins.of[row->layer];
		for (size_t i = 0; set && i < set->pins.count; i++) {
			auto_free char *wheel = local_wheel(cell, &set->pins.items[i]);
			if (wheel)
				check_path(exposure, wheel, "a wheel that 'pip_index' links to");
		}
	}
}

static int check_inputs(struct exposure *exposure, const struct box *box, const struct store *store,
			struct error *err)
{
	const struct cell *cell = box->cell;
	if (cell->source)
		check_path(exposure, cell->source, "'source'");
	if (cell->source && cell->git)
		check_repository(exposure, cell->source, "the source's repository");
	for (size_t i = 0; i < cell->origins.count; i++)
		if (check_origin(exposure, box, i, store, err) < 0)
			return -1;
	strvec_each (patch, &cell->patch_files)
		check_path(exposure, patch, "'patches'");
	if (local_has_toolkit(cell))
		check_path(exposure, cell->installed_dir, "'from'");
	check_wheels(exposure, box);
	return 0;
}

/* The outputs of a used recipe may hold anything that went into them. */
static int check_uses(struct exposure *exposure, const struct box *box, const struct store *store,
		      struct error *err)
{
	if (box->uses_shown == SHOWS_NO_USES)
		return 0;
	array_each (use, &box->cell->uses) {
		auto_free char *what = xasprintf("[use %s]", use->name);
		if (!use->cell) {
			if (use->location)
				check_path(exposure, use->location, what);
			continue;
		}
		if (use->cell->source)
			check_path(exposure, use->cell->source, what);
		check_path(exposure, use->location, what);
		struct box used;
		box_init(&used, use->cell, box->lock, box->settings);
		if (check_inputs(exposure, &used, store, err) < 0)
			return -1;
	}
	return 0;
}

int exposure_check(const struct box *box, const struct store *store, struct error *err)
{
	auto_clear(exposure) struct exposure exposure = {
		.own = own_checkout(box->cell), .refused = STRBUF_INIT, .options = STRBUF_INIT};
	strvec_push(&exposure.allowed, exposure.own);
	strvec_each (dir, &box->settings->allowed)
		strvec_push_owned(&exposure.allowed, path_absolute(dir));
	if (check_inputs(&exposure, box, store, err) < 0 ||
	    check_uses(&exposure, box, store, err) < 0)
		return -1;
	if (!exposure.refused.len)
		return 0;
	return fail_usage(err,
			  "a step with the network would see what lies outside %s:%s\n"
			  "If you trust the recipe with that, add%s",
			  exposure.own, exposure.refused.data, exposure.options.data);
}
