#include "build/edits.h"

#include <fcntl.h>
#include <unistd.h>

#include "build/backdate.h"
#include "build/stamp.h"
#include "store/claim.h"
#include "store/ownership.h"
#include "util/file.h"
#include "util/text.h"

/* It holds the stamp of the folder as the first shell found it. */
#define MARK ".cudabox-edited"

static int stamp_sources(const char *work, struct sha256 *sum, struct error *err)
{
	auto_free char *build = path_join(work, "build");
	auto_clear(tree) struct tree tree = TREE_INIT;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	auto_clear(leftovers) struct leftovers leftovers = {0};
	if (tree_create(&tree, build, err) < 0 || tree_list(build, &paths, err) < 0)
		return -1;
	leftovers_remove(&leftovers, &paths, NULL);
	struct stamp stamp = {0};
	strvec_each (path, &paths) {
		struct tree_entry entry;
		/* `git status` alone rewrites the index. */
		if (text_ends_with(path, ".git/index") || leftovers_in_tree(&leftovers, path) ||
		    tree_find(&tree, path, &entry, err) < 0)
			continue;
		if (!S_ISDIR(entry.st.st_mode) && !backdate_is_compiled(&entry))
			stamp_add(&stamp, path, &entry.st);
	}
	*sum = digest_finish(&stamp.digest);
	return 0;
}

int edits_watch(const char *work, struct error *err)
{
	struct sha256 stamp;
	auto_free char *mark = path_join(work, MARK);
	if (path_exists(mark))
		return 0;
	/* With a folder in it that cannot be read, it will count as edited. */
	if (stamp_sources(work, &stamp, err) < 0)
		stamp = (struct sha256){"unknown"};
	return file_replace(mark, stamp.hex, strlen(stamp.hex), err);
}

bool edits_keep(const char *work, const struct store *store)
{
	auto_json json_t *held = claim_list_held(store);
	if (json_object_get(held, path_below(work, store->settings->work)))
		return true;
	struct error ignored = ERROR_INIT;
	struct sha256 stamp;
	auto_free char *mark = path_join(work, MARK);
	return ownership_is_edited(work) && (stamp_sources(work, &stamp, &ignored) < 0 ||
					     !file_starts_with_at(AT_FDCWD, mark, stamp.hex));
}

void edits_unmark(const char *work)
{
	auto_free char *mark = path_join(work, MARK);
	unlink(mark);
}
