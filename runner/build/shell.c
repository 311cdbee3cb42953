#include "build/shell.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "box/paths.h"
#include "build/place.h"
#include "build/ready.h"
#include "store/claim.h"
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

static void add_program(struct sandbox_plan *plan, const struct box *box,
			const struct strvec *program)
{
	/* The terminal's type is all that is taken from the host. */
	const char *term = getenv("TERM");
	if (term && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO)))
		strvec_set(&plan->env, "TERM", term);
	if (program->count) {
		strvec_push_owned(&plan->argv, paths_translate(box, NULL, "/usr/bin/env"));
		strvec_push(&plan->argv, "--");
		strvec_extend(&plan->argv, program);
	} else {
		strvec_pushf(&plan->env, "PS1=[%s] \\w $ ", box->cell->name);
		strvec_push_owned(&plan->argv, paths_translate(box, NULL, "/bin/bash"));
	}
}

/* A fresh /build: around the live folder, or with a copy of a source that has none. */
static int fill(const struct box *box, const struct store *store, const struct box_visit *visit,
		struct error *err)
{
	auto_free char *nothing = path_join(visit->work, "source");
	auto_clear(source) struct source source = {0};
	const struct attempt attempt = {.box = box,
					.store = store,
					.source = &source,
					.folder = (char *)visit->work,
					.takes_source = true,
					.quiet = true};
	auto_clear(journal) struct journal journal = JOURNAL_INIT;
	int more = visit->source ? place_beside(box, store, visit->work, err) : 1;
	if (more < 0 || place_prefetched(box, store, visit->work, err) < 0 ||
	    (more && journal_open(&journal, &attempt, err) < 0))
		return -1;
	if (!visit->source)
		return source_freeze(&source, nothing, err) < 0
			       ? -1
			       : place_sources(&journal, box, visit->work, err);
	const struct step_call call = {
		.step = STEP_SOURCES, .script = PLACE_SCRIPT, .box = box, .visit = *visit};
	return more ? journal_step(&journal, &call, err) : 0;
}

static int enter(const struct box *box, const struct box_visit *visit, const struct store *store,
		 const struct shell_options *options, struct error *err)
{
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (box_plan(box, visit, &plan, err) < 0)
		return -1;
	if (visit->source)
		protect(&plan, visit->source, BOX_SOURCE, store);
	strvec_each (dir, options->binds)
		if (add_bind(&plan, dir, store, err) < 0)
			return -1;
	add_program(&plan, box, options->program);
	struct sandbox_result result;
	return sandbox_interact(&plan, &result, err) < 0 ? -1 : result.status;
}

int shell_enter(const struct box *box, struct store *store, const struct shell_options *options,
		struct error *err)
{
	const struct cell *cell = box->cell;
	auto_free char *kept =
		attempt_lasting_dir(cell, box->settings, options->failed ? "failed" : "shell");
	if (options->failed && !path_is_dir(kept))
		return fail_usage(err, "no failed build of %s is kept", cell->name);
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	if (ready_work(&work, store, err) < 0 ||
	    (ready_is_needed(box, store) &&
	     (ready_check(&box, 1, store, err) < 0 || ready_box(box, store, err) < 0)))
		return -1;

	/* Its /out outlasts it, so that what was made by hand is not lost with the box. */
	auto_free char *out = options->failed ? path_join(kept, "out") : xstrdup(kept);
	auto_free char *source =
		cell->source && !options->failed ? path_absolute(cell->source) : NULL;
	auto_free char *cache = attempt_cache_dir(cell, store);
	if (options->failed)
		claim_one(store, "failed", path_name(kept));
	const struct box_visit visit = {.work = options->failed ? kept : work.path,
					.source = source,
					.out = out,
					.cache = cache,
					.jobs = options->jobs,
					.network = cell->network,
					.gpu = options->gpu};
	int status = !options->failed && fill(box, store, &visit, err) < 0
			     ? -1
			     : enter(box, &visit, store, options, err);
	if (status >= 0 && !options->failed && rmdir(out) < 0 && !options->program->count)
		console_line("This shell's /out is kept in %s", out);
	return status;
}
