#include "cell/environment.h"

#include <fcntl.h>
#include <unistd.h>

#include "box/loader.h"
#include "cell/debug_plan.h"
#include "cell/runtime_notes.h"
#include "cell/runtime_record.h"
#include "inspect/host_fit.h"
#include "record/folder.h"
#include "store/claim.h"
#include "util/console.h"
#include "util/file.h"
#include "util/replace.h"

#define MANIFEST_COPY "manifest"

/* A gc that began before the hold was marked may take its libraries, which are then got again. */
enum { TRIES = 3, MANIFEST_LIMIT = 1 << 30 };

/* A plan, as it comes out on this host. */
struct choice {
	struct runtime_plan plan;
	struct debug_plan debug;
	struct hold_links links;
	struct strvec entries; /* Of the store, that the links lead to. */
	struct strvec newer_on_host;
};

static void choice_clear(struct choice *choice)
{
	runtime_plan_clear(&choice->plan);
	debug_plan_clear(&choice->debug);
	hold_links_clear(&choice->links);
	strvec_clear(&choice->entries);
	strvec_clear(&choice->newer_on_host);
}

static char *output_dir(const char *folder, const char *dir)
{
	return same(dir, ".") ? path_join(folder, OUTPUTS_DIR)
			      : xasprintf("%s/" OUTPUTS_DIR "/%s", folder, dir);
}

/* A script does not count, since one of the host's programs runs it. */
static bool is_own_binary(const struct runtime_plan *plan, const char *folder, const char *program)
{
	if (strchr(program, '/')) {
		auto_free char *out = output_dir(folder, ".");
		auto_free char *real = path_absolute(program);
		return path_below(real, out) && loader_takes(real);
	}
	strvec_each (dir, &plan->program_dirs) {
		auto_free char *whole = output_dir(folder, dir);
		auto_free char *path = path_join(whole, program);
		if (access(path, X_OK) == 0)
			return loader_takes(path);
	}
	return false;
}

/*
 * LD_LIBRARY_PATH reaches the host's programs too, and they do not start on a library that lacks a
 * symbol version of the host's own copy. The outputs do start on the newer one.
 */
static bool gives_way(const struct planned_library *library, bool is_for_outputs_alone)
{
	bool is_at_risk = library->is_systems ||
			  (!is_for_outputs_alone &&
			   profile_matches(profile("running", "host"), "libraries", library->name));
	return is_at_risk && host_fit_has_newer(library->name, library->path);
}

/* `program` may be NULL. */
static void choose(struct choice *choice, const char *folder, const char *program)
{
	const struct runtime_plan *plan = &choice->plan;
	bool is_for_outputs_alone = program && is_own_binary(plan, folder, program);
	array_each (library, &plan->libraries) {
		if (library->is_on_path)
			continue;
		auto_free char *name = path_join(HOLD_LIBRARIES, library->name);
		if (gives_way(library, is_for_outputs_alone))
			strvec_push(&choice->newer_on_host, library->name);
		else
			hold_links_put(&choice->links, name, library->path);
	}
	array_each (link, &plan->links)
		hold_links_put(&choice->links, link->name, link->target);
	hold_links_extend(&choice->links, &choice->debug.links);
	strvec_extend(&choice->entries, &plan->entries);
	strvec_extend(&choice->entries, &choice->debug.entries);
}

static bool is_held(const char *hold, const struct choice *choice)
{
	return hold_links_are_empty(&choice->links) || hold_has(hold, &choice->links);
}

static bool has_links_in(const struct hold_links *links, const char *dir)
{
	array_each (link, links)
		if (path_below(link->name, dir))
			return true;
	strvec_each (file, &links->files)
		if (path_below(file, dir))
			return true;
	return false;
}

static void add_dirs(struct strvec *list, const struct environment *environment,
		     const struct strvec *of_outputs, const struct hold_links *links,
		     const char *in_hold)
{
	strvec_each (dir, of_outputs)
		strvec_push_owned(list, output_dir(environment->folder, dir));
	if (has_links_in(links, in_hold))
		strvec_push_owned(list, path_join(environment->hold, in_hold));
}

