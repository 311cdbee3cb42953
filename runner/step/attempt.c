#include "step/attempt.h"

#include "store/claim.h"
#include "store/compile_cache.h"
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
	cleanup_free(&attempt->recorded);
	cleanup_free(&attempt->built_tree);
	cleanup_free(&attempt->published);
	cleanup_free(&attempt->failed_tree);
}

static struct sha256 project_id(const struct cell *cell)
{
	auto_free char *where =
		cell->source ? path_absolute(cell->source) : xstrdup(cell->origins.items[0].shown);
	return digest_of(where, strlen(where));
}

char *attempt_cache_dir(const struct cell *cell, const struct store *store)
{
	if (cell->no_cache)
		return NULL;
	/* A build can write its cache, so no two projects may share one. */
	auto_free char *name = xasprintf("compiles-%.32s", project_id(cell).hex);
	claim_one(store, STORE_CACHES, name);
	char *dir = store_path(store, STORE_CACHES, name);
	compile_cache_trim(dir, COMPILE_CACHE_BYTES);
	return dir;
}

char *attempt_lasting_dir(const struct cell *cell, const struct settings *settings,
			  const char *area)
{
	return xasprintf("%s/%s/%.16s%.4s-%s", settings->work, area, project_id(cell).hex,
			 digest_of(cell->project, strlen(cell->project)).hex, cell->name);
}
