#include "dev/changes.h"

#include <fnmatch.h>

#include "dev/files.h"
#include "util/file.h"

struct change *changes_add(struct changes *changes, const char *path, enum change_kind kind)
{
	struct change *change = array_push(changes);
	*change = (struct change){.path = xstrdup(path), .kind = kind};
	return change;
}

void changes_clear(struct changes *changes)
{
	array_each (change, changes)
		cleanup_free(&change->path);
	cleanup_free(&changes->items);
	changes->count = 0;
}

bool change_is_editors(const struct change *change)
{
	static const char *const names[] = {".*.sw?", "*~", ".#*", "#*#", ".*.kate-swp"};
	for (size_t i = 0; i < COUNT(names); i++)
		if (fnmatch(names[i], path_name(change->path), 0) == 0)
			return true;
	return false;
}

bool change_is_of_code(const struct change *change)
{
	return change->kind == CHANGE_TEXT &&
	       (files_is_compiled_source(change->path) || files_is_header(change->path));
}
