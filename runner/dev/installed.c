#include "dev/installed.h"

#include <fcntl.h>
#include <unistd.h>

#include "dev/files.h"
#include "record/folder.h"
#include "util/file.h"

#define NOTE "installed.json"

static void load(struct installed *installed, const struct dev *dev)
{
	if (installed->owners)
		return;
	auto_json json_t *note = record_read(dev->folder.tree, NOTE);
	if (!note)
		note = json_object();
	installed->owners = json_incref(json_ensure(note, "owners", json_object));
	installed->by_cmake = json_incref(json_ensure(note, "by_cmake", json_object));
}

void installed_clear(struct installed *installed)
{
	json_decref(take_ptr(&installed->owners));
	json_decref(take_ptr(&installed->by_cmake));
	strvec_clear(&installed->removed);
}

static bool is_of(const json_t *files, const char *name, enum step step)
{
	return same(json_get_text(files, name), step_names[step]);
}

/* A folder goes only if it is empty. */
static bool remove_file(const struct tree_entry *file)
{
	return unlinkat(file->dir_fd, file->name, S_ISDIR(file->st.st_mode) ? AT_REMOVEDIR : 0) ==
	       0;
}

/*
 * CMake takes a file for installed if its time is within a second of the installed one's, as it is
 * after a quick edit. So a file that the last build had only just made must look older.
 */
static int age_if_recent(const struct dev *dev, const struct tree_entry *file, struct error *err)
{
	bool is_recent = files_mtime(&file->st) > dev->state.passed - COARSEST_TICK;
	if (!dev->state.is_edited || !is_recent || !S_ISREG(file->st.st_mode))
		return 0;
	return files_set_time(file, LONG_AGO, err);
}

static int open_out(struct tree *out, const struct dev *dev, struct error *err)
{
	auto_free char *dir = path_join(dev->folder.tree, OUTPUTS_DIR);
	return tree_create(out, dir, err);
}

int installed_prepare(struct installed *installed, struct dev *dev, enum step step,
		      struct error *err)
{
	/* A second configure skips much of what the first has done, and a test cannot write here.
	 */
	if (step == STEP_CONFIGURE || step == STEP_TEST)
		return 0;
	load(installed, dev);
	bool removes = step != STEP_BUILD || dev->state.is_reshaped;
	auto_clear(tree) struct tree out = TREE_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (open_out(&out, dev, err) < 0)
		return -1;
	json_get_keys(installed->owners, &names);
	for (size_t i = names.count; i-- > 0;) {
		const char *name = names.items[i];
		auto_free char *path = json_name_to_bytes(name);
		struct error absent = ERROR_INIT;
		struct tree_entry file;
		if (!is_of(installed->owners, name, step) ||
		    tree_find(&out, path, &file, &absent) < 0)
			continue;
		if (json_object_get(installed->by_cmake, name)) {
			if (age_if_recent(dev, &file, err) < 0)
				return -1;
		} else if (removes && remove_file(&file) && !S_ISDIR(file.st.st_mode)) {
			strvec_push(&installed->removed, path);
		}
	}
	return 0;
}

struct listing_out {
	const json_t *before;
	json_t *owners;
	enum step step;
	bool has_new_file;
};

static int note_owner(const struct tree_entry *file, void *context, struct error *err)
{
	(void)err;
	struct listing_out *listing = context;
	auto_free char *name = json_name(file->path);
	json_t *owner = json_object_get(listing->before, name);
	/* Else its files could not be removed, nor installed again. */
	if (S_ISDIR(file->st.st_mode) && (file->st.st_mode & S_IRWXU) != S_IRWXU)
		fchmodat(file->dir_fd, file->name, file->st.st_mode | S_IRWXU, 0);
	if (!owner)
		listing->has_new_file = true;
	json_object_set_new(listing->owners, name,
			    owner ? json_incref(owner) : json_string(step_names[listing->step]));
	return 0;
}

