#include "dev/shell.h"

#include "cell/mountpoints.h"
#include "cell/outdir.h"
#include "dev/fetched.h"
#include "dev/files.h"
#include "dev/folder.h"
#include "dev/index.h"
#include "dev/key.h"
#include "util/console.h"
#include "util/file.h"
#include "util/pathset.h"

/* For the build trees that the steps have made within the copy of the source. */
struct search {
	const struct dev_folder *folder;
	struct pathset passed; /* The folders that hold files of the source, or an origin. */
	struct pathset origins;
	const char *source;
	struct tree live;
	struct shell_tree *found;
};

static void search_clear(struct search *search)
{
	pathset_clear(&search->passed);
	pathset_clear(&search->origins);
	tree_clear(&search->live);
}

static void add_folders_above(struct pathset *dirs, const char *path)
{
	auto_free char *dir = path_dir(path);
	for (; !pathset_has(dirs, dir); replace_text(&dir, path_dir(dir)))
		pathset_add(dirs, dir);
}

static int look_for_object(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	bool *found = context;
	if (text_ends_with(entry->name, ".o") || files_is_build_tree(entry))
		*found = true;
	return *found ? TREE_SKIP : 0;
}

/* Any other folder is left to the live one, where the user would expect to find what they save. */
static bool is_for_building(const struct search *search, const struct tree_entry *entry)
{
	struct error unreadable = ERROR_INIT;
	auto_free char *dir = path_join(search->folder->copy, entry->path);
	bool found = files_is_build_tree(entry);
	if (!found)
		files_walk(dir, look_for_object, &found, &unreadable);
	return found;
}

static bool is_vacant(const struct search *search, const struct tree_entry *entry)
{
	auto_free char *dir = path_join(search->source, entry->path);
	return mountpoints_is_vacant(dir);
}

static int look_at(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct search *search = context;
	if (!S_ISDIR(entry->st.st_mode) || pathset_has(&search->passed, entry->path))
		return 0;
	/* These belong to a build among the sources, whose other files cannot be shown. */
	bool is_part = same(entry->name, "CMakeFiles") || same(entry->name, ".libs");
	if (is_part || pathset_has(&search->origins, entry->path) ||
	    !is_for_building(search, entry))
		return TREE_SKIP;
	struct error absent = ERROR_INIT;
	struct tree_entry live;
	bool is_live = tree_find(&search->live, entry->path, &live, &absent) == 0;
	if (is_live && files_is_build_tree(&live))
		strvec_push(&search->found->covering, entry->path);
	else if (is_live && !files_is_build_tree(entry) && !is_vacant(search, entry))
		return 0;
	else
		strvec_push(&search->found->folders, entry->path);
	return TREE_SKIP;
}

static int find_build_trees(struct shell_tree *found, const struct dev_folder *folder,
			    const struct cell *cell, struct error *err)
{
	auto_clear(search) struct search search = {
		.folder = folder, .source = cell->source, .live = TREE_INIT, .found = found};
	auto_clear(index) struct index index = {0};
	if (!cell->source || !index_read(&index, folder->tree))
		return 0;
	array_each (entry, &index)
		if (!S_ISDIR(entry->facts.live.mode) && !entry->facts.is_product)
			add_folders_above(&search.passed, entry->path);
	array_each (origin, &cell->origins) {
		auto_free char *dir = origin_workspace_dir(origin);
		if (!path_below(dir, "src"))
			continue;
		pathset_add(&search.origins, path_below(dir, "src"));
		add_folders_above(&search.passed, path_below(dir, "src"));
	}
	if (tree_open(&search.live, cell->source, err) < 0)
		return -1;
	return files_walk(folder->copy, look_at, &search, err);
}

/* Why the shell cannot have the tree that is there, or NULL. */
static char *find_objection(const struct dev_folder *folder, const struct box *box)
{
	if (!box->isolation->can_mount && box->cell->source)
		return xstrdup("--isolation paths cannot show your source folder in it");
	auto_json json_t *old = dev_key_read(folder);
	if (!old)
		return xstrdup("it has not been filled");
	if (shell_has_edited_copy(box))
		return xstrdup("an earlier shell's changes to fetched sources are kept apart");
	auto_json json_t *key = dev_key_make(folder, box);
	return dev_key_objection_to_shell(old, key);
}

/* A command is likely to build, and so takes its turn. A person can be told. */
static int mind_running_build(const struct dev_folder *folder, const struct shell_options *options,
			      struct error *err)
{
	if (options->program->count)
		return dev_folder_wait(folder, err);
	if (dev_folder_is_busy(folder))
		console_labelled("note", "'cudabox build' is running in this tree; do not build "
					 "here until it has ended");
	return 0;
}

static int enter_tree(const struct box *box, struct store *store, struct dev_folder *folder,
		      struct shell_options options, struct error *err)
{
	auto_clear(shell_tree) struct shell_tree tree = {.work = folder->tree};
	if (dev_folder_hold(folder, err) < 0 || find_build_trees(&tree, folder, box->cell, err) < 0)
		return -1;
	options.tree = &tree;
	int status = shell_enter(box, store, &options, err);
	if (status >= 0 && !options.program->count && fetched_are_edited(folder->tree))
		console_line("Changes to fetched sources are kept in %s/build, for 'build' and the "
			     "next shell. 'run' does not use them.",
			     folder->tree);
	return status;
}

int dev_shell_enter(const struct box *box, struct store *store, const char *out,
		    const struct shell_options *options, struct error *err)
{
	auto_free char *dev = out ? path_join(out, DEV_DIR) : NULL;
	if (!dev || options->failed || !outdir_is_ours(dev))
		return shell_enter(box, store, options, err);
	/* The copies of the source in there would be found by a project's globs. */
	struct shell_options hiding = *options;
	hiding.hidden = dev;

	auto_clear(dev_folder) struct dev_folder folder = DEV_FOLDER_INIT;
	dev_folder_init(&folder, out, box->cell->name);
	if (mind_running_build(&folder, options, err) < 0)
		return -1;
	if (!path_is_dir(folder.tree))
		return shell_enter(box, store, &hiding, err);
	auto_free char *objection = find_objection(&folder, box);
	if (objection) {
		console_line("  note       this shell is not in the tree of 'cudabox build': %s",
			     objection);
		return shell_enter(box, store, &hiding, err);
	}
	/* Those globs must find what they found for the build, which saw no outputs at all. */
	if (outdir_is_ours(out))
		hiding.hidden = out;
	return enter_tree(box, store, &folder, hiding, err);
}
