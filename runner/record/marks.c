#include "record/marks.h"

#include <fcntl.h>

#include "record/folder.h"
#include "util/file.h"
#include "util/text.h"

bool outdir_is_ours(const char *path)
{
	auto_free char *mark = path_join(path, OUTDIR_MARK);
	return file_starts_with_at(AT_FDCWD, mark, OUTDIR_MARK_TEXT);
}

bool wheelhouse_may_hold(const char *name)
{
	return text_ends_with(name, ".whl") || text_ends_with(name, ".tar.gz");
}

/* What the folder's ledger says of that file, or NULL. */
static json_t *read_ledger_entry(const char *dir, const char *name)
{
	if (!wheelhouse_may_hold(name))
		return NULL;
	auto_json json_t *ledger = record_read(dir, WHEELHOUSE_LEDGER);
	return json_incref(json_object_get(ledger, name));
}

bool wheelhouse_holds(const char *dir, const char *name)
{
	auto_json json_t *wheel = read_ledger_entry(dir, name);
	return wheel != NULL;
}

bool wheelhouse_holds_unchanged(const char *dir, const char *name)
{
	struct error ignored = ERROR_INIT;
	struct sha256 there;
	auto_json json_t *wheel = read_ledger_entry(dir, name);
	auto_free char *path = path_join(dir, name);
	return wheel && file_hash_at(AT_FDCWD, path, &there, &ignored) == 0 &&
	       same(json_get_text(wheel, "sha256"), there.hex);
}
