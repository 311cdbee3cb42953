#include "store/unindexed.h"

#include <fcntl.h>
#include <strings.h>

#include "recipe/torch.h"
#include "util/file.h"
#include "util/libcurl.h"
#include "util/text.h"

static bool has_page(const char *top, const char *wheel)
{
	auto_free char *written = xstrndup(wheel, strcspn(wheel, "-"));
	auto_free char *project = requirement_name(written);
	auto_free char *page = xasprintf("%s/%s/index.html", top, project);
	return path_exists(page);
}

static void add_wheels(const char *top, const char *dir, struct strvec *paths)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		if (*name == '.')
			continue;
		auto_free char *path = path_join(dir, name);
		if (text_ends_with(name, ".whl") && !has_page(top, name))
			strvec_push(paths, path);
		else if (same(dir, top) && path_is_dir(path))
			add_wheels(top, path, paths);
	}
}

void unindexed_list(const char *index, struct strvec *paths)
{
	static const char scheme[] = "file://";
	if (!index || strncasecmp(index, scheme, strlen(scheme)) != 0)
		return;
	const char *host = index + strlen(scheme);
	char *top = curl_unescape(host + strcspn(host, "/"), 0);
	if (top)
		add_wheels(top, top, paths);
	curl_free(top);
}

const char *unindexed_find(const struct strvec *paths, const char *file)
{
	strvec_each (path, paths)
		if (same(path_name(path), file))
			return path;
	return NULL;
}
