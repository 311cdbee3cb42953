#include "dev/copy.h"

#include <fcntl.h>
#include <time.h>

#include "ask/question.h"
#include "config/inifile.h"
#include "dev/fetched.h"
#include "dev/files.h"
#include "source/backdate.h"
#include "step/workspace.h"
#include "util/file.h"

/* These are in the tree. */
#define PATCHED_DIR "patched" /* The files that patches have changed or made, before any step. */
#define STAGE_DIR "stage"

bool copy_is_young(const struct file_stamp *live)
{
	return live->ctime + COARSEST_TICK >= time(NULL) * SECOND;
}

static int stamp_live_files(struct dev *dev, struct error *err)
{
	auto_clear(tree) struct tree live = TREE_INIT;
	if (dev->source.dir && tree_open(&live, dev->source.dir, err) < 0)
		return -1;
	const char *last = NULL;
	strvec_each (path, &dev->source.listing.paths) {
		struct error gone = ERROR_INIT;
		struct tree_entry file;
		/* git lists a file with a conflict once for each side. */
		if (same(path, last) || tree_find(&live, path, &file, &gone) < 0)
			continue;
		last = path;
		struct index_entry *entry = array_push(&dev->index);
		entry->path = xstrdup(path);
		entry->facts.live = file_stamp_of_live(&file.st);
		entry->facts.is_young = copy_is_young(&entry->facts.live);
	}
	return 0;
}

/* Takes the digest that freezing has found, so that no file is read twice. */
static int note_text(const struct dev *dev, const struct tree_entry *copy, struct sha256 *text,
		     const char *path, struct error *err)
{
	auto_free char *name = json_name(path);
	const char *about = json_get_text(dev->source.files, name);
	if (strspn(about, HEX_DIGITS) < sizeof(text->hex) - 1)
		return copy ? index_hash(copy, text, err) : 0;
	memcpy(text->hex, about, sizeof(text->hex) - 1);
	return 0;
}

static int index_frozen(struct dev *dev, struct error *err)
{
	auto_clear(tree) struct tree frozen = TREE_INIT;
	if (tree_open(&frozen, dev->source.frozen, err) < 0)
		return -1;
	array_each (entry, &dev->index) {
		struct index_facts *facts = &entry->facts;
		struct error absent = ERROR_INIT;
		struct tree_entry copy;
		bool is_there = tree_find(&frozen, entry->path, &copy, &absent) == 0;
		if (note_text(dev, is_there ? &copy : NULL, &facts->text, entry->path, err) < 0)
			return -1;
		facts->is_product = !is_there || backdate_is_time_of_product(copy.st.st_mtime);
		if (!is_there)
			continue;
		facts->copy = file_stamp_of_copy(&copy.st);
		facts->copy_text = facts->text;
		facts->time = facts->copy.mtime;
	}
	return 0;
}

/* Notes what the patches have done to the files of the index. */
static int index_patches(struct dev *dev, struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, dev->folder.copy, err) < 0)
		return -1;
	array_each (entry, &dev->index) {
		struct index_facts *facts = &entry->facts;
		struct error absent = ERROR_INIT;
		struct tree_entry copy;
		bool is_there = tree_find(&tree, entry->path, &copy, &absent) == 0;
		struct file_stamp stamp =
			is_there ? file_stamp_of_copy(&copy.st) : (struct file_stamp){0};
		if (file_stamp_equal(&stamp, &facts->copy))
			continue;
		facts->is_patched = true;
		facts->copy = stamp;
		facts->copy_text = (struct sha256){""};
		facts->time = stamp.mtime;
		if (is_there && index_hash(&copy, &facts->copy_text, err) < 0)
			return -1;
	}
	return 0;
}

struct gathering {
	struct tree patched;
	struct strvec changed; /* The files that were not there with that text. */
};

static void gathering_clear(struct gathering *gathering)
{
	tree_clear(&gathering->patched);
	strvec_clear(&gathering->changed);
}

static int gather_file(const struct tree_entry *file, void *context, struct error *err)
{
	struct gathering *gathering = context;
	if (same(file->name, ".git"))
		return TREE_SKIP;
	/* Before the first step, only what a patch has written is newer than the source. */
	if (!S_ISREG(file->st.st_mode) || file->st.st_mtime <= TREE_EPOCH)
		return 0;
	struct error absent = ERROR_INIT;
	struct tree_entry old;
	struct sha256 text, old_text = {""};
	if (tree_find(&gathering->patched, file->path, &old, &absent) == 0)
		index_hash(&old, &old_text, &absent);
	if (index_hash(file, &text, err) < 0)
		return -1;
	if (!same(text.hex, old_text.hex))
		strvec_push(&gathering->changed, file->path);
	return tree_put_same(&gathering->patched, file->path, file, err);
}

