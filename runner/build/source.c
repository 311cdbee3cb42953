#include "build/source.h"

#include <fcntl.h>
#include <string.h>

#include "build/git.h"
#include "build/outdir.h"
#include "build/stamp.h"
#include "build/wheelhouse.h"
#include "lock/lock.h"
#include "record/manifest.h"
#include "record/report.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/tree.h"

struct listing {
	struct source *source;
	const struct settings *settings;
	json_t *verdicts; /* Folder -> whether it is left out. */
};

static bool is_own_folder(const struct listing *listing, const char *path)
{
	auto_free char *full = path_join(listing->source->dir, path);
	return same(path_name(path), ".git") || text_after(path_name(path), ".cudabox-") ||
	       same(full, listing->settings->store) || same(full, listing->settings->work) ||
	       outdir_is_ours(full);
}

static bool is_own_file(const struct listing *listing, const char *path)
{
	const char *name = path_name(path),
		   *signature = text_ends_with(name, ".lock") ? LOCK_SIGNATURE : NULL;
	for (size_t i = 0; i < REPORT_COUNT; i++)
		if (same(name, reports[i].file))
			signature = REPORT_SIGNATURE;
	auto_free char *full = signature || text_ends_with(name, ".whl")
				       ? path_join(listing->source->dir, path)
				       : NULL;
	auto_free char *dir = full ? path_dir(full) : NULL;
	return same(name, ".git") || (dir && wheelhouse_holds(dir, name)) ||
	       text_after(name, ".cudabox-") ||
	       (signature && file_starts_with_at(AT_FDCWD, full, signature));
}

static bool is_in_own_folder(struct listing *listing, const char *path)
{
	auto_free char *dir = path_dir(path);
	if (same(dir, "."))
		return false;
	const json_t *known = json_object_get(listing->verdicts, dir);
	if (known)
		return json_is_true(known);
	bool own = is_in_own_folder(listing, dir) || is_own_folder(listing, dir);
	json_object_set_new_nocheck(listing->verdicts, dir, json_boolean(own));
	return own;
}

static int list_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct listing *listing = context;
	if ((S_ISDIR(entry->st.st_mode) ? is_own_folder : is_own_file)(listing, entry->path))
		return TREE_SKIP;
	strvec_push(&listing->source->paths, entry->path);
	return 0;
}

int source_list(struct source *source, const char *dir, bool with_git,
		const struct settings *settings, struct error *err)
{
	if (!dir)
		return 0;
	source->dir = path_absolute(dir);
	if (with_git && git_read_state(&source->git, source->dir, true, err) < 0)
		return fail_wrap(err, "'git = yes'");
	auto_json json_t *verdicts = json_object();
	struct listing listing = {source, settings, verdicts};
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	if (git_is_checkout(source->dir) && git_list(source->dir, &known, err) < 0)
		return -1;
	strvec_each (path, &known)
		if (!is_own_file(&listing, path) && !is_in_own_folder(&listing, path))
			strvec_push(&source->paths, path);
	/* A folder that an enclosing checkout ignores altogether is just a folder. */
	if (!known.count && tree_walk(source->dir, list_entry, &listing, err) < 0)
		return fail_wrap(err, "the source %s", dir);
	strvec_sort(&source->paths);
	return 0;
}

int source_list_cell(struct source *source, const struct cell *cell,
		     const struct settings *settings, struct error *err)
{
	return source_list(source, cell->source, cell->git, settings, err);
}

/* Hashes or copies a regular file, and describes it. */
static char *take_file(const struct tree_entry *entry, struct tree *copy, struct error *err)
{
	auto_clear(digest) struct digest digest = DIGEST_INIT;
	struct sha256 sha256;
	if ((copy ? tree_put_copy(copy, entry->path, entry, TREE_EPOCH, &digest, err)
		  : file_hash_at(entry->dir_fd, entry->name, &sha256, err)) < 0)
		return NULL;
	if (copy)
		sha256 = digest_finish(&digest);
	return xasprintf("%s%s", sha256.hex, entry->st.st_mode & S_IXUSR ? " x" : "");
}

static char *take_link(const struct tree_entry *entry, struct tree *copy, struct error *err)
{
	auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
	if (!target)
		fail_errno(err, "cannot read %s", entry->path);
	if (!target || (copy && tree_put_symlink(copy, entry->path, target, err) < 0))
		return NULL;
	return xasprintf("link %s", target);
}

static bool is_empty(const struct tree_entry *folder)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(folder->dir_fd, folder->name, &names, &ignored);
	return !names.count;
}

