#include "build/shell.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "box/prepare.h"
#include "box/variables.h"
#include "build/run.h"
#include "build/steps.h"
#include "util/console.h"
#include "util/file.h"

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

static int add_bind(struct sandbox_plan *plan, const char *given, const struct store *store,
		    struct error *err)
{
	static const char *const taken[] = {
		"/usr",	 "/etc", "/var",     "/bin",	 "/sbin", "/lib",	  "/lib64",
		"/proc", "/dev", BOX_LAYERS, BOX_SOURCE, "/out",  "/home/builder"};
	auto_free char *dir = path_absolute(given);
	if (!path_is_dir(dir))
		return fail_usage(err, "--bind %s is not a folder", given);
	for (size_t i = 0; i < COUNT(taken); i++)
		if (path_below(dir, taken[i]) || path_below(taken[i], dir))
			return fail_usage(err, "--bind %s would clash with the box's own %s", dir,
					  taken[i]);
	sandbox_add(plan, MOUNT_WRITABLE, dir, dir);
	protect(plan, dir, dir, store);
	return 0;
}

static void add_program(struct sandbox_plan *plan, const struct cell *cell,
			const struct strvec *program)
{
	/* The terminal's type is all that is taken from the host. */
	const char *term = getenv("TERM");
	if (term && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO)))
		strvec_set(&plan->env, "TERM", term);
	if (program->count) {
		strvec_pushl(&plan->argv, "/usr/bin/env", "--", NULL);
		strvec_extend(&plan->argv, program);
	} else {
		strvec_pushf(&plan->env, "PS1=[%s] \\w $ ", cell->name);
		strvec_push(&plan->argv, "/bin/bash");
	}
}

int shell_enter(const struct box *box, struct store *store, const struct shell_options *options,
		struct error *err)
{
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	if (run_open_work(&work, store, err) < 0)
		return -1;
	/* Its /out outlasts it, so that what was made by hand is not lost with the box. */
	auto_free char *source = path_absolute(box->cell->source);
	auto_free char *out = xasprintf("%s/shell/%.16s-%s", store->settings->work,
					digest_of(source, strlen(source)).hex, box->cell->name);
	auto_free char *cache = steps_cache_dir(box->cell, store);
	const struct box_folders folders = {
		.work = work.path, .source = source, .out = out, .cache = cache};
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (box_plan(box, store, &folders, &plan, err) < 0)
		return -1;
	protect(&plan, source, BOX_SOURCE, store);
	strvec_each (dir, options->binds)
		if (add_bind(&plan, dir, store, err) < 0)
			return -1;
	auto_free char *jobs = xasprintf("%d", options->jobs);
	variables_of(box, jobs, &plan.env, NULL);
	add_program(&plan, box->cell, options->program);

	struct sandbox_result result;
	if ((prepare_is_needed(box, store) && (run_check_ready(&box, 1, store, &work, err) < 0 ||
					       prepare_box(box, store, err) < 0)) ||
	    sandbox_interact(&plan, &result, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec left = STRVEC_INIT;
	if (!options->program->count && path_list_at(AT_FDCWD, out, &left, err) == 0 && left.count)
		console_line("This shell's /out is kept in %s", out);
	return result.status;
}
