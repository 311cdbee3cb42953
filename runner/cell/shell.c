#include "cell/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "box/translate.h"
#include "cell/edits.h"
#include "cell/failed_tree.h"
#include "cell/mountpoints.h"
#include "cell/sharing.h"
#include "cell/start_folder.h"
#include "config/inifile.h"
#include "project/provision.h"
#include "recipe/copy.h"
#include "step/workspace.h"
#include "store/claim.h"
#include "store/ownership.h"
#include "util/console.h"
#include "util/file.h"
#include "util/replace.h"

/* Hooks and configuration in .git would run on the host, and the store's layers must not change. */
static void protect(struct sandbox_plan *plan, const char *dir, const char *shown_at,
		    const struct store *store)
{
	auto_free char *git = path_join(dir, ".git");
	const char *const paths[] = {git, store->settings->store};
	for (size_t i = 0; i < COUNT(paths); i++) {
		struct stat st;
		const char *below = path_below(paths[i], dir);
		auto_free char *target = below ? path_join(shown_at, below) : NULL;
		if (below && lstat(paths[i], &st) == 0 && !S_ISLNK(st.st_mode))
			sandbox_add(plan, MOUNT_READ_ONLY, paths[i], target);
	}
}

/* Shows a read-only copy in place of each recipe beside the cell's that has credentials. */
static int cover_recipes(struct sandbox_plan *plan, const struct cell *cell, const char *source,
			 const char *scratch, struct error *err)
{
	auto_free char *own = path_absolute(cell->recipe);
	auto_free char *dir = path_dir(own);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (!path_below(own, source) || path_list_at(AT_FDCWD, dir, &names, err) < 0)
		return 0;
	strvec_each (name, &names) {
		struct stat st;
		auto_free char *path = path_join(dir, name);
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		bool may_be_recipe = same(path, own) || recipe_copy_is_likely_name(name);
		if (!may_be_recipe || lstat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
		    file_read(path, INI_MAX_BYTES, &text, err) < 0)
			continue;
		auto_free char *without = recipe_copy_without_credentials(text.data);
		if (!without)
			continue;
		auto_free char *copy = xasprintf("%s/recipe-%s", scratch, name);
		auto_free char *target = path_join(BOX_SOURCE, path_below(path, source));
		if (file_replace(copy, without, strlen(without), err) < 0)
			return -1;
		sandbox_add(plan, MOUNT_READ_ONLY, copy, target);
	}
	return 0;
}

/* The folder of the box's own that a mount of `dir` would hide or lie in, or NULL. */
static const char *clash_of(const char *dir)
{
	static const char *const taken[] = {
		"/usr",	 "/etc", "/var",     "/bin",	 "/sbin", "/lib",	  "/lib64",
		"/proc", "/dev", BOX_LAYERS, BOX_SOURCE, "/out",  "/home/builder"};
	for (size_t i = 0; i < COUNT(taken); i++)
		if (path_below(dir, taken[i]) || path_below(taken[i], dir))
			return taken[i];
	return NULL;
}

/* A worktree's .git is a file that names a folder of the main checkout. */
static void show_repository(struct sandbox_plan *plan, const char *source)
{
	struct error ignored = ERROR_INIT;
	auto_clear(process) struct process git = PROCESS_INIT;
	auto_free char *file = path_join(source, ".git");
	if (!path_exists(file) || path_is_dir(file) ||
	    git_ask(&git, &ignored, source, "rev-parse", "--git-common-dir", NULL) < 0)
		return;
	auto_free char *dir = text_trimmed(git.out.data, git.out.len);
	if (*dir == '/' && !clash_of(dir))
		sandbox_add(plan, MOUNT_READ_ONLY, dir, dir);
}