/* Without `files`, it is only stamped. */
static int take_path(struct tree *from, const char *path, struct tree *copy, json_t *files,
		     struct stamp *stamp, struct error *err)
{
	struct tree_entry entry;
	/* git also lists tracked files that have been deleted. */
	if (tree_find(from, path, &entry, err) < 0)
		return err->errnum == ENOENT || err->errnum == ENOTDIR ? 0 : -1;
	/* A folder counts only if it is empty: the others follow from what they hold. */
	if (S_ISDIR(entry.st.st_mode) && !is_empty(&entry))
		return 0;
	stamp_add(stamp, path, &entry.st);
	if (!files)
		return 0;
	if (S_ISDIR(entry.st.st_mode)) {
		json_put(files, path, json_string("folder"));
		return copy ? tree_put_dir(copy, path, err) : 0;
	}
	/* Sockets and the like belong to running programs, not to the source. */
	if (!S_ISREG(entry.st.st_mode) && !S_ISLNK(entry.st.st_mode))
		return 0;
	auto_free char *about =
		(S_ISLNK(entry.st.st_mode) ? take_link : take_file)(&entry, copy, err);
	if (about)
		json_put(files, path, json_text(about));
	return about ? 0 : -1;
}

struct taking {
	const char *dir;
	const char *to; /* Where to copy it, or NULL. */
	bool backwards;
	json_t *files; /* Gets what was found; NULL if the stamp is enough. */
	struct sha256 stamp;
};

static int take_all(const struct source *source, struct taking *taking, struct error *err)
{
	auto_clear(tree) struct tree from = TREE_INIT;
	auto_clear(tree) struct tree copy = TREE_INIT;
	struct stamp stamp = {0};
	if (source->git.commit) {
		auto_free char *state = xasprintf("git %s %s", source->git.commit,
						  git_state_digest(&source->git).hex);
		json_set_text(taking->files, ".git", state);
		digest_add_field(&stamp.digest, state);
	}
	const char *to = taking->to;
	int result = taking->dir && tree_open(&from, taking->dir, err) < 0 ? -1
		     : to ? tree_create(&copy, to, err)
			  : 0;
	for (size_t i = 0, count = source->paths.count; result == 0 && i < count; i++) {
		const char *path = source->paths.items[taking->backwards ? count - 1 - i : i];
		result = interrupt_check(err) < 0 ? -1
						  : take_path(&from, path, to ? &copy : NULL,
							      taking->files, &stamp, err);
	}
	taking->stamp = stamp_finish(&stamp);
	if (result == 0 && (!to || tree_settle(to, err) == 0))
		return 0;
	return fail_wrap(err, "the source %s", source->dir);
}

static int read_all(struct source *source, const char *to, struct error *err)
{
	struct taking taking = {.dir = source->dir, .to = to, .files = json_object()};
	json_decref(source->files);
	source->files = taking.files;
	if (take_all(source, &taking, err) < 0)
		return -1;
	json_decref(source->digest);
	source->digest = manifest_source(source->files);
	if (source->notes && source->dir)
		stamp_remember(source->notes, source->dir, &taking.stamp, source->digest);
	return 0;
}

int source_hash(struct source *source, struct error *err)
{
	struct taking taking = {.dir = source->dir};
	if (!source->digest && source->notes && source->dir && take_all(source, &taking, err) == 0)
		source->digest = stamp_recall(source->notes, source->dir, &taking.stamp);
	return source->digest ? 0 : read_all(source, NULL, err);
}

int source_freeze(struct source *source, const char *to, struct error *err)
{
	source->frozen = xstrdup(to);
	if (read_all(source, to, err) < 0)
		return -1;
	if (!source->git.commit)
		return 0;
	source->history = xasprintf("%s.git", to);
	return git_export(&source->git, source->dir, source->history, err);
}

static int list_all(const struct tree_entry *entry, void *paths, struct error *err)
{
	(void)err;
	strvec_push(paths, entry->path);
	return 0;
}

int source_adopt(struct source *source, const char *frozen, struct error *err)
{
	source->frozen = xstrdup(frozen);
	return tree_walk(frozen, list_all, &source->paths, err);
}

int source_copy(const struct source *source, const char *to, bool backwards, struct error *err)
{
	auto_json json_t *files = json_object();
	return take_all(source, &(struct taking){source->frozen, to, backwards, files, {""}}, err);
}

void source_clear(struct source *source)
{
	cleanup_free(&source->dir);
	cleanup_free(&source->frozen);
	cleanup_free(&source->history);
	git_state_clear(&source->git);
	strvec_clear(&source->paths);
	json_decref(take_ptr(&source->files));
	json_decref(take_ptr(&source->digest));
}
