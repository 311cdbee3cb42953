#include "inspect/named_folders.h"

#include <ctype.h>
#include <fcntl.h>

#include "util/file.h"
#include "util/text.h"

#define NAME_CHARACTERS LETTERS DIGITS "._+-"

enum { STRING_MAX = 256 };

void named_folders_clear(struct named_folders *folders)
{
	array_each (folder, folders) {
		cleanup_free(&folder->path);
		cleanup_free(&folder->way);
		strvec_clear(&folder->parts);
	}
	cleanup_free(&folders->items);
	folders->count = 0;
}

bool named_folders_is_for_builds(const char *name)
{
	return same(name, "stubs") || same(name, "include") || same(name, "cmake") ||
	       same(name, "pkgconfig");
}

/* What stands before and after a way in one string, or in one entry of an RPATH. */
struct context {
	char *before, *after;
};

static void context_clear(struct context *context)
{
	cleanup_free(&context->before);
	cleanup_free(&context->after);
}

static struct context context_of(struct bytes library, const char *start, const char *end)
{
	const char *from = start;
	while (from > library.data && start - from < STRING_MAX && from[-1] != ':' &&
	       isprint((unsigned char)from[-1]))
		from--;
	size_t left = library.data + library.length - end;
	return (struct context){xstrndup(from, start - from),
				xstrndup(end, strnlen(end, left < STRING_MAX ? left : STRING_MAX))};
}

static bool names_folder(const struct context *context, const char *way)
{
	if (strspn(context->after, NAME_CHARACTERS))
		return false;
	if (text_ends_with(context->before, "/") || text_after(way, "../"))
		return true;
	return !*context->before && (!*context->after || *context->after == '/');
}

/* A name with nothing before it is as likely a mere word. */
static bool is_relative(const struct context *context, const char *way)
{
	static const char *const starts[] = {"/../", "../", "%s/", "$ORIGIN/", "${ORIGIN}/"};
	const char *before = context->before;
	if (!*before)
		return text_after(way, "../");
	for (size_t i = 0; i < COUNT(starts); i++)
		if (text_after(before, starts[i]))
			return !strchr(before, ' ');
	return same(before, "/");
}

/* The entry of the folder that the string goes on with, or NULL. */
static char *part_named(const struct context *context, const char *dir)
{
	const char *rest = text_after(context->after, "/");
	auto_free char *name = rest ? xstrndup(rest, strspn(rest, NAME_CHARACTERS)) : NULL;
	if (!name || !*name || *name == '.')
		return NULL;
	auto_free char *path = path_join(dir, name);
	return path_exists(path) ? take_ptr(&name) : NULL;
}

static void add_if_named(struct named_folders *folders, struct bytes library, const char *path,
			 const char *way)
{
	struct named_folder *folder = NULL;
	bool is_named_whole = false;
	const char *end = library.data + library.length;
	for (const char *at = library.data; (at = memmem(at, end - at, way, strlen(way))); at++) {
		const char *next = at + strlen(way);
		if ((at > library.data && isalnum((unsigned char)at[-1]) && *way != '.') ||
		    (next < end && isalnum((unsigned char)*next)))
			continue;
		auto_clear(context) struct context context = context_of(library, at, next);
		if (!names_folder(&context, way))
			continue;
		if (!folder) {
			folder = array_push(folders);
			*folder = (struct named_folder){.path = xstrdup(path), .way = xstrdup(way)};
		}
		if (is_relative(&context, way))
			folder->is_relative = true;
		auto_free char *part = part_named(&context, path);
		if (part)
			strvec_push_new(&folder->parts, part);
		else
			is_named_whole = true;
	}
	if (is_named_whole)
		strvec_clear(&folder->parts);
}

static void add_those_in(struct named_folders *folders, struct bytes library, const char *dir,
			 const char *ups)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(dir, name);
		auto_free char *way = xasprintf("%s%s", ups, name);
		bool is_usual = same(name, "lib") || same(name, "bin");
		if (!is_usual && !named_folders_is_for_builds(name) && path_is_dir(path))
			add_if_named(folders, library, path, way);
	}
}

void named_folders_list(struct named_folders *folders, const char *library, const char *top)
{
	struct error ignored = ERROR_INIT;
	auto_clear(mapping) struct bytes bytes = {0};
	if (file_map_at(AT_FDCWD, library, &bytes, &ignored) < 0 || !bytes.length)
		return;
	auto_free char *dir = path_dir(library);
	auto_free char *last = top ? xstrdup(top) : path_dir(dir);
	auto_clear(strbuf) struct strbuf ups = STRBUF_INIT;
	while (path_below(dir, last)) {
		add_those_in(folders, bytes, dir, ups.data);
		if (same(dir, last))
			return;
		replace_text(&dir, path_dir(dir));
		strbuf_adds(&ups, "../");
	}
}