static int gather_patched(const struct dev *dev, const char *source, struct gathering *gathering,
			  struct error *err)
{
	auto_free char *dir = path_join(dev->folder.tree, PATCHED_DIR);
	if (!json_array_size(dev->box->cell->patches))
		return 0;
	if (tree_create(&gathering->patched, dir, err) < 0)
		return -1;
	return tree_walk(source, gather_file, gathering, err);
}

static int freeze(struct dev *dev, const char *work, struct error *err)
{
	auto_free char *frozen = path_join(work, "source");
	cleanup_free(&dev->source.frozen);
	cleanup_free(&dev->source.history);
	return source_freeze(&dev->source, frozen, err);
}

static int fill_workspace(struct dev *dev, const char *work, struct error *err)
{
	const struct box box = box_for_building(dev->box);
	if (workspace_fill(&dev->runner, &box, work, err) < 0)
		return -1;
	return dev->source.history ? tree_remove(dev->source.history, err) : 0;
}

static char *describe_repositories(const struct dev *dev)
{
	const struct repositories *repositories = &dev->source.repositories;
	return repositories->count ? repositories_describe(repositories) : NULL;
}

bool copy_is_patched(const struct dev *dev, const char *path)
{
	auto_free char *patched = xasprintf("%s/" PATCHED_DIR "/%s", dev->folder.tree, path);
	return path_exists(patched);
}

bool copy_has_old_repositories(const struct dev *dev)
{
	auto_free char *today = describe_repositories(dev);
	return !same(today, dev->state.repositories);
}

int copy_fill(struct dev *dev, struct error *err)
{
	const char *tree = dev->folder.tree;
	auto_clear(gathering) struct gathering gathering = {.patched = TREE_INIT};
	dev->index.is_changed = true;
	dev->state.repositories = describe_repositories(dev);
	/* The stamps come first, so that a file which is saved meanwhile is seen next time. */
	if (stamp_live_files(dev, err) < 0 || freeze(dev, tree, err) < 0 ||
	    index_frozen(dev, err) < 0 || fill_workspace(dev, tree, err) < 0 ||
	    index_patches(dev, err) < 0 ||
	    gather_patched(dev, dev->folder.copy, &gathering, err) < 0 ||
	    workspace_add_prefetched(dev->box, dev->attempt.store, tree, err) < 0)
		return -1;
	return fetched_watch(tree, dev->box, err);
}

static int take_repositories(struct dev *dev, const char *staged, struct changes *changes,
			     struct error *err)
{
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (tree_open(&copy, dev->folder.copy, err) < 0)
		return -1;
	array_each (repository, &dev->source.repositories) {
		auto_free char *path = path_join(repository->path, ".git");
		auto_free char *from = path_join(staged, path);
		auto_free char *to = path_join(dev->folder.copy, path);
		if (tree_parent(&copy, path, true, err) < 0 || tree_remove(to, err) < 0 ||
		    tree_move(from, to, err) < 0)
			return -1;
		/* Every command of git reads this file. */
		auto_free char *head = path_join(path, "HEAD");
		changes_add(changes, head, CHANGE_TEXT);
	}
	return 0;
}

void copy_refresh_git(struct dev *dev)
{
	auto_free char *out = path_join(dev->folder.tree, "out");
	const struct question refresh = {
		.work = dev->folder.tree, .out = out, .script = "git update-index -q --refresh"};
	question_ask(&dev->attempt, &refresh, NULL);
}

/* Takes the files that a patch makes from others, or changes in a fetched source. */
static int take_unlisted(struct dev *dev, struct gathering *gathering, int64_t time,
			 struct changes *changes, struct error *err)
{
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (tree_open(&copy, dev->folder.copy, err) < 0)
		return -1;
	strvec_each (path, &gathering->changed) {
		struct tree_entry from, to;
		if (index_find(&dev->index, path))
			continue;
		if (tree_find(&gathering->patched, path, &from, err) < 0 ||
		    tree_put_same(&copy, path, &from, err) < 0 ||
		    tree_find(&copy, path, &to, err) < 0 || files_set_time(&to, time, err) < 0)
			return -1;
		changes_add(changes, path, CHANGE_TEXT);
	}
	return 0;
}

int copy_renew_patched(struct dev *dev, int64_t time, struct changes *changes, struct error *err)
{
	auto_free char *stage = path_join(dev->folder.tree, STAGE_DIR);
	auto_free char *staged = xasprintf("%s" BOX_SOURCE, stage);
	auto_free char *repositories = describe_repositories(dev);
	auto_clear(gathering) struct gathering gathering = {.patched = TREE_INIT};
	if (tree_remove(stage, err) < 0 || freeze(dev, stage, err) < 0 ||
	    fill_workspace(dev, stage, err) < 0 ||
	    gather_patched(dev, staged, &gathering, err) < 0 ||
	    take_unlisted(dev, &gathering, time, changes, err) < 0)
		return -1;
	if (!same(repositories, dev->state.repositories) &&
	    take_repositories(dev, staged, changes, err) < 0)
		return -1;
	replace_text(&dev->state.repositories, take_ptr(&repositories));
	return tree_remove(stage, err);
}