static int add_bind(struct sandbox_plan *plan, const char *given, const struct store *store,
		    struct error *err)
{
	auto_free char *dir = path_absolute(given);
	if (!path_is_dir(dir))
		return fail_usage(err, "--bind %s is not a folder", given);
	if (clash_of(dir))
		return fail_usage(err, "--bind %s would clash with the box's own %s", dir,
				  clash_of(dir));
	sandbox_add(plan, MOUNT_WRITABLE, dir, dir);
	protect(plan, dir, dir, store);
	return 0;
}

static void add_program(struct sandbox_plan *plan, const struct box *box,
			const struct strvec *program)
{
	/* The terminal's type is all that is taken from the host. */
	const char *term = getenv("TERM");
	if (term && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO)))
		strvec_set(&plan->env, "TERM", term);
	if (program->count) {
		strvec_push_owned(&plan->argv, translate_paths(box, "/usr/bin/env"));
		strvec_push(&plan->argv, "--");
		strvec_extend(&plan->argv, program);
	} else {
		strvec_pushf(&plan->env, "PS1=[%s] \\w $ ", box->cell->name);
		strvec_push_owned(&plan->argv, translate_paths(box, "/bin/bash"));
	}
}

/* For a source that is a folder: adds what is fetched around the mount of that folder. */
static int fill_around_source(const struct attempt *attempt, const struct box_visit *visit,
			      struct error *err)
{
	bool needs_script;
	if (workspace_add_origins(attempt->box, attempt->store, visit->work, &needs_script, err) <
		    0 ||
	    workspace_add_prefetched(attempt->box, attempt->store, visit->work, err) < 0)
		return -1;
	if (!needs_script)
		return 0;
	auto_clear(step_runner) struct step_runner runner = STEP_RUNNER_INIT;
	if (step_runner_open(&runner, attempt, err) < 0)
		return -1;
	const struct step_call call = {.step = STEP_SOURCES,
				       .script = WORKSPACE_SCRIPT,
				       .box = attempt->box,
				       .visit = *visit};
	return step_runner_run(&runner, &call, err);
}

/* Fills the workspace. If the source is an origin, that is done as for a build. */
static int fill(const struct box *box, const struct store *store, const struct box_visit *visit,
		struct error *err)
{
	auto_clear(source) struct source no_files = {0};
	auto_free char *log_folder = xstrdup(visit->work);
	const struct attempt attempt = {.box = box,
					.store = store,
					.source = &no_files,
					.folder = log_folder,
					.takes_source = true,
					.quiet = true};
	if (visit->source)
		return fill_around_source(&attempt, visit, err);

	auto_free char *frozen = path_join(visit->work, "source");
	auto_clear(step_runner) struct step_runner runner = STEP_RUNNER_INIT;
	if (workspace_add_prefetched(box, store, visit->work, err) < 0 ||
	    step_runner_open(&runner, &attempt, err) < 0 ||
	    source_freeze(&no_files, frozen, err) < 0)
		return -1;
	return workspace_fill(&runner, box, visit->work, err);
}

void shell_tree_clear(struct shell_tree *tree)
{
	strvec_clear(&tree->folders);
	strvec_clear(&tree->covering);
}

static void show_built(struct mountpoints *mountpoints, const struct shell_tree *tree,
		       const struct box_visit *visit, struct sandbox_plan *plan)
{
	strvec_each (inner, &tree->folders)
		mountpoints_add_built(mountpoints, visit, inner, false, plan);
	strvec_each (inner, &tree->covering)
		mountpoints_add_built(mountpoints, visit, inner, true, plan);
}

/* Shows an empty folder in its place, if it lies within the source. */
static int hide(struct sandbox_plan *plan, const char *folder, const char *source,
		const struct store *store, struct error *err)
{
	auto_free char *real = path_absolute(folder);
	const char *inner = path_below(real, source);
	if (!inner || !*inner)
		return 0;
	auto_free char *empty = scratch_make_dir(&store->scratch, "empty", err);
	auto_free char *target = path_join(BOX_SOURCE, inner);
	if (!empty)
		return -1;
	sandbox_add(plan, MOUNT_READ_ONLY, empty, target);
	return 0;
}

