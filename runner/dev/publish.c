#include "dev/publish.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "dev/files.h"
#include "outputs/outputs.h"
#include "outputs/relocate.h"
#include "record/folder.h"
#include "util/file.h"
#include "util/interrupt.h"

/* In the cell's folder: {"from": a digest of /out, "files": path -> its stamp, "box_rpaths"} */
#define NOTE ".published.json"
/* These are in the tree. */
#define ASIDE_DIR "installed" /* /out itself, while links to its files are being relocated. */
#define NEW_FILE "new-output"

static char *stamp_of(const struct stat *st)
{
	const struct file_stamp stamp = file_stamp_of_copy(st);
	return xasprintf("%llo %lld %lld", (unsigned long long)stamp.mode, (long long)stamp.size,
			 (long long)stamp.mtime);
}

static int add_to_digest(const struct tree_entry *file, void *digest, struct error *err)
{
	(void)err;
	auto_free char *stamp = stamp_of(&file->st);
	digest_add_field(digest, file->path);
	digest_add_field(digest, stamp);
	return 0;
}

static bool is_as_published(const json_t *files, const struct tree_entry *file)
{
	auto_free char *name = json_name(file->path);
	auto_free char *stamp = stamp_of(&file->st);
	return same(json_get_text(files, name), stamp);
}

static bool are_whole(const json_t *files, struct tree *out)
{
	const char *name;
	json_t *stamp;
	json_each (files, name, stamp) {
		auto_free char *path = json_name_to_bytes(name);
		struct error absent = ERROR_INIT;
		struct tree_entry file;
		if (tree_find(out, path, &file, &absent) < 0 || !is_as_published(files, &file))
			return false;
	}
	return true;
}

static int put_link(struct tree *to, const char *path, const struct tree_entry *link,
		    struct error *err)
{
	auto_free char *target = path_read_link_at(link->dir_fd, link->name);
	if (!target)
		return fail_errno(err, "cannot read /out/%s", link->path);
	return tree_put_symlink(to, path, target, err);
}

/* Relocating replaces the files that it changes, so hard links will do. */
static int link_file(const struct tree_entry *file, void *to, struct error *err)
{
	if (S_ISDIR(file->st.st_mode))
		return tree_put_dir(to, file->path, err);
	if (S_ISLNK(file->st.st_mode))
		return put_link(to, file->path, file, err);
	if (S_ISREG(file->st.st_mode))
		return tree_put_shared(to, file->path, file, err);
	return fail_check(err,
			  "/out/%s is a special file; only files, folders and links can be outputs",
			  file->path);
}

struct publishing {
	const struct dev_folder *folder;
	struct tree tree, out;
	const json_t *before;
	json_t *files;
};

static void publishing_clear(struct publishing *publishing)
{
	tree_clear(&publishing->tree);
	tree_clear(&publishing->out);
	json_decref(publishing->files);
}

static bool have_same_contents(const struct tree_entry *a, const struct tree_entry *b)
{
	const struct file_stamp one = file_stamp_of_copy(&a->st),
				other = file_stamp_of_copy(&b->st);
	if (one.mode != other.mode || one.size != other.size)
		return false;
	if (S_ISDIR(one.mode))
		return true;
	if (S_ISLNK(one.mode)) {
		auto_free char *target = path_read_link_at(a->dir_fd, a->name);
		auto_free char *other_target = path_read_link_at(b->dir_fd, b->name);
		return target && same(target, other_target);
	}
	struct error unreadable = ERROR_INIT;
	auto_clear(mapping) struct bytes first = {0};
	auto_clear(mapping) struct bytes second = {0};
	return file_map_at(a->dir_fd, a->name, &first, &unreadable) == 0 &&
	       file_map_at(b->dir_fd, b->name, &second, &unreadable) == 0 &&
	       first.length == second.length && memcmp(first.data, second.data, first.length) == 0;
}

/* Removes a file or an empty folder that cudabox has put there, and saves anything else. */
static int clear_away(const struct publishing *publishing, const struct tree_entry *there,
		      struct error *err)
{
	int flags = S_ISDIR(there->st.st_mode) ? AT_REMOVEDIR : 0;
	if (is_as_published(publishing->before, there) &&
	    unlinkat(there->dir_fd, there->name, flags) == 0)
		return 0;
	return dev_folder_save(publishing->folder, there, "the outputs", err);
}

static int put_new(struct publishing *publishing, const struct tree_entry *file, struct error *err)
{
	if (S_ISDIR(file->st.st_mode))
		return tree_put_dir(&publishing->out, file->path, err);
	if (S_ISLNK(file->st.st_mode))
		return put_link(&publishing->out, file->path, file, err);
	/* A file that the tree's /out has too must be copied: a step may write into that one. */
	int from_fd = file->dir_fd;
	const char *from = file->name;
	if (file->st.st_nlink > 1) {
		if (tree_put_same(&publishing->tree, NEW_FILE, file, err) < 0)
			return -1;
		from_fd = publishing->tree.fd;
		from = NEW_FILE;
	}
	int dir_fd = tree_parent(&publishing->out, file->path, true, err);
	if (dir_fd < 0)
		return -1;
	if (renameat(from_fd, from, dir_fd, file->name) < 0)
		return fail_errno(err, "cannot write %s/" OUTPUTS_DIR "/%s",
				  publishing->folder->path, file->path);
	return 0;
}

