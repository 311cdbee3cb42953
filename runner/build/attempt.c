#include "build/attempt.h"

#include <stdio.h>

#include "record/manifest.h"
#include "store/claim.h"
#include "util/file.h"
#include "util/tree.h"

void attempt_clear(struct attempt *attempt)
{
	struct error ignored = ERROR_INIT;
	if (attempt->work)
		tree_remove(attempt->work, &ignored);
	cleanup_free(&attempt->work);
	cleanup_free(&attempt->folder);
	cleanup_free(&attempt->cache);
}

static struct sha256 project_id(const struct cell *cell)
{
	auto_free char *where =
		cell->source ? path_absolute(cell->source) : xstrdup(cell->origins.items[0].shown);
	return digest_of(where, strlen(where));
}

char *attempt_cache_dir(const struct cell *cell, const struct store *store)
{
	if (!cell->cache)
		return NULL;
	/* A build can write its cache, so no two projects may share one. */
	auto_free char *name = xasprintf("ccache-%.32s", project_id(cell).hex);
	claim_one(store, STORE_CACHES, name);
	return store_path(store, STORE_CACHES, name);
}

char *attempt_lasting_dir(const struct cell *cell, const struct settings *settings,
			  const char *purpose)
{
	return xasprintf("%s/%s/%.16s%.4s-%s", settings->work, purpose, project_id(cell).hex,
			 digest_of(cell->project, strlen(cell->project)).hex, cell->name);
}

void attempt_keep_tree(const struct attempt *attempt, bool failed)
{
	struct error ignored = ERROR_INIT;
	auto_free char *kept =
		attempt_lasting_dir(attempt->box->cell, attempt->box->settings, "failed");
	auto_free char *parent = path_dir(kept);
	tree_remove(kept, &ignored);
	/* It holds the source, which may be private. */
	if (!failed || path_make_dirs(parent, &ignored) < 0 || chmod(attempt->work, 0700) < 0)
		return;
	/* If it was the test that failed, the outputs have gone to the cell's folder. */
	auto_free char *outputs = path_join(attempt->folder, OUTPUTS_DIR);
	auto_clear(tree) struct tree work = TREE_INIT;
	if (path_exists(outputs) && tree_open(&work, attempt->work, &ignored) == 0)
		tree_put_all(&work, "out", outputs, &ignored);
	rename(attempt->work, kept);
}
