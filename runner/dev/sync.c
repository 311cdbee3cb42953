#include "dev/sync.h"

#include <fcntl.h>
#include <unistd.h>

#include "dev/copy.h"
#include "dev/files.h"
#include "source/backdate.h"
#include "util/file.h"
#include "util/interrupt.h"

enum difference_kind { FILE_NEW, FILE_EDITED, FILE_TOUCHED, FILE_GONE };

/* Between a live file and its entry. */
struct difference {
	enum difference_kind kind;
	const char *path;
	size_t entry; /* Its place in the index, unless it is new. */
	struct file_stamp live;
	struct sha256 text;
	bool is_young;
	struct backdating backdating; /* Only where may_be_leftover(). */
};

struct sync {
	struct dev *dev;
	struct changes *changes;
	struct difference *items;
	size_t count;
	struct tree live;
	int64_t now;
};

static void sync_clear(struct sync *sync)
{
	cleanup_free(&sync->items);
	tree_clear(&sync->live);
}

static struct index_facts *facts_of(const struct sync *sync, const struct difference *difference)
{
	return &sync->dev->index.items[difference->entry].facts;
}

static void add_gone(struct sync *sync, size_t entry)
{
	*array_push(sync) = (struct difference){
		.kind = FILE_GONE, .path = sync->dev->index.items[entry].path, .entry = entry};
}

/* Whether a build tool need not hear of a file that has kept its text and its mode. */
static bool is_as_it_was(const struct sync *sync, const struct difference *found)
{
	const struct index_facts *facts = facts_of(sync, found);
	if (file_stamp_equal(&found->live, &facts->live))
		return true;
	/* A shell may have compiled another text in between, whatever the file's time says. */
	return found->live.mtime == facts->live.mtime && !sync->dev->had_shell;
}

/* `found` has the path, and says whether the index has it. */
static int compare_file(struct sync *sync, struct difference found, struct error *err)
{
	struct index_facts *facts = found.kind == FILE_NEW ? NULL : facts_of(sync, &found);
	struct tree_entry file;
	bool is_there = tree_find(&sync->live, found.path, &file, err) == 0;
	if (!is_there && err->errnum != ENOENT && err->errnum != ENOTDIR)
		return -1;
	mode_t mode = is_there ? file.st.st_mode : 0;
	if (!S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode)) {
		if (facts)
			add_gone(sync, found.entry);
		return 0;
	}
	found.live = file_stamp_of_live(&file.st);
	if (facts && !facts->is_young && file_stamp_equal(&found.live, &facts->live))
		return 0;
	found.is_young = copy_is_young(&found.live);
	if (facts && copy_hash_live(sync->dev, &file, &found.text, err) < 0)
		return fail_wrap(err, "%s", found.path);

	if (facts && same(found.text.hex, facts->text.hex) && found.live.mode == facts->live.mode) {
		found.kind = FILE_TOUCHED;
		if (is_as_it_was(sync, &found)) {
			if (!found.is_young || !file_stamp_equal(&found.live, &facts->live))
				sync->dev->index.is_changed = true;
			facts->live = found.live;
			facts->is_young = found.is_young;
			return 0;
		}
	}
	*array_push(sync) = found;
	return 0;
}

/* Both the listing and the index are sorted. */
static int find_differences(struct sync *sync, struct error *err)
{
	const struct index *index = &sync->dev->index;
	size_t next = 0;
	const char *last = NULL;
	strvec_each (path, &sync->dev->source.listing.paths) {
		if (same(path, last))
			continue;
		last = path;
		while (next < index->count && strcmp(index->items[next].path, path) < 0)
			add_gone(sync, next++);
		struct difference found = {.kind = FILE_NEW, .path = path};
		if (next < index->count && same(index->items[next].path, path)) {
			found.kind = FILE_EDITED;
			found.entry = next++;
		}
		if (interrupt_check(err) < 0 || compare_file(sync, found, err) < 0)
			return -1;
	}
	while (next < index->count)
		add_gone(sync, next++);
	return 0;
}

static bool may_be_leftover(const struct sync *sync, const struct difference *difference)
{
	if (difference->kind != FILE_EDITED)
		return difference->kind == FILE_NEW;
	const struct index_facts *facts = facts_of(sync, difference);
	return facts->is_product || facts->altered_by;
}

/* It takes reading the Makefiles, which a plain edit can do without. */
static void judge_leftovers(struct sync *sync)
{
	const struct source *source = &sync->dev->source;
	auto_clear(backdate_evidence) struct backdate_evidence evidence = {0};
	array_each (difference, sync) {
		struct error gone = ERROR_INIT;
		struct tree_entry file;
		if (!may_be_leftover(sync, difference))
			continue;
		if (!evidence.leftovers)
			backdate_gather(&evidence, &sync->live, &source->listing.paths,
					&source->leftovers, &source->listing.tracked);
		difference->backdating.time = TREE_EPOCH;
		if (tree_find(&sync->live, difference->path, &file, &gone) == 0)
			difference->backdating = backdate_judge(&evidence, &file);
	}
}

