#include "dev/configured.h"

#include "dev/files.h"
#include "record/folder.h"
#include "util/file.h"

/* In the tree: an object with the paths as its keys. */
#define NOTE "configured.json"

struct search {
	const struct dev *dev;
	const char *dir;
	json_t *note;
};

static int note_file(const struct tree_entry *file, void *context, struct error *err)
{
	(void)err;
	const struct search *search = context;
	if (same(file->name, ".git"))
		return TREE_SKIP;
	if (S_ISDIR(file->st.st_mode) || files_ctime(&file->st) < search->dev->state.step_began)
		return 0;
	auto_free char *path = path_join(search->dir, file->path);
	const char *in_source = path_below(path, "build/src");
	const struct index_entry *entry =
		in_source ? index_find(&search->dev->index, in_source) : NULL;
	if (!entry || entry->facts.is_product)
		json_put(search->note, path, json_true());
	return 0;
}

int configured_note(const struct dev *dev, struct error *err)
{
	static const char *const dirs[] = {"build", "tmp", OUTPUTS_DIR};
	auto_json json_t *note = record_read(dev->folder.tree, NOTE);
	if (!note)
		note = json_object();
	for (size_t i = 0; i < COUNT(dirs); i++) {
		auto_free char *dir = path_join(dev->folder.tree, dirs[i]);
		struct search search = {.dev = dev, .dir = dirs[i], .note = note};
		if (path_is_dir(dir) && files_walk(dir, note_file, &search, err) < 0)
			return -1;
	}
	return files_put_json(dev->folder.tree, NOTE, note, err);
}

void configured_list(const struct dev *dev, struct strvec *paths)
{
	auto_json json_t *note = record_read(dev->folder.tree, NOTE);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(note, &names);
	strvec_each (name, &names)
		strvec_push_owned(paths, json_name_to_bytes(name));
}

static bool is_rewritten(const struct dev *dev, const struct tree_entry *file)
{
	/* Publishing makes hard links to the outputs, which changes their ctime. */
	bool is_output = path_below(file->path, OUTPUTS_DIR);
	int64_t written = is_output ? files_mtime(&file->st) : files_ctime(&file->st);
	return written > dev->state.step_ended && !files_is_bookkeeping(file->path);
}

void configured_follow_shell(struct dev *dev)
{
	struct error absent = ERROR_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	if (!dev->state.is_configured || tree_open(&tree, dev->folder.tree, &absent) < 0)
		return;
	configured_list(dev, &paths);
	strvec_each (path, &paths) {
		struct tree_entry file;
		if (tree_find(&tree, path, &file, &absent) < 0 || !is_rewritten(dev, &file))
			continue;
		dev->state.is_configured = false;
		replace_text(&dev->state.reconfigure_for,
			     xstrdup("a shell has changed what it made"));
		return;
	}
}