/* The environment has its folder and its hold. */
static void fill(struct environment *environment, const struct choice *choice)
{
	const struct runtime_plan *plan = &choice->plan;
	add_dirs(&environment->path, environment, &plan->program_dirs, &choice->links,
		 HOLD_PROGRAMS);
	add_dirs(&environment->library_path, environment, &plan->library_dirs, &choice->links,
		 HOLD_LIBRARIES);
	/* So that a shell follows a build that links its first pinned library. */
	if (runtime_record_is_dev(environment->folder) &&
	    !has_links_in(&choice->links, HOLD_LIBRARIES))
		strvec_push_owned(&environment->library_path,
				  path_join(environment->hold, HOLD_LIBRARIES));
	strvec_extend(&environment->path, &plan->folders.program_dirs);
	strvec_extend(&environment->library_path, &plan->folders.library_dirs);
	strvec_each (variable, &plan->variables)
		strvec_pushf(&environment->variables, "%s=%s/" HOLD_PREFIX, variable,
			     environment->hold);
	array_each (library, &plan->libraries)
		if (!strvec_has(&choice->newer_on_host, library->name))
			hold_links_put(&environment->pinned, library->name, library->path);
	strvec_extend(&environment->newer_on_host, &choice->newer_on_host);
}

static int check_search_paths(const struct environment *environment, struct error *err)
{
	strvec_each (dir, &environment->path)
		if (strchr(dir, ':'))
			return fail_usage(err, "PATH cannot name %s, which has a ':'; move it",
					  dir);
	strvec_each (dir, &environment->library_path) {
		static const char *const misread[] = {":", ";", "$ORIGIN", "$LIB", "$PLATFORM"};
		for (size_t i = 0; i < COUNT(misread); i++)
			if (strstr(dir, misread[i]))
				return fail_usage(
					err,
					"LD_LIBRARY_PATH cannot name %s, which has '%s'; move it",
					dir, misread[i]);
	}
	return 0;
}

/* One line for each thing that a shell is given. */
static char *describe(const struct environment *environment)
{
	struct strbuf text = STRBUF_INIT;
	strvec_each (dir, &environment->path)
		strbuf_addf(&text, "PATH %s\n", dir);
	strvec_each (dir, &environment->library_path)
		strbuf_addf(&text, "LD_LIBRARY_PATH %s\n", dir);
	strvec_each (variable, &environment->variables)
		strbuf_addf(&text, "%s\n", variable);
	return strbuf_take(&text);
}

/* False if there is work to do first. */
static bool find_ready(struct environment *environment, struct choice *choice, const char *program,
		       const struct settings *settings)
{
	if (!runtime_plan_read(&choice->plan, environment->folder, settings) ||
	    !debug_plan_read(&choice->debug, environment->folder, program, settings)) {
		choice_clear(choice);
		return false;
	}
	choose(choice, environment->folder, program);
	auto_free char *home = hold_home(settings, environment->folder);
	replace_text(&environment->hold, hold_path(home, &choice->links));
	if (is_held(environment->hold, choice))
		return true;
	choice_clear(choice);
	return false;
}

static int refuse_store(const struct error *problem, struct error *err)
{
	*err = *problem;
	if (err->kind != ERROR_OTHER)
		return -1;
	return fail_advise(err, "Set CUDABOX_STORE to a folder that you may write.");
}

static int get_runtime_plan(struct choice *choice, const char *folder,
			    const struct settings *settings, struct error *err)
{
	if (runtime_plan_read(&choice->plan, folder, settings))
		return 0;
	return runtime_plan_make(&choice->plan, folder, settings, true, err);
}

static int get_debug_plan(struct choice *choice, const char *folder, const char *program,
			  const struct settings *settings, struct error *err)
{
	if (debug_plan_read(&choice->debug, folder, program, settings))
		return 0;
	return debug_plan_make(&choice->debug, folder, program, settings, err);
}