/* This and the enter_*() functions return the program's exit status, or -1. */
static int enter(const struct box *box, const struct box_visit *visit, const struct store *store,
		 const struct shell_options *options, struct error *err)
{
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (box_plan(box, visit, &plan, err) < 0)
		return -1;
	auto_clear(mountpoints) struct mountpoints mountpoints = {0};
	if (visit->source) {
		mountpoints_add(&mountpoints, box, visit, &plan);
		if (options->tree)
			show_built(&mountpoints, options->tree, visit, &plan);
		protect(&plan, visit->source, BOX_SOURCE, store);
		if (box->cell->git)
			show_repository(&plan, visit->source);
		if (cover_recipes(&plan, box->cell, visit->source, store->scratch.path, err) < 0)
			return -1;
		if (options->hidden && hide(&plan, options->hidden, visit->source, store, err) < 0)
			return -1;
	}
	strvec_each (dir, options->binds)
		if (add_bind(&plan, dir, store, err) < 0)
			return -1;
	if (options->starts_here)
		start_folder_follow(box, visit, &plan);
	add_program(&plan, box, options->program);
	struct sandbox_result result;
	return sandbox_interact(&plan, &result, err) < 0 ? -1 : result.status;
}

static int enter_failed(const struct box *box, struct box_visit visit, const struct store *store,
			const struct shell_options *options, struct error *err)
{
	auto_free char *tree = failed_tree_find(box->cell, box->settings);
	if (tree)
		claim_one(store, WORK_FAILED, path_name(tree));
	if (!tree || !path_is_dir(tree))
		return fail_usage(err, "no failed build of %s is kept", box->cell->name);
	if (!ownership_is_edited(tree) && sharing_undo(tree, err) < 0)
		return -1;
	if (edits_watch(tree, err) < 0)
		return -1;
	auto_free char *out = path_join(tree, "out");
	visit.work = tree;
	visit.out = out;
	int status = enter(box, &visit, store, options, err);
	if (!edits_must_stay(tree, store))
		edits_unmark(tree);
	else if (!options->program->count)
		console_line("Your changes are kept in %s/build", tree);
	return status;
}

/* The name changes with what is fetched, so an edited old version never passes for a new one. */
static char *fetched_work_dir(const struct box *box)
{
	struct digest digest = DIGEST_INIT;
	for (int slot = SLOT_PREFETCH; slot < SLOTS; slot++)
		if (box->pins.of[slot])
			digest_add_field(&digest, box->pins.of[slot]->pins.items[0].sha256.hex);
	array_each (origin, &box->cell->origins) {
		auto_free char *in_build = origin_workspace_dir(origin);
		digest_add_field(&digest, in_build);
	}
	for (size_t i = 0; i < json_array_size(box->cell->patches); i++)
		digest_add_field(&digest,
				 json_get_text(json_array_get(box->cell->patches, i), "sha256"));
	auto_free char *out = attempt_lasting_dir(box->cell, box->settings, WORK_SHELL);
	return xasprintf("%s~%.8s", out, digest_finish(&digest).hex);
}

bool shell_has_edited_copy(const struct box *box)
{
	auto_free char *lasting = box->cell->origins.count ? fetched_work_dir(box) : NULL;
	return lasting && ownership_is_edited(lasting);
}

