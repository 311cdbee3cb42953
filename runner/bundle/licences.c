#include "bundle/licences.h"

#include "bundle/packages.h"
#include "util/file.h"

#define LICENCES_DIR "share/licenses/bundled"

static int put_licences(struct staging *staging, const struct package *package, struct error *err)
{
	for (size_t i = 0; i < package->licences.count; i++) {
		auto_free char *path = xasprintf(LICENCES_DIR "/%s/%s", package->folder,
						 package->licence_names.items[i]);
		if (staging_put_file(staging, path, package->licences.items[i], err) < 0)
			return -1;
	}
	return 0;
}

/* `dir` is from /build. */
static int add_source(struct staging *staging, const char *name, const char *dir,
		      struct strbuf *notice, struct error *err)
{
	struct error gone = ERROR_INIT;
	const char *work = staging->runner->attempt->work;
	auto_free char *inside = path_join("build", dir);
	auto_free char *path = path_join(work, inside);
	auto_clear(tree) struct tree tree = TREE_INIT;
	struct tree_entry entry;
	/* The build may have put a link in the folder's place. */
	if (tree_open(&tree, work, &gone) < 0 || tree_find(&tree, inside, &entry, &gone) < 0 ||
	    !S_ISDIR(entry.st.st_mode))
		return 0;
	auto_clear(package) struct package package = {0};
	auto_free char *folder = name ? path_join("source-of", name) : xstrdup("source");
	package_of_source(&package, folder, path);
	if (package.licences.count)
		strbuf_addf(notice, "The licence of %s is in %s/\n",
			    name ? name : "the project's own source", folder);
	return put_licences(staging, &package, err);
}

static int add_sources(struct staging *staging, struct strbuf *notice, struct error *err)
{
	if (add_source(staging, NULL, path_name(BOX_SOURCE), notice, err) < 0)
		return -1;
	array_each (origin, &staging->box->cell->origins) {
		auto_free char *dir = origin_workspace_dir(origin);
		if (origin->name && add_source(staging, origin->name, dir, notice, err) < 0)
			return -1;
	}
	return 0;
}

static void note_lack(const struct staging *staging, const struct box_use *use)
{
	step_runner_note(staging->runner,
			 "the bundle has no licence for [use %s];\nif it has one, have its recipe "
			 "install that in /out/share/licenses",
			 use->name);
}

int licences_add(struct staging *staging, struct strbuf *notice, struct strvec *packages,
		 struct error *err)
{
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	auto_clear(strvec) struct strvec without = STRVEC_INIT;
	if (add_sources(staging, notice, err) < 0)
		return -1;
	array_each (copy, &staging->copies) {
		auto_clear(package) struct package package = {0};
		if (package_of(&package, staging, copy, err) < 0)
			return -1;
		strbuf_addf(notice, "%s is from %s; ", copy->path, package.description);
		if (package.licences.count)
			strbuf_addf(notice, "its licence is in %s/\n", package.folder);
		else
			strbuf_adds(notice, "it came with no licence text\n");
		if (strvec_has(&folders, package.folder))
			continue;
		strvec_push(&folders, package.folder);
		strvec_push_new(packages, package.name);
		if (put_licences(staging, &package, err) < 0)
			return -1;
		if (package.licences.count)
			continue;
		if (package.use && package.use->kind == USE_RECIPE)
			note_lack(staging, package.use);
		else
			strvec_push(&without, package.use ? package.description : package.name);
	}
	auto_free char *list = strvec_join(&without, ", ");
	if (without.count)
		step_runner_note(
			staging->runner,
			"the bundle has no licence for %s, which came with none;\nsee that "
			"you may pass that on, or add it to 'exclude'",
			list);
	return notice->len ? staging_put_text(staging, LICENCES_DIR "/NOTICE", notice->data, err)
			   : 0;
}