static int publish_file(const struct tree_entry *file, void *context, struct error *err)
{
	struct publishing *publishing = context;
	struct error absent = ERROR_INIT;
	struct tree_entry there;
	bool is_there = tree_find(&publishing->out, file->path, &there, &absent) == 0;
	if (!is_there || !have_same_contents(file, &there)) {
		bool can_replace = is_there && S_ISREG(there.st.st_mode) &&
				   S_ISREG(file->st.st_mode) &&
				   is_as_published(publishing->before, &there);
		if (is_there && !can_replace && clear_away(publishing, &there, err) < 0)
			return -1;
		if (put_new(publishing, file, err) < 0 ||
		    tree_find(&publishing->out, file->path, &there, err) < 0)
			return -1;
	}
	auto_free char *stamp = stamp_of(&there.st);
	json_put(publishing->files, file->path, json_string(stamp));
	return 0;
}

/* What the user has changed stays, and so does a folder with files of theirs. */
static int remove_old(struct publishing *publishing, const char *relocated, struct error *err)
{
	auto_clear(tree) struct tree new = TREE_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (tree_open(&new, relocated, err) < 0)
		return -1;
	json_get_keys(publishing->before, &names);
	for (size_t i = names.count; i-- > 0;) {
		auto_free char *path = json_name_to_bytes(names.items[i]);
		struct error absent = ERROR_INIT;
		struct tree_entry old;
		if (!tree_has(&new, path) &&
		    tree_find(&publishing->out, path, &old, &absent) == 0 &&
		    is_as_published(publishing->before, &old))
			unlinkat(old.dir_fd, old.name, S_ISDIR(old.st.st_mode) ? AT_REMOVEDIR : 0);
	}
	return 0;
}

/* The links take the place of /out, since in paths mode the outputs name that very folder. */
static int relocate_links(struct dev *dev, const char *out, json_t *box_rpaths, struct error *err)
{
	auto_free char *aside = path_join(dev->folder.tree, ASIDE_DIR);
	auto_clear(tree) struct tree links = TREE_INIT;
	dev_list_files(dev);
	if (tree_move(out, aside, err) < 0 || tree_create(&links, out, err) < 0 ||
	    tree_walk(aside, link_file, &links, err) < 0 || outputs_normalize(out, err) < 0)
		return -1;
	return relocate_outputs(&dev->runner, out, box_rpaths, err);
}

int publish_recover(const struct dev_folder *folder, struct error *err)
{
	auto_free char *out = path_join(folder->tree, OUTPUTS_DIR);
	auto_free char *aside = path_join(folder->tree, ASIDE_DIR);
	if (!path_exists(aside))
		return 0;
	return tree_remove(out, err) < 0 ? -1 : tree_move(aside, out, err);
}

/* The note is written after a failure too, or the files put so far would pass for the user's. */
static int replace_outputs(struct publishing *publishing, const char *relocated, json_t *note,
			   struct error *err)
{
	bool failed = remove_old(publishing, relocated, err) < 0 ||
		      tree_walk(relocated, publish_file, publishing, err) < 0;
	if (failed) {
		json_object_update_missing(publishing->files, (json_t *)publishing->before);
		json_object_del(note, "from");
	}
	struct error ignored = ERROR_INIT;
	json_object_set(note, "files", publishing->files);
	int written = files_put_json(publishing->folder->path, NOTE, note, failed ? &ignored : err);
	return failed ? -1 : written;
}

int publish_outputs(struct dev *dev, struct error *err)
{
	const struct dev_folder *folder = &dev->folder;
	auto_free char *installed = path_join(folder->tree, OUTPUTS_DIR);
	auto_free char *published = path_join(folder->path, OUTPUTS_DIR);
	auto_json json_t *old = record_read(folder->path, NOTE);
	auto_clear(publishing) struct publishing publishing = {
		.folder = folder,
		.tree = TREE_INIT,
		.out = TREE_INIT,
		.before = json_object_get(old, "files"),
		.files = json_object()};
	auto_clear(digest) struct digest digest = DIGEST_INIT;
	if (tree_open(&publishing.tree, folder->tree, err) < 0 ||
	    tree_create(&publishing.out, published, err) < 0 ||
	    path_make_dirs(installed, err) < 0 ||
	    tree_walk(installed, add_to_digest, &digest, err) < 0)
		return -1;
	/* After an edit, a file may have been installed anew with the size and the time it had. */
	const struct sha256 from = digest_finish(&digest);
	if (!dev->state.is_edited && same(from.hex, json_get_text(old, "from")) &&
	    are_whole(publishing.before, &publishing.out))
		return 0;

	auto_json json_t *note = json_pack("{s:s, s:{}}", "from", from.hex, "box_rpaths");
	int outcome = relocate_links(dev, installed, json_object_get(note, "box_rpaths"), err);
	interrupt_postpone(true);
	if (outcome == 0)
		outcome = replace_outputs(&publishing, installed, note, err);
	struct error ignored = ERROR_INIT;
	int recovered = publish_recover(folder, outcome < 0 ? &ignored : err);
	interrupt_postpone(false);
	return outcome < 0 ? -1 : recovered;
}

void publish_list(const struct dev_folder *folder, struct strvec *paths)
{
	auto_json json_t *note = record_read(folder->path, NOTE);
	const char *name;
	json_t *stamp;
	auto_free char *of_folder = stamp_of(&(struct stat){.st_mode = S_IFDIR});
	json_each (json_object_get(note, "files"), name, stamp)
		if (!same(json_string_value(stamp), of_folder))
			strvec_push_owned(paths, json_name_to_bytes(name));
	strvec_sort(paths);
}

json_t *publish_box_rpaths(const struct dev_folder *folder)
{
	auto_json json_t *note = record_read(folder->path, NOTE);
	return json_incref(json_object_get(note, "box_rpaths"));
}
