#include "cell/user_files.h"

#include <stdio.h>
#include <unistd.h>

#include "outputs/outputs.h"
#include "record/bundle_record.h"
#include "record/manifest.h"
#include "util/console.h"
#include "util/file.h"

/* The folder that the user's files move to. */
struct successor {
	struct tree tree;
	const char *path;
	const json_t *old_outputs, *new_outputs; /* NULL where there is no manifest. */
	const json_t *old_bundle, *new_bundle;	 /* From bundle_record_as_outputs(). */
};

static void successor_clear(struct successor *successor)
{
	tree_clear(&successor->tree);
}

/* `*moved` is false if the path is taken, or a file is in the way of its folder. */
static int try_move(struct successor *successor, const struct tree_entry *entry, const char *path,
		    bool *moved, struct error *err)
{
	*moved = false;
	if (tree_has(&successor->tree, path))
		return 0;
	int dir_fd = tree_parent(&successor->tree, path, true, err);
	if (dir_fd < 0)
		return err->errnum == ENOTDIR ? 0 : -1;
	if (renameat(entry->dir_fd, entry->name, dir_fd, path_name(path)) < 0)
		return fail_errno(err, "cannot keep %s in %s", entry->path, successor->path);
	*moved = true;
	return 0;
}

/* Moves the file to the first of saved/, saved-2/ and so on that has room for it. */
static int save(struct successor *successor, const struct tree_entry *entry, struct error *err)
{
	for (int number = 1;; number++) {
		auto_free char *path = number == 1
					       ? path_join(SAVED_DIR, entry->path)
					       : xasprintf(SAVED_DIR "-%d/%s", number, entry->path);
		bool moved;
		if (try_move(successor, entry, path, &moved, err) < 0)
			return -1;
		if (moved) {
			console_line("  kept       your %s, as %s/%s", entry->path, successor->path,
				     path);
			return 0;
		}
	}
}

static int carry(struct successor *successor, const struct tree_entry *entry, const char *path,
		 struct error *err)
{
	bool moved;
	if (try_move(successor, entry, path, &moved, err) < 0)
		return -1;
	return moved ? 0 : save(successor, entry, err);
}

static int carry_output(const struct tree_entry *entry, void *context, struct error *err)
{
	struct successor *successor = context;
	if (S_ISDIR(entry->st.st_mode)) {
		fchmodat(entry->dir_fd, entry->name, entry->st.st_mode | S_IRWXU, 0);
		return 0;
	}
	const json_t *recorded = outputs_find(successor->old_outputs, entry->path);
	if (outputs_hold_same(entry, recorded) ||
	    outputs_hold_same(entry, outputs_find(successor->new_outputs, entry->path)))
		return 0;
	/*
	 * A changed output must not pass for one of the new build. If a manifest is missing, any
	 * file may be such an output.
	 */
	if (recorded || !successor->old_outputs || !successor->new_outputs)
		return save(successor, entry, err);
	auto_free char *path = path_join(OUTPUTS_DIR, entry->path);
	return carry(successor, entry, path, err);
}

static bool belongs_to_cudabox(const struct tree_entry *entry)
{
	static const char *const own[] = {
		OUTPUTS_DIR,   PREVIOUS_DIR, MANIFEST_FILE,	   RUN_FILE,
		SOURCE_FILE,   LOG_FILE,     INTERRUPTED_LOG_FILE, KEEP_PREVIOUS_MARK,
		TIMELINE_FILE, KERNELS_FILE, LIBRARY_CODE_FILE};
	for (size_t i = 0; i < COUNT(own); i++)
		if (same(entry->name, own[i]))
			return true;
	/* These two are cudabox's only in verify's folder, which has no run.json. */
	if (same(entry->name, VERIFY_REBUILT_DIR) || same(entry->name, VERIFY_RECORDED_DIR))
		return faccessat(entry->dir_fd, RUN_FILE, F_OK, 0) < 0;
	return text_after(entry->name, ".cudabox");
}

static bool is_bundle(const struct tree_entry *entry, const json_t *bundle)
{
	const json_t *recorded = outputs_find(bundle, entry->name);
	return recorded && S_ISREG(entry->st.st_mode) && outputs_hold_same(entry, recorded);
}

static int carry_top(const struct tree_entry *entry, void *context, struct error *err)
{
	struct successor *successor = context;
	if (belongs_to_cudabox(entry) || is_bundle(entry, successor->old_bundle) ||
	    is_bundle(entry, successor->new_bundle))
		return TREE_SKIP;
	/* A changed bundle must not pass for the new build's. */
	if (outputs_find(successor->old_bundle, entry->name))
		return save(successor, entry, err) < 0 ? -1 : TREE_SKIP;
	return carry(successor, entry, entry->name, err) < 0 ? -1 : TREE_SKIP;
}

static bool is_folder(const char *path)
{
	struct stat st;
	return lstat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

int user_files_carry_top(const char *from, const char *to, struct error *err)
{
	auto_json json_t *old = record_read(from, MANIFEST_FILE);
	auto_json json_t *new = record_read(to, MANIFEST_FILE);
	auto_json json_t *old_bundle = bundle_record_as_outputs(old);
	auto_json json_t *new_bundle = bundle_record_as_outputs(new);
	auto_clear(successor) struct successor successor = {
		.tree = TREE_INIT,
		.path = to,
		.old_bundle = old_bundle,
		.new_bundle = new_bundle,
	};
	if (tree_open(&successor.tree, to, err) < 0)
		return -1;
	return tree_walk(from, carry_top, &successor, err);
}

int user_files_carry_all(const char *from, const char *to, struct error *err)
{
	if (!is_folder(from))
		return 0;
	auto_json json_t *old = record_read(from, MANIFEST_FILE);
	auto_json json_t *new = record_read(to, MANIFEST_FILE);
	auto_clear(successor) struct successor successor = {
		.tree = TREE_INIT,
		.path = to,
		.old_outputs = manifest_outputs(old),
		.new_outputs = manifest_outputs(new),
	};
	auto_free char *out = path_join(from, OUTPUTS_DIR);
	auto_free char *previous = path_join(from, PREVIOUS_DIR);
	if (user_files_carry_top(from, to, err) < 0 || tree_open(&successor.tree, to, err) < 0)
		return -1;
	if (is_folder(out) && tree_walk(out, carry_output, &successor, err) < 0)
		return -1;
	return user_files_carry_all(previous, to, err);
}
