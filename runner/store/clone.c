#include "store/clone.h"

#include <errno.h>

#include "recipe/url.h"
#include "store/git.h"
#include "store/snapshot.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

/* Returns what to check out. Not every server gives one commit by its id, or a shallow fetch. */
static char *fetch_rev(const struct clone *clone, const char *dir, struct error *err)
{
	auto_clear(process) struct process git = PROCESS_INIT;
	if (clone->depth != CLONE_HISTORY &&
	    git_run(&git, err, dir, "fetch", "-q", "--depth=1", "origin", clone->rev, NULL) == 0)
		return xstrdup("FETCH_HEAD");
	if (git_run(&git, err, dir, "fetch", "-q", "origin", "+refs/heads/*:refs/remotes/origin/*",
		    "+refs/tags/*:refs/tags/*", NULL) < 0)
		return NULL;
	if (git_run(&git, err, dir, "fetch", "-q", "origin", clone->rev, NULL) == 0)
		return xstrdup("FETCH_HEAD");
	auto_free char *commit = xasprintf("%s^{commit}", clone->rev);
	if (git_run(&git, err, dir, "rev-parse", "-q", "--verify", commit, NULL) == 0)
		return take_ptr(&commit);
	if (err->errnum != EINTR)
		fail_usage(err, "it has no tag, branch or commit '%s'", clone->rev);
	return NULL;
}

static int check_out(const struct clone *clone, const char *dir, struct error *err)
{
	auto_clear(process) struct process git = PROCESS_INIT;
	bool is_local = !url_is_remote(clone->address) || text_after(clone->address, "file:");
	auto_free char *address = url_is_remote(clone->address) ? xstrdup(clone->address)
								: path_absolute(clone->address);
	if (path_make_dirs(dir, err) < 0 ||
	    git_run(&git, err, dir, "init", "-q", "--template=", NULL) < 0 ||
	    git_run(&git, err, dir, "config", "remote.origin.url", address, NULL) < 0)
		return -1;
	auto_free char *commit = fetch_rev(clone, dir, err);
	if (!commit || git_run(&git, err, dir, "checkout", "-q", "--detach", commit, NULL) < 0)
		return -1;
	/* A repository from elsewhere must not pull in one of this machine's. */
	const char *files = is_local ? "protocol.file.allow=always" : "protocol.file.allow=never";
	return git_run(&git, err, dir, "-c", files, "submodule", "update", "-q", "--init",
		       "--recursive", "--checkout", NULL);
}

static int remove_repository(const struct tree_entry *entry, void *dir, struct error *err)
{
	auto_free char *path = path_join(dir, entry->path);
	return !same(entry->name, ".git") ? 0 : tree_remove(path, err) < 0 ? -1 : TREE_SKIP;
}

int clone_snapshot(const struct store *store, const struct clone *clone, struct pins *pins,
		   struct strvec *tags, struct error *err)
{
	/* The scratch folder is private, as the address in the clone's settings must be. */
	auto_free char *staged = scratch_make_dir(&store->scratch, "clone", err);
	auto_free char *dir = staged ? path_join(staged, CLONE_FILES) : NULL;
	auto_clear(git_state) struct git_state state = {0};
	if (!dir || check_out(clone, dir, err) < 0 ||
	    git_read_state(&state, dir, clone->depth == CLONE_HISTORY, err) < 0)
		return -1;
	if (clone->pinned_tags) {
		strvec_clear(&state.refs);
		strvec_extend(&state.refs, clone->pinned_tags);
	}
	strvec_extend(tags, &state.refs);
	if ((clone->depth != CLONE_NO_REPOSITORY && git_export(&state, dir, staged, err) < 0) ||
	    tree_walk(dir, remove_repository, dir, err) < 0)
		return -1;
	const struct pin_fields fields = {.source = SOURCE_GIT,
					  .path = clone->name,
					  .name = clone->name,
					  .version = state.commit};
	return snapshot_publish(store, staged, fields, pins, err);
}
