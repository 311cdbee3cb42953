#include "cell/failed_tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "cell/edits.h"
#include "cell/outdir.h"
#include "cell/sharing.h"
#include "record/folder.h"
#include "store/ownership.h"
#include "store/pool.h"
#include "util/console.h"
#include "util/file.h"
#include "util/tree.h"

/* A cell's trees are NAME, NAME~2 and so on. Returns a tree's number, or 0 for any other name. */
static long number_of(const char *name, const char *first)
{
	const char *rest = text_after(name, path_name(first));
	if (!rest)
		return 0;
	if (!*rest)
		return 1;
	return *rest == '~' ? strtol(rest + 1, NULL, 10) : 0;
}

static char *numbered(const char *first, long number)
{
	return number == 1 ? xstrdup(first) : xasprintf("%s~%ld", first, number);
}

/* Pushes the paths of the cell's trees, and returns the highest number among them. */
static long list_trees(const char *first, const struct settings *settings, struct strvec *paths)
{
	struct error ignored = ERROR_INIT;
	auto_clear(ownership) struct ownership ownership = OWNERSHIP_INIT(settings);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_free char *dir = path_dir(first);
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	long highest = 0;
	strvec_each (name, &names) {
		long number = number_of(name, first);
		if (number <= 0 || ownership_of(&ownership, WORK_FAILED, name) != OWNER_CUDABOX)
			continue;
		strvec_push_owned(paths, path_join(dir, name));
		if (number > highest)
			highest = number;
	}
	return highest;
}

char *failed_tree_find(const struct cell *cell, const struct settings *settings)
{
	auto_free char *first = attempt_lasting_dir(cell, settings, WORK_FAILED);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	long highest = list_trees(first, settings, &paths);
	if (!highest)
		return NULL;
	struct error ignored = ERROR_INIT;
	char *tree = numbered(first, highest);
	edits_mark_unmarked(tree, &ignored);
	return tree;
}

bool failed_tree_resume(const struct attempt *attempt)
{
	struct error ignored = ERROR_INIT;
	auto_free char *tree = failed_tree_find(attempt->box->cell, attempt->box->settings);
	if (!tree || !attempt->box->isolation->has_fixed_paths ||
	    edits_must_stay(tree, attempt->store))
		return false;
	auto_free char *from = path_join(tree, "build");
	auto_free char *to = path_join(attempt->work, "build");
	return sharing_undo(from, &ignored) == 0 && rename(from, to) == 0;
}

/* Spares the trees in which a shell has worked. Returns whether it removed any. */
static bool remove_trees(const struct attempt *attempt, const char *first)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	auto_free char *bin = xasprintf("%s.old", attempt->work);
	list_trees(first, attempt->box->settings, &paths);
	bool removed = false;
	strvec_each (path, &paths) {
		if (edits_must_stay(path, attempt->store))
			console_line("  kept       %s, in which a shell has worked; remove it when "
				     "you are done",
				     path);
		else if (rename(path, bin) == 0 && tree_remove(bin, &ignored) == 0)
			removed = true;
	}
	return removed;
}

char *failed_tree_next(const struct cell *cell, const struct store *store)
{
	auto_free char *first = attempt_lasting_dir(cell, store->settings, WORK_FAILED);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	list_trees(first, store->settings, &paths);
	long highest = 0;
	strvec_each (path, &paths)
		if (number_of(path_name(path), first) > highest && edits_must_stay(path, store))
			highest = number_of(path_name(path), first);
	return numbered(first, highest + 1);
}

void failed_tree_forget(const struct attempt *attempt)
{
	auto_free char *first =
		attempt_lasting_dir(attempt->box->cell, attempt->box->settings, WORK_FAILED);
	if (remove_trees(attempt, first))
		pool_remove_unused(attempt->box->settings);
}

void failed_tree_keep(const struct attempt *attempt)
{
	const struct settings *settings = attempt->box->settings;
	struct error ignored = ERROR_INIT;
	auto_free char *first = attempt_lasting_dir(attempt->box->cell, settings, WORK_FAILED);
	auto_free char *dir = path_dir(first);
	auto_clear(tree) struct tree work = TREE_INIT;
	/* Only the owner may read the tree, since the source in it may be private. */
	if (path_make_dirs(dir, &ignored) < 0 || chmod(attempt->work, 0700) < 0 ||
	    tree_open(&work, attempt->work, &ignored) < 0 ||
	    tree_put_text(&work, OUTDIR_MARK, OUTDIR_MARK_TEXT, &ignored) < 0)
		return;
	sharing_link_to_pool(attempt->work, settings);
	/* If it was the test that failed, the outputs have gone to the cell's folder. */
	auto_free char *outputs = path_join(attempt->folder, OUTPUTS_DIR);
	if (path_exists(outputs))
		tree_put_all(&work, "out", outputs, &ignored);

	bool removed = remove_trees(attempt, first);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	long number = list_trees(first, settings, &paths) + 1;
	/* Messages have named the tree already. A shell may have left an older one since. */
	long named = attempt->failed_tree ? number_of(path_name(attempt->failed_tree), first) : 0;
	if (named > number)
		number = named;
	auto_free char *target = numbered(first, number);
	while (path_exists(target))
		replace_text(&target, numbered(first, ++number));
	rename(attempt->work, target);
	if (removed)
		pool_remove_unused(settings);
}
