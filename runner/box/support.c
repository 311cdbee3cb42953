#include "box/support.h"

#include <string.h>

#include "box/root.h"
#include "util/embedded.h"
#include "util/file.h"

static int write_sources(const char *work, struct error *err)
{
	auto_free char *dir = path_join(work, "build/src");
	auto_clear(tree) struct tree sources = TREE_INIT;
	if (tree_create(&sources, dir, err) < 0)
		return -1;
	for (const struct embedded *file = embedded_files; file->path; file++) {
		const char *name = text_after(file->path, "runner/box/inside/");
		if (name && tree_put_text(&sources, name, file->text, err) < 0)
			return -1;
	}
	return 0;
}

static int make_bare_root(const struct box *bare, const struct store *store, const char *dir,
			  struct error *err)
{
	struct assembly root = {bare, store, LAYER_ROOT, dir, TREE_INIT};
	int result = tree_create(&root.tree, dir, err) < 0 ? -1 : root_assemble(&root, err);
	tree_clear(&root.tree);
	return result;
}

static int keep_output(const char *bytes, size_t length, void *log, struct error *err)
{
	(void)err;
	strbuf_add(log, bytes, length);
	return 0;
}

int support_assemble(struct assembly *assembly, struct error *err)
{
	struct box bare = *assembly->box;
	for (enum layer layer = LAYER_CUDA; layer < LAYERS_ALL; layer++)
		*bare.ids[layer].hex = '\0';
	auto_free char *work = scratch_make_dir(&assembly->store->scratch, "support", err);
	if (!work)
		return -1;
	auto_free char *root = path_join(work, "bare-root");
	const struct box_folders folders = {.work = work, .out = assembly->dir, .root = root};
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (write_sources(work, err) < 0 || make_bare_root(&bare, assembly->store, root, err) < 0 ||
	    box_plan(&bare, assembly->store, &folders, &plan, err) < 0)
		return -1;

	strvec_pushl(&plan.argv, "/bin/bash", "build.sh", NULL);
	strvec_pushl(&plan.env, "PATH=/usr/bin", "HOME=/home/builder", NULL);
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	struct sandbox_result result;
	if (sandbox_capture(&plan, keep_output, &log, &result, err) < 0)
		return -1;
	if (result.status) {
		fail(err, "the pinned compiler does not work (status %d):\n%s", result.status,
		     log.data);
		err->errnum = strstr(log.data, strerror(ENOSPC)) ? ENOSPC : 0;
		return -1;
	}
	return tree_remove(work, err);
}