/* /out has another spelling in paths mode, so this tries what follows each "out/" in the line. */
static void add_named(json_t *named, const json_t *owners, const char *line, enum step step)
{
	for (const char *at = line; (at = strstr(at, "out/")); at++) {
		auto_free char *path = path_normalize(at + strlen("out/"));
		auto_free char *name = json_name(path + strspn(path, "/"));
		if (is_of(owners, name, step)) {
			json_set_text(named, name, step_names[step]);
			return;
		}
	}
}

static json_t *list_named(const json_t *owners, const struct strbuf *printed, enum step step)
{
	json_t *named = json_object();
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, printed->data, "\r\n");
	strvec_each (line, &lines)
		if (text_after(line, "-- Installing: ") || text_after(line, "-- Up-to-date: "))
			add_named(named, owners, line, step);
	return named;
}

static void follow_cmake(struct installed *installed, const struct dev *dev, struct tree *out,
			 enum step step, const struct strbuf *printed)
{
	auto_json json_t *named = list_named(installed->owners, printed, step);
	/* A project that the build step builds first names its files only when it is built. */
	bool names_all = step != STEP_BUILD || (dev->state.is_reshaped && json_object_size(named));
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(installed->by_cmake, &names);
	for (size_t i = names.count; names_all && i-- > 0;) {
		const char *name = names.items[i];
		if (!is_of(installed->by_cmake, name, step) || json_object_get(named, name))
			continue;
		auto_free char *path = json_name_to_bytes(name);
		struct error absent = ERROR_INIT;
		struct tree_entry file;
		json_object_del(installed->by_cmake, name);
		/* Some other command of the step may have made it now. */
		if (tree_find(out, path, &file, &absent) < 0 ||
		    files_ctime(&file.st) >= dev->state.step_began || !remove_file(&file))
			continue;
		if (!S_ISDIR(file.st.st_mode))
			strvec_push(&installed->removed, path);
		/* The folders that only held it go too. */
		auto_free char *dir = path_dir(path);
		while (!same(dir, ".") && !json_object_get(named, dir) &&
		       is_of(installed->owners, dir, step) &&
		       tree_find(out, dir, &file, &absent) == 0 && remove_file(&file))
			replace_text(&dir, path_dir(dir));
	}
	json_object_update(installed->by_cmake, named);
}

/* A rule that has left a stamp elsewhere does not make its file again. Only a new tree can tell. */
static int check_returned(const struct installed *installed, struct dev *dev, struct tree *out,
			  enum step step, struct error *err)
{
	if (step != STEP_BUILD && dev->state.is_reshaped)
		return 0;
	strvec_each (path, &installed->removed)
		if (!tree_has(out, path))
			return dev_give_up_tree(dev, err, "%s has not made /out/%s again",
						step_names[step], path);
	return 0;
}

int installed_finish(struct installed *installed, struct dev *dev, enum step step,
		     const struct strbuf *printed, struct error *err)
{
	if (step == STEP_TEST)
		return 0;
	load(installed, dev);
	auto_json json_t *before = json_pack("{s:O, s:o}", "owners", installed->owners, "by_cmake",
					     json_copy(installed->by_cmake));
	struct listing_out listing = {
		.before = installed->owners, .owners = json_object(), .step = step};
	json_decref(installed->owners);
	installed->owners = listing.owners;
	auto_free char *dir = path_join(dev->folder.tree, OUTPUTS_DIR);
	auto_clear(tree) struct tree out = TREE_INIT;
	if (open_out(&out, dev, err) < 0 || tree_walk(dir, note_owner, &listing, err) < 0)
		return -1;
	if (printed && step != STEP_CONFIGURE)
		follow_cmake(installed, dev, &out, step, printed);

	auto_json json_t *after = json_pack("{s:O, s:O}", "owners", installed->owners, "by_cmake",
					    installed->by_cmake);
	if (!json_equal(before, after) && files_put_json(dev->folder.tree, NOTE, after, err) < 0)
		return -1;
	/* With a new file in its place, it has only got another name. */
	if (!printed || listing.has_new_file)
		return 0;
	return check_returned(installed, dev, &out, step, err);
}
