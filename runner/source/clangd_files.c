#include "source/clangd_files.h"

#include <fcntl.h>

#include "source/git.h"
#include "store/git.h"
#include "util/file.h"
#include "util/text.h"

enum { EXCLUDE_MAX = 16 << 20 };

bool clangd_files_is_link(const char *path)
{
	if (!same(path_name(path), CLANGD_LINK))
		return false;
	auto_free char *target = path_read_link_at(AT_FDCWD, path);
	return target && same(path_name(target), CLANGD_DATABASE);
}

bool clangd_files_is_index(const char *path)
{
	if (!text_ends_with(path, "/.cache"))
		return text_ends_with(path, "/.cache/clangd");
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, path, &names, &ignored);
	return names.count == 1 && same(names.items[0], "clangd");
}

/* The one line that git prints; NULL if it fails, or a name in the line has a line break. */
static char *rev_parse(const char *dir, const char *option, const char *value)
{
	struct error ignored = ERROR_INIT;
	auto_clear(process) struct process git = PROCESS_INIT;
	if (git_ask(&git, &ignored, dir, "rev-parse", option, value, NULL) < 0)
		return NULL;
	size_t length = strcspn(git.out.data, "\n");
	return length + 1 < git.out.len ? NULL : xstrndup(git.out.data, length);
}

static bool is_ignored(const char *dir, const char *name)
{
	struct error ignored = ERROR_INIT;
	auto_clear(process) struct process git = PROCESS_INIT;
	return git_ask(&git, &ignored, dir, "check-ignore", "-q", "--no-index", name, NULL) == 0;
}

static void exclude(const char *dir, const char *name)
{
	if (is_ignored(dir, name))
		return;
	auto_free char *prefix = rev_parse(dir, "--show-prefix", NULL);
	auto_free char *relative = rev_parse(dir, "--git-path", "info/exclude");
	if (!prefix || !relative)
		return;
	auto_clear(strbuf) struct strbuf line = STRBUF_INIT;
	strbuf_addc(&line, '/');
	for (const char *at = prefix; *at; at++)
		strbuf_addf(&line, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
	strbuf_addf(&line, "%s\n", name);

	struct error ignored = ERROR_INIT;
	auto_free char *path = path_join(dir, relative);
	auto_free char *info = path_dir(path);
	auto_clear(strbuf) struct strbuf old = STRBUF_INIT;
	file_read(path, EXCLUDE_MAX, &old, &ignored);
	/* A .gitignore may overrule the line, which then is there already. */
	if (strstr(old.data, line.data) || path_make_own_dir(info, &ignored) < 0)
		return;
	bool lacks_line_end = old.len && old.data[old.len - 1] != '\n';
	auto_free char *added = xasprintf("%s%s", lacks_line_end ? "\n" : "", line.data);
	auto_close int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, file_own_mode());
	if (fd >= 0)
		file_write_fd(fd, added, strlen(added), &ignored);
}

void clangd_files_hide_from_git(const char *dir)
{
	if (!git_is_checkout(dir))
		return;
	exclude(dir, CLANGD_LINK);
	exclude(dir, ".cache/clangd/");
}
