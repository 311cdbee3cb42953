#include "channel/local.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "channel/channel.h"
#include "channel/unindexed.h"
#include "config/scalar.h"
#include "recipe/pip_item.h"
#include "util/file.h"
#include "util/text.h"
#include "util/url.h"

char *local_path(const char *address)
{
	static const char scheme[] = "file://";
	if (strncasecmp(address, scheme, strlen(scheme)) != 0)
		return url_is_remote(address) ? NULL : xstrdup(address);
	const char *host = address + strlen(scheme);
	return url_decoded_path(host + strcspn(host, "/"));
}

static bool holds_something(const char *path)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	/* A submodule that is not checked out is an empty folder. */
	bool is_empty = path_list_at(AT_FDCWD, path, &names, &ignored) == 0 && !names.count;
	return path_exists(path) && !is_empty;
}

char *local_origin(const struct origin *origin)
{
	auto_free char *path = local_path(origin->address);
	if (!path || holds_something(path))
		return take_ptr(&path);
	const char *const *endings = channel_of_origin(origin)->path_endings;
	for (size_t i = 0; endings && endings[i]; i++) {
		auto_free char *longer = xasprintf("%s%s", path, endings[i]);
		if (holds_something(longer))
			return take_ptr(&longer);
	}
	return NULL;
}

char *local_indexed_wheel(const struct cell *cell, const struct pin *pin)
{
	auto_free char *index = cell->pip_index ? local_path(cell->pip_index) : NULL;
	if (!index)
		return NULL;
	auto_free char *page = xasprintf("%s/%s/index.html", index, pin->name);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	unindexed_read_page(page, &paths);
	strvec_each (path, &paths)
		if (same(path_name(path), pin->path) && path_exists(path))
			return xstrdup(path);
	return NULL;
}

char *local_wheel(const struct cell *cell, const struct pin *pin)
{
	char *indexed = local_indexed_wheel(cell, pin);
	if (indexed)
		return indexed;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	unindexed_list(cell->pip_index, &paths);
	const char *path = unindexed_find(&paths, pin->path);
	return path && path_exists(path) ? xstrdup(path) : NULL;
}

char *local_named_path(const struct cell *cell, const char *written)
{
	/* A cell that was read from a manifest has no recipe's folder, and may have its source. */
	auto_free char *dir = cell->recorded_format && cell->source ? xstrdup(cell->source)
								    : path_dir(cell->recipe);
	return scalar_path(written, dir);
}

char *local_named_wheel(const struct cell *cell, const struct pin *pin)
{
	const struct strvec *lists[] = {&cell->pip, &cell->test_pip};
	for (size_t i = 0; i < COUNT(lists); i++) {
		strvec_each (text, lists[i]) {
			auto_clear(pip_item) struct pip_item item = pip_item_read(text);
			if (!item.wheel || !same(path_name(item.wheel), pin->path))
				continue;
			auto_free char *path = local_named_path(cell, item.wheel);
			if (path_exists(path))
				return take_ptr(&path);
		}
	}
	return NULL;
}

bool local_has_toolkit(const struct cell *cell)
{
	struct error ignored = ERROR_INIT;
	struct short_text minor;
	return cell->installed_dir &&
	       toolkit_installed_version(cell->installed_dir, &minor, &ignored) == 0;
}