static bool needs_patching(const struct sync *sync)
{
	array_each (difference, sync)
		if (difference->kind != FILE_NEW && facts_of(sync, difference)->is_patched)
			return true;
	return false;
}

/*
 * What a shell has compiled from the live file since it changed need not be compiled again. The
 * ctime says when that was, even of a file that was restored with an older time.
 */
static int64_t time_for(const struct sync *sync, const struct difference *difference)
{
	int64_t changed = difference->live.ctime;
	bool is_since_last_step = changed > sync->dev->state.step_ended && changed < sync->now;
	return sync->dev->had_shell && is_since_last_step ? changed : sync->now;
}

static void report(const struct sync *sync, const struct index_entry *entry, enum change_kind kind)
{
	struct change *change = changes_add(sync->changes, entry->path, kind);
	change->is_product = entry->facts.is_product;
	change->undoes_configure = entry->facts.altered_by & STEP_BIT(STEP_CONFIGURE);
}

static bool holds_origin(const struct cell *cell, const char *dir)
{
	auto_free char *in_build = path_join("src", dir);
	array_each (origin, &cell->origins) {
		auto_free char *path = origin_workspace_dir(origin);
		if (path_below(path, in_build))
			return true;
	}
	return false;
}

/* A folder that the user has removed goes with all that was built in it. */
static int remove_folders_above(struct sync *sync, const char *path, struct error *err)
{
	auto_free char *dir = path_dir(path);
	for (; !same(dir, "."); replace_text(&dir, path_dir(dir))) {
		auto_free char *copy = path_join(sync->dev->folder.copy, dir);
		if (tree_has(&sync->live, dir) || holds_origin(sync->dev->box->cell, dir))
			return 0;
		if (path_exists(copy))
			changes_add(sync->changes, dir, CHANGE_REMOVED);
		if (files_remove(sync->dev->folder.copy, dir, err) < 0)
			return -1;
	}
	return 0;
}

/* It stays if the build has put files into it. */
static int remove_folder(struct sync *sync, const struct index_entry *entry, struct error *err)
{
	auto_clear(tree) struct tree copy = TREE_INIT;
	struct error absent = ERROR_INIT;
	struct tree_entry folder;
	if (tree_open(&copy, sync->dev->folder.copy, err) < 0)
		return -1;
	if (tree_find(&copy, entry->path, &folder, &absent) == 0 &&
	    unlinkat(folder.dir_fd, folder.name, AT_REMOVEDIR) == 0)
		report(sync, entry, CHANGE_REMOVED);
	return 0;
}

static int remove_file(struct sync *sync, const struct index_entry *entry, struct error *err)
{
	const struct index_facts *facts = &entry->facts;
	if (S_ISDIR(facts->live.mode))
		return remove_folder(sync, entry, err);
	/* The tree has built its own by that name. */
	if (facts->is_product && facts->altered_by)
		return 0;
	report(sync, entry, CHANGE_REMOVED);
	if (files_remove(sync->dev->folder.copy, entry->path, err) < 0)
		return -1;
	return facts->is_product ? 0 : remove_folders_above(sync, entry->path, err);
}

static int put_with_old_time(struct sync *sync, struct index_entry *entry,
			     const struct difference *difference, struct error *err)
{
	const struct sha256 before = entry->facts.copy_text;
	if (copy_put(sync->dev, entry, difference->backdating.time * SECOND, err) < 0)
		return -1;
	entry->facts.awaits_step = !same(before.hex, entry->facts.copy_text.hex);
	return 0;
}

static int update_product(struct sync *sync, struct index_entry *entry,
			  const struct difference *difference, struct error *err)
{
	if (entry->facts.altered_by || difference->backdating.is_left_out)
		return 0;
	report(sync, entry, CHANGE_TEXT);
	if (entry->facts.is_prebuilt)
		return copy_put(sync->dev, entry, time_for(sync, difference), err);
	return put_with_old_time(sync, entry, difference, err);
}

static int update_file(struct sync *sync, struct index_entry *entry,
		       const struct difference *difference, struct error *err)
{
	const struct index_facts *facts = &entry->facts;
	if (facts->is_product)
		return update_product(sync, entry, difference, err);
	bool is_text_only =
		S_ISREG(difference->live.mode) && difference->live.mode == facts->live.mode;
	report(sync, entry, is_text_only ? CHANGE_TEXT : CHANGE_ADDED);
	bool may_be_generated = facts->altered_by && difference->backdating.time < TREE_EPOCH;
	if (may_be_generated)
		return put_with_old_time(sync, entry, difference, err);
	/* A shell has not seen the patches, nor what a step does to the file. */
	bool is_as_live = !facts->is_patched && !facts->altered_by;
	return copy_put(sync->dev, entry, is_as_live ? time_for(sync, difference) : sync->now, err);
}

static int touch_file(struct sync *sync, struct index_entry *entry,
		      const struct difference *difference, struct error *err)
{
	if (entry->facts.is_product && !entry->facts.is_prebuilt)
		return 0;
	return copy_touch(sync->dev, entry, time_for(sync, difference), err);
}

