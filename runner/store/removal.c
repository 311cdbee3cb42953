#include "store/removal.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "store/receipt.h"
#include "store/store.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/text.h"
#include "util/tree.h"

#define ASIDE ".cudabox-removed-" /* A digest follows. */

int removal_set_aside(const struct settings *settings, const char *area, const char *name,
		      struct error *err)
{
	auto_free char *path = store_own_path(settings, area, name);
	auto_free char *unique = xasprintf("%s %d %f", name, getpid(), clock_now());
	auto_free char *hidden = xasprintf(ASIDE "%s", digest_of(unique, strlen(unique)).hex);
	auto_free char *aside = store_own_path(settings, area, hidden);
	/* On a full disk, even the folder may have no room for another name. */
	if (rename(path, aside) < 0 && errno != ENOENT && tree_remove(path, err) < 0)
		return fail_wrap(err, "%s", path);
	receipt_drop(settings, area, name);
	return 0;
}

int removal_finish(const struct settings *settings, struct error *err)
{
	static const char *const areas[] = {STORE_ARCHIVES, STORE_TREES, STORE_LAYERS, STORE_CACHES,
					    STORE_PARTIAL,  WORK_FAILED, WORK_BUILT};
	int result = 0;
	for (size_t i = 0; i < COUNT(areas); i++) {
		struct error ignored = ERROR_INIT;
		auto_free char *dir = store_own_path(settings, areas[i], "");
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		path_list_at(AT_FDCWD, dir, &names, &ignored);
		strvec_each (name, &names) {
			const char *digest = text_after(name, ASIDE);
			auto_free char *path = path_join(dir, name);
			if (digest && digest_is_valid(digest) && tree_remove(path, err) < 0)
				result = fail_wrap(err, "%s", path);
		}
	}
	return result;
}