/* Fetched sources have no live folder, so their copy outlasts the shell if it is edited there. */
static int enter_fetched(const struct box *box, struct box_visit visit, const struct store *store,
			 const struct shell_options *options, struct error *err)
{
	auto_free char *lasting = fetched_work_dir(box);
	auto_free char *dir = path_dir(lasting);
	const char *fresh = visit.work;
	claim_one(store, WORK_SHELL, path_name(lasting));
	if (!ownership_is_edited(lasting)) {
		if (fill(box, store, &visit, err) < 0 || edits_watch(fresh, err) < 0 ||
		    path_make_dirs(dir, err) < 0)
			return -1;
		bool moved = chmod(fresh, 0700) == 0 && rename(fresh, lasting) == 0;
		/* If another shell has put its copy there first, this shell uses that. */
		if (!moved && !ownership_is_edited(lasting))
			return fail_errno(err, "cannot write %s", lasting);
	}
	visit.work = lasting;
	int status = enter(box, &visit, store, options, err);
	auto_free char *bin = xasprintf("%s.old", fresh);
	if (edits_must_stay(lasting, store))
		console_line("Changes to fetched sources are kept in %s/build, for the next shell. "
			     "'run' "
			     "does not use them.\nTo start afresh, remove %s",
			     lasting, lasting);
	else
		rename(lasting, bin);
	return status;
}

/* Shells of one cell share the folder. Returns a descriptor that keeps the others from removing it.
 */
static int hold_out(const char *out, struct error *err)
{
	for (;;) {
		if (path_make_dirs(out, err) < 0)
			return -1;
		auto_close int fd = open(out, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd < 0 && errno != ENOENT)
			return fail_errno(err, "cannot open %s", out);
		flock(fd, LOCK_SH);
		/* A shell that was ending may have removed it in the meantime. */
		struct stat held, there;
		if (fstat(fd, &held) == 0 && stat(out, &there) == 0 && held.st_ino == there.st_ino)
			return take_fd(&fd);
	}
}

static int enter_source(const struct box *box, struct box_visit visit, const struct store *store,
			const struct shell_options *options, struct error *err)
{
	const struct cell *cell = box->cell;
	/* A shell's /out outlasts the shell, so that what was made by hand is not lost. */
	auto_free char *out = attempt_lasting_dir(cell, box->settings, WORK_SHELL);
	auto_free char *source = cell->source ? path_absolute(cell->source) : NULL;
	auto_close int held = hold_out(out, err);
	if (held < 0)
		return -1;
	visit.out = out;
	visit.source = source;
	int status = -1;
	if (options->tree) {
		visit.work = options->tree->work;
		status = enter(box, &visit, store, options, err);
	} else if (cell->origins.count) {
		status = enter_fetched(box, visit, store, options, err);
	} else if (fill(box, store, &visit, err) == 0) {
		status = enter(box, &visit, store, options, err);
	}
	if (status < 0)
		return -1;
	bool is_in_use = flock(held, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	if (is_in_use)
		return status;
	bool was_empty = rmdir(out) == 0;
	if (!was_empty && !options->program->count)
		console_line("This shell's /out is kept in %s", out);
	return status;
}

int shell_enter(const struct box *box, struct store *store, const struct shell_options *options,
		struct error *err)
{
	const struct cell *cell = box->cell;
	auto_free char *failed = options->failed ? failed_tree_find(cell, box->settings) : NULL;
	if (options->failed && !failed)
		return fail_usage(err, "no failed build of %s is kept", cell->name);
	auto_clear(scratch) struct scratch scratch = SCRATCH_INIT;
	if (provision_work(&scratch, store, err) < 0)
		return -1;
	if (provision_is_needed(box, store)) {
		if (provision_check(&box, 1, store, err) < 0 || provision_box(box, store, err) < 0)
			return -1;
	}

	auto_free char *work = scratch_make_dir(&scratch, "shell", err);
	auto_free char *cache = attempt_cache_dir(cell, store);
	const struct box_visit visit = {.work = work,
					.cache = cache,
					.jobs = options->jobs,
					.builds = options->failed,
					.is_shell = true,
					.network = cell->network,
					.gpu = options->gpu};
	if (!work)
		return -1;
	return options->failed ? enter_failed(box, visit, store, options, err)
			       : enter_source(box, visit, store, options, err);
}