/* Of many ranks that start at once, the first does the work, and the others find it done. */
static int make_ready(struct environment *environment, struct choice *choice, const char *program,
		      const struct settings *settings, struct error *err)
{
	const char *folder = environment->folder;
	struct error problem = ERROR_INIT;
	auto_close int lock = hold_lock_home(settings, folder, &problem);
	if (problem.kind == ERROR_INTERRUPTED)
		return refuse_store(&problem, err);
	if (get_runtime_plan(choice, folder, settings, err) < 0)
		return -1;
	/* Outputs that need no hold still start where the store cannot be written. */
	bool gets_debug_plan = lock >= 0 || (program && debug_plan_is_for(program));
	if (gets_debug_plan && get_debug_plan(choice, folder, program, settings, err) < 0)
		return -1;
	choose(choice, folder, program);
	auto_free char *home = hold_home(settings, folder);
	replace_text(&environment->hold, hold_path(home, &choice->links));
	if (is_held(environment->hold, choice))
		return 0;
	if (lock < 0)
		return refuse_store(&problem, err);
	return hold_set(environment->hold, &choice->links, &choice->entries, err);
}

char *environment_manifest_copy(const struct environment *environment)
{
	return hold_companion(environment->hold, MANIFEST_COPY);
}

static bool has_same_text(const char *path, const char *other_path)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_clear(strbuf) struct strbuf other = STRBUF_INIT;
	return file_read(path, MANIFEST_LIMIT, &text, &ignored) == 0 &&
	       file_read(other_path, MANIFEST_LIMIT, &other, &ignored) == 0 &&
	       same(text.data, other.data);
}

static int copy_manifest(const struct environment *environment, struct error *err)
{
	auto_free char *manifest = runtime_record_path(environment->folder);
	auto_free char *copy = environment_manifest_copy(environment);
	return has_same_text(manifest, copy) ? 0 : file_replace_by_copy(copy, manifest, err);
}

static int mark_named(const struct environment *environment, const struct settings *settings,
		      struct error *err)
{
	auto_free char *text = describe(environment);
	auto_free char *named = hold_read_name(environment->hold);
	auto_free char *manifest = runtime_record_path(environment->folder);
	auto_free char *copy = environment_manifest_copy(environment);
	if (same(named, text) && has_same_text(manifest, copy))
		return 0;
	struct error problem = ERROR_INIT;
	auto_close int lock = hold_lock_home(settings, environment->folder, &problem);
	if (lock < 0 || hold_name(environment->hold, text, &problem) < 0 ||
	    copy_manifest(environment, &problem) < 0)
		return refuse_store(&problem, err);
	return 0;
}

/* `program` is NULL for a shell. Sets `*is_whole` unless a gc got in the way. */
static int try_open(struct environment *environment, const char *program,
		    const struct settings *settings, bool *is_whole, struct error *err)
{
	auto_clear(choice) struct choice choice = {0};
	if (!find_ready(environment, &choice, program, settings) &&
	    make_ready(environment, &choice, program, settings, err) < 0)
		return -1;
	fill(environment, &choice);
	if (check_search_paths(environment, err) < 0)
		return -1;
	if (!program && mark_named(environment, settings, err) < 0)
		return -1;
	if (program && !hold_links_are_empty(&choice.links))
		environment->running_fd = hold_mark_running(environment->hold);
	claim_held_entries(settings, &choice.entries);
	*is_whole = is_held(environment->hold, &choice);
	if (*is_whole)
		runtime_notes_print(&choice.plan, environment->folder, settings);
	return 0;
}

static int open_for(struct environment *environment, const char *folder, const char *program,
		    const struct settings *settings, struct error *err)
{
	for (int tries = 0; tries < TRIES; tries++) {
		bool is_whole = false;
		environment_clear(environment);
		environment->folder = path_absolute(folder);
		if (try_open(environment, program, settings, &is_whole, err) < 0)
			return -1;
		if (is_whole)
			return 0;
	}
	fail(err, "a link in %s leads nowhere", environment->hold);
	return fail_advise(err, "Run 'cudabox store check', and remove that link's folder.");
}