static void report_new_folders(const struct sync *sync, struct tree *copy, const char *path)
{
	auto_free char *dir = path_dir(path);
	for (; !same(dir, ".") && !tree_has(copy, dir); replace_text(&dir, path_dir(dir)))
		changes_add(sync->changes, dir, CHANGE_ADDED);
}

/* The live folder now has a file where the tree has made one, as after a build on the host. */
static int add_over_built(struct sync *sync, struct index_entry *entry,
			  const struct difference *difference, const struct tree_entry *built,
			  struct error *err)
{
	struct index_facts *facts = &entry->facts;
	facts->copy = file_stamp_of_copy(&built->st);
	if (S_ISDIR(built->st.st_mode) && S_ISDIR(difference->live.mode))
		return 0;
	if (facts->is_product) {
		facts->altered_by = STEP_BIT(STEP_BUILD);
		return 0;
	}
	struct error gone = ERROR_INIT;
	struct tree_entry live;
	if (index_hash(built, &facts->copy_text, err) < 0)
		return -1;
	if (tree_find(&sync->live, entry->path, &live, &gone) == 0 &&
	    copy_hash_live(sync->dev, &live, &facts->text, err) < 0)
		return -1;
	facts->time = difference->backdating.time * SECOND;
	if (same(facts->text.hex, facts->copy_text.hex))
		return 0;
	report(sync, entry, CHANGE_ADDED);
	return put_with_old_time(sync, entry, difference, err);
}

static int add_file(struct sync *sync, struct index_entry *entry,
		    const struct difference *difference, struct error *err)
{
	const struct backdating *backdating = &difference->backdating;
	auto_clear(tree) struct tree copy = TREE_INIT;
	struct error absent = ERROR_INIT;
	struct tree_entry built;
	if (tree_open(&copy, sync->dev->folder.copy, err) < 0)
		return -1;
	entry->facts.is_product =
		backdating->is_left_out || backdate_is_time_of_product(backdating->time);
	if (tree_find(&copy, entry->path, &built, &absent) == 0)
		return add_over_built(sync, entry, difference, &built, err);
	if (backdating->is_left_out)
		return 0;
	report_new_folders(sync, &copy, entry->path);
	report(sync, entry, CHANGE_ADDED);
	if (entry->facts.is_product)
		return copy_put(sync->dev, entry, backdating->time * SECOND, err);
	return copy_put(sync->dev, entry, time_for(sync, difference), err);
}

static int apply(struct sync *sync, const struct difference *difference, struct error *err)
{
	struct index *index = &sync->dev->index;
	bool is_new = difference->kind == FILE_NEW;
	struct index_entry *entry = is_new ? array_push(index) : &index->items[difference->entry];
	int result;
	if (is_new) {
		entry->path = xstrdup(difference->path);
		result = add_file(sync, entry, difference, err);
	} else if (difference->kind == FILE_EDITED) {
		result = update_file(sync, entry, difference, err);
	} else {
		result = touch_file(sync, entry, difference, err);
	}
	if (result < 0) {
		/* The next build is to try again. */
		entry->facts.text = (struct sha256){""};
		entry->facts.is_young = true;
		return -1;
	}
	if (entry->facts.is_patched)
		entry->facts.text = difference->text;
	entry->facts.live = difference->live;
	entry->facts.is_young = difference->is_young;
	return 0;
}

/* Removing comes first, from the deepest up, since a file and a folder may swap their name. */
static int apply_all(struct sync *sync, struct error *err)
{
	struct index *index = &sync->dev->index;
	index->is_changed = true;
	for (size_t i = sync->count; i-- > 0;) {
		if (sync->items[i].kind != FILE_GONE)
			continue;
		struct index_entry *entry = &index->items[sync->items[i].entry];
		if (remove_file(sync, entry, err) < 0)
			return -1;
		cleanup_free(&entry->path);
	}
	array_each (difference, sync)
		if (difference->kind != FILE_GONE && apply(sync, difference, err) < 0)
			return -1;
	return 0;
}

int sync_source(struct dev *dev, struct changes *changes, struct error *err)
{
	if (!dev->source.dir)
		return 0;
	auto_clear(sync) struct sync sync = {.dev = dev, .changes = changes, .live = TREE_INIT};
	if (tree_open(&sync.live, dev->source.dir, err) < 0 || find_differences(&sync, err) < 0)
		return fail_wrap(err, "the source %s", dev->source.dir);
	bool renews_git = copy_has_old_repositories(dev);
	bool needs_workspace = renews_git || needs_patching(&sync);
	if (!sync.count && !needs_workspace)
		return 0;

	judge_leftovers(&sync);
	dev->state.is_edited = true;
	dev->state.activity = ACTIVITY_COPYING;
	if (files_clock(dev->folder.tree, dev->state.step_ended, &sync.now, err) < 0 ||
	    dev_state_write(&dev->state, dev->folder.tree, err) < 0)
		return -1;
	if (needs_workspace && copy_renew_patched(dev, sync.now, changes, err) < 0)
		return -1;
	interrupt_postpone(true);
	int result = apply_all(&sync, err);
	interrupt_postpone(false);
	if (result == 0 && renews_git)
		copy_refresh_git(dev);
	return result;
}
