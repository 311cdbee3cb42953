#include "outputs/relocate.h"

#include "outputs/box_paths.h"
#include "outputs/rpaths.h"
#include "outputs/texts.h"

/* What is in /out before any file has changed. */
struct inventory {
	struct strvec links; /* The symbolic ones. */
	json_t *inodes;	     /* Path -> inode, of the files that have hard links. */
	struct strvec hard_linked;
};

static void inventory_clear(struct inventory *inventory)
{
	strvec_clear(&inventory->links);
	strvec_clear(&inventory->hard_linked);
	json_decref(inventory->inodes);
}

static int take_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct inventory *inventory = context;
	if (S_ISLNK(entry->st.st_mode))
		strvec_push(&inventory->links, entry->path);
	if (S_ISREG(entry->st.st_mode) && entry->st.st_nlink > 1) {
		strvec_push(&inventory->hard_linked, entry->path);
		json_put(inventory->inodes, entry->path,
			 json_integer((json_int_t)entry->st.st_ino));
	}
	return 0;
}

/* What follows the folder is kept as it is spelt, since ".." after a link is not its parent. */
static char *relative_target(const char *link, const char *rest)
{
	auto_free char *whole = path_join("/out", link);
	auto_free char *dir = path_dir(whole);
	auto_free char *target = path_join("/out", rest);
	auto_free char *way = path_relative(target, dir);
	if (text_ends_with(way, "/"))
		way[strlen(way) - 1] = '\0';
	return xstrdup(*way ? way : ".");
}

static int make_links_relative(const struct places *places, const char *out,
			       const struct strvec *links, struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, out, err) < 0)
		return -1;
	auto_free char *seen = places_seen_as(places, "/out");
	strvec_each (link, links) {
		struct tree_entry entry;
		if (tree_find(&tree, link, &entry, err) < 0)
			return -1;
		auto_free char *target = path_read_link_at(entry.dir_fd, entry.name);
		if (!target)
			return fail_errno(err, "cannot read /out/%s", link);
		const char *rest = path_below(target, seen);
		if (!rest && !places->box->isolation->has_fixed_paths)
			rest = path_below(target, out);
		if (!rest)
			continue;
		auto_free char *relative = relative_target(link, rest + strspn(rest, "/"));
		if (tree_put_symlink(&tree, link, relative, err) < 0)
			return -1;
	}
	return 0;
}

/* A changed file is a new file. Names that shared one, and have changed alike, share one again. */
static int rejoin_hard_links(struct dynamic_files *outputs, const struct inventory *before,
			     struct error *err)
{
	auto_clear(tree) struct tree firsts = TREE_INIT;
	auto_json json_t *first_of = json_object();
	if (tree_open(&firsts, outputs->dir, err) < 0)
		return -1;
	for (size_t i = 0; i < before->hard_linked.count; i++) {
		const char *path = before->hard_linked.items[i];
		auto_free char *name = json_name(path);
		json_int_t inode = json_integer_value(json_object_get(before->inodes, name));
		struct tree_entry entry;
		struct sha256 sha256;
		if (tree_find(&outputs->tree, path, &entry, err) < 0)
			return -1;
		if ((json_int_t)entry.st.st_ino == inode && entry.st.st_nlink > 1)
			continue;
		if (file_hash_at(entry.dir_fd, entry.name, &sha256, err) < 0)
			return -1;
		auto_free char *key = xasprintf("%lld %s", (long long)inode, sha256.hex);
		const json_t *first = json_object_get(first_of, key);
		if (!first) {
			json_object_set_new(first_of, key, json_integer((json_int_t)i));
			continue;
		}
		const char *twin = before->hard_linked.items[json_integer_value(first)];
		if (tree_find(&firsts, twin, &entry, err) < 0 ||
		    tree_put_shared(&outputs->tree, path, &entry, err) < 0)
			return -1;
	}
	return 0;
}

static void note_kept(struct step_runner *runner, const struct strvec *paths, const char *reason)
{
	auto_free char *names = box_paths_name_files(paths);
	if (paths->count)
		step_runner_note(runner, "paths of the box stay in %s, since %s", names, reason);
}

static int relocate(struct step_runner *runner, const char *out, json_t *box_rpaths,
		    struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	auto_clear(places) struct places places = {0};
	auto_clear(inventory) struct inventory before = {.inodes = json_object()};
	auto_clear(dynamic_files) struct dynamic_files outputs = {.tree = TREE_INIT};
	/* Links come first, since libraries are found through them. */
	if (places_read_built(&places, attempt->box, attempt->work, out, err) < 0 ||
	    tree_walk(out, take_entry, &before, err) < 0 ||
	    make_links_relative(&places, out, &before.links, err) < 0)
		return -1;
	if (dynamic_files_read(&outputs, runner, out, err) < 0 ||
	    rpaths_fix(&outputs, &places, box_rpaths, err) < 0 ||
	    texts_rewrite(&outputs, &places, err) < 0)
		return -1;
	note_kept(runner, &outputs.kept_for_sum, "a change would make a checksum in /out false");
	note_kept(runner, &outputs.kept_for_data, "a change could harm the data at the end");
	return rejoin_hard_links(&outputs, &before, err);
}

int relocate_outputs(struct step_runner *runner, const char *out, json_t *box_rpaths,
		     struct error *err)
{
	int format = runner->attempt->box->cell->recorded_format;
	if (format == 1)
		return 0;
	if (format != 2)
		return relocate(runner, out, box_rpaths, err);
	auto_clear(dynamic_files) struct dynamic_files outputs = {.tree = TREE_INIT};
	if (dynamic_files_read(&outputs, runner, out, err) < 0)
		return -1;
	return rpaths_fix(&outputs, NULL, box_rpaths, err);
}