int environment_for_program(struct environment *environment, const char *folder,
			    const char *program, const struct settings *settings, struct error *err)
{
	return open_for(environment, folder, program, settings, err);
}

int environment_for_shell(struct environment *environment, const char *folder,
			  const struct settings *settings, struct error *err)
{
	return open_for(environment, folder, NULL, settings, err);
}

void environment_clear(struct environment *environment)
{
	strvec_clear(&environment->path);
	strvec_clear(&environment->library_path);
	strvec_clear(&environment->variables);
	hold_links_clear(&environment->pinned);
	strvec_clear(&environment->newer_on_host);
	cleanup_free(&environment->folder);
	cleanup_free(&environment->hold);
	cleanup_close(&environment->running_fd);
}

static bool has_all_lines(const char *text, const char *of)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	auto_clear(strvec) struct strvec wanted = STRVEC_INIT;
	strvec_split(&lines, text, "\n");
	strvec_split(&wanted, of, "\n");
	strvec_each (line, &wanted)
		if (!strvec_has(&lines, line))
			return false;
	return true;
}

/* Sets `*is_outdated` if the hold served the build before, and its variables do not serve this. */
static int redirect(const char *hold, const char *folder, const struct choice *choice,
		    bool *is_outdated, struct error *err)
{
	if (!hold_has(hold, &choice->links) &&
	    hold_set(hold, &choice->links, &choice->entries, err) < 0)
		return -1;
	auto_clear(environment) struct environment now = ENVIRONMENT_INIT;
	now.folder = xstrdup(folder);
	now.hold = xstrdup(hold);
	fill(&now, choice);
	auto_free char *needed = describe(&now);
	auto_free char *printed = hold_read_name(hold);
	if (has_all_lines(printed, needed))
		return copy_manifest(&now, err);
	auto_free char *copy = environment_manifest_copy(&now);
	if (unlink(copy) == 0)
		*is_outdated = true;
	return 0;
}

static int follow(const char *folder, const struct strvec *holds, const struct settings *settings,
		  bool *is_outdated, struct error *err)
{
	auto_close int lock = hold_lock_home(settings, folder, err);
	auto_clear(choice) struct choice choice = {0};
	if (lock < 0 || get_runtime_plan(&choice, folder, settings, err) < 0 ||
	    get_debug_plan(&choice, folder, NULL, settings, err) < 0)
		return -1;
	choose(&choice, folder, NULL);
	strvec_each (hold, holds)
		if (redirect(hold, folder, &choice, is_outdated, err) < 0)
			return -1;
	return 0;
}

void environment_follow(const char *folder, const struct settings *settings)
{
	auto_free char *real = path_absolute(folder);
	auto_free char *home = hold_home(settings, real);
	auto_free char *manifest = runtime_record_path(real);
	auto_clear(strvec) struct strvec named = STRVEC_INIT;
	auto_clear(strvec) struct strvec holds = STRVEC_INIT;
	hold_list_named(home, &named);
	strvec_each (hold, &named) {
		auto_free char *copy = hold_companion(hold, MANIFEST_COPY);
		if (!has_same_text(manifest, copy))
			strvec_push(&holds, hold);
	}
	if (!holds.count || !path_exists(manifest))
		return;
	struct error problem = ERROR_INIT;
	bool is_outdated = false;
	if (follow(real, &holds, settings, &is_outdated, &problem) < 0) {
		auto_free char *summary = error_summary(&problem);
		console_line("  note       what 'cudabox env' printed for %s does not serve this "
			     "build:\n"
			     "             %s",
			     path_name(real), summary);
	} else if (is_outdated) {
		console_line("  note       what 'cudabox env' printed for %s lacks a folder\n"
			     "             or variable that this build needs; run it again",
			     path_name(real));
	}
}