static bool is_recipe(const struct dev *dev, const struct tree_entry *live)
{
	return S_ISREG(live->st.st_mode) && strvec_has(&dev->source.listing.recipes, live->path);
}

static char *read_recipe(const struct dev *dev, const struct tree_entry *live, struct error *err)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read_at(live->dir_fd, live->name, INI_MAX_BYTES, &text, err) < 0)
		return NULL;
	return listing_recipe_copy(text.data, same(live->path, dev->source.recipe));
}

int copy_hash_live(const struct dev *dev, const struct tree_entry *live, struct sha256 *text,
		   struct error *err)
{
	if (!is_recipe(dev, live))
		return index_hash(live, text, err);
	auto_free char *shown = read_recipe(dev, live, err);
	if (!shown)
		return -1;
	*text = digest_of(shown, strlen(shown));
	return 0;
}

static int put_file(const struct dev *dev, struct tree *copy, const struct tree_entry *from,
		    bool is_live, struct error *err)
{
	if (S_ISDIR(from->st.st_mode))
		return tree_put_dir(copy, from->path, err);
	if (S_ISLNK(from->st.st_mode)) {
		auto_free char *target = path_read_link_at(from->dir_fd, from->name);
		if (!target)
			return fail_errno(err, "cannot read %s", from->path);
		return tree_put_symlink(copy, from->path, target, err);
	}
	if (!is_live || !is_recipe(dev, from))
		return tree_put_copy(copy, from->path, from, TREE_EPOCH, NULL, err);
	auto_free char *shown = read_recipe(dev, from, err);
	return shown ? tree_put_text(copy, from->path, shown, err) : -1;
}

/* A file replaces a file by itself, but neither a file a folder nor a folder a file. */
static int make_room(const struct dev *dev, struct tree *copy, const struct tree_entry *from,
		     struct error *err)
{
	struct error absent = ERROR_INIT;
	struct tree_entry there;
	if (tree_find(copy, from->path, &there, &absent) < 0 ||
	    S_ISDIR(there.st.st_mode) == S_ISDIR(from->st.st_mode))
		return 0;
	return files_remove(dev->folder.copy, from->path, err);
}

int copy_put(struct dev *dev, struct index_entry *entry, int64_t time, struct error *err)
{
	struct index_facts *facts = &entry->facts;
	auto_free char *patched = path_join(dev->folder.tree, PATCHED_DIR);
	auto_clear(tree) struct tree origin = TREE_INIT;
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (tree_open(&origin, facts->is_patched ? patched : dev->source.dir, err) < 0 ||
	    tree_open(&copy, dev->folder.copy, err) < 0)
		return -1;
	dev->index.is_changed = true;
	facts->altered_by = 0;
	facts->awaits_step = false;
	facts->time = time;

	struct tree_entry from, put;
	if (tree_find(&origin, entry->path, &from, err) < 0) {
		/* A patch removes it, or the user has just now. */
		facts->copy = (struct file_stamp){0};
		facts->copy_text = (struct sha256){""};
		if (!facts->is_patched)
			facts->text = facts->copy_text;
		return files_remove(dev->folder.copy, entry->path, err);
	}
	if (make_room(dev, &copy, &from, err) < 0)
		return -1;
	if (put_file(dev, &copy, &from, !facts->is_patched, err) < 0) {
		if (err->errnum != ENOTDIR)
			return -1;
		return dev_give_up_tree(dev, err, "the build has made a file where %s has a folder",
					entry->path);
	}
	if (tree_find(&copy, entry->path, &put, err) < 0 ||
	    index_hash(&put, &facts->copy_text, err) < 0)
		return -1;
	/* The live file may have been saved again since it was hashed. */
	if (!facts->is_patched)
		facts->text = facts->copy_text;
	return copy_touch(dev, entry, time, err);
}

int copy_touch(struct dev *dev, struct index_entry *entry, int64_t time, struct error *err)
{
	auto_clear(tree) struct tree copy = TREE_INIT;
	struct tree_entry file;
	if (tree_open(&copy, dev->folder.copy, err) < 0)
		return -1;
	if (!tree_has(&copy, entry->path))
		return 0;
	/* The file system may round the time, so the stamp is taken afterwards. */
	if (tree_find(&copy, entry->path, &file, err) < 0 || files_set_time(&file, time, err) < 0 ||
	    tree_find(&copy, entry->path, &file, err) < 0)
		return -1;
	entry->facts.copy = file_stamp_of_copy(&file.st);
	dev->index.is_changed = true;
	return 0;
}
