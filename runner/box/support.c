#include "box/support.h"

#include <string.h>

#include "box/plan.h"
#include "box/root.h"
#include "util/embedded.h"
#include "util/file.h"

static int write_sources(const char *work, struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, work, err) < 0)
		return -1;
	return merge_embedded(&tree, layer_row(LAYER_SUPPORT)->embedded, "build/src", err);
}

/* A root without the shim, which is yet to be compiled. */
static int make_root(const struct box *plain, const struct store *store, const char *dir,
		     struct error *err)
{
	struct assembly root = {
		.box = plain, .store = store, .layer = LAYER_ROOT, .dir = dir, .tree = TREE_INIT};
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
	/* A box of only the layers that this one stands on. */
	struct box plain = *assembly->box;
	array_each (row, &all_layers)
		if (!layer_stands_on(LAYER_SUPPORT, row->layer))
			box_leave_out(&plain, row->layer);
	auto_free char *work = scratch_make_dir(&assembly->store->scratch, "support", err);
	if (!work)
		return -1;
	auto_free char *root = path_join(work, "plain-root");
	const struct box_visit visit = {
		.work = work, .out = assembly->dir, .root = root, .jobs = 1};
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (write_sources(work, err) < 0 || make_root(&plain, assembly->store, root, err) < 0 ||
	    box_plan(&plain, &visit, &plan, err) < 0)
		return -1;

	box_plan_script(&plain, &visit, embedded_text("runner/box/inside/build.sh"), "build.sh",
			&plan);
	/* Other cells share the layer, so no variable of this cell may shape it. */
	strvec_clear(&plan.env);
	box_plan_variable(&plain, &visit, "PATH", "/usr/bin", &plan);
	box_plan_variable(&plain, &visit, "TMPDIR", "/tmp", &plan);
	const struct cell *cell = plain.cell;
	if (cell_is_cross(cell)) {
		box_plan_variable(&plain, &visit, "CUDABOX_BUILDER", cell->builder->triple, &plan);
		box_plan_variable(&plain, &visit, "CUDABOX_TARGET", cell->platform->name, &plan);
	}
	auto_free char *versions = box_baseline_versions(&plain);
	if (!box_has(&plain, LAYER_BASELINE))
		box_plan_variable(&plain, &visit, "CUDABOX_BASELINE", versions, &plan);
	auto_free char *targets = box_sysroot(&plain);
	box_plan_variable(&plain, &visit, "CUDABOX_TARGET_SYSROOT", targets, &plan);
	auto_free char *sysroot = path_join(BOX_LAYERS "/base", cell->builder->sysroot);
	box_plan_variable(&plain, &visit, "CUDABOX_SYSROOT", sysroot, &plan);
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	struct sandbox_result result;
	if (sandbox_capture(&plan, keep_output, &log, &result, err) < 0)
		return -1;
	if (result.status) {
		fail(err, "the pinned compiler does not work (status %d):\n%s", result.status,
		     log.data);
		if (strstr(log.data, strerror(ENOSPC)))
			err->kind = ERROR_DISK_FULL;
		return -1;
	}
	return tree_remove(work, err);
}
