#include "channel/contents.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "util/console.h"
#include "util/file.h"
#include "util/text.h"

enum { HEADER_LIMIT = 20 * 1000 * 1000 };

/* The folders of a toolkit that hold headers, libraries and programs, in any of its layouts. */
static const char *const folders[] = {
	"bin",
	"include",
	"lib",
	"lib64",
	"lib64/stubs",
	"extras/CUPTI/include",
	"extras/CUPTI/lib64",
};

/* A glob on the name of the file or folder that an item stands for; NULL for a CMake package. */
static char *glob_of(const char *item)
{
	if (*item == '<')
		return xstrndup(item + 1, strcspn(item + 1, "/>"));
	if (text_after(item, "-l"))
		return xasprintf("lib%s.*", text_after(item, "-l"));
	return xstrdup(text_after(item, "the program "));
}

static bool has_file(const char *dir, const char *glob)
{
	for (size_t i = 0; i < COUNT(folders); i++) {
		struct error ignored = ERROR_INIT;
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		auto_free char *folder = path_join(dir, folders[i]);
		path_list_at(AT_FDCWD, folder, &names, &ignored);
		strvec_each (name, &names)
			if (fnmatch(glob, name, 0) == 0)
				return true;
	}
	return false;
}

bool contents_lack(const char *dir, const char *library)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	profile_list(&items, profile("failures", "add libraries"), library);
	bool has_looked = false;
	strvec_each (item, &items) {
		auto_free char *glob = glob_of(item);
		if (!glob)
			continue;
		if (has_file(dir, glob))
			return false;
		has_looked = true;
	}
	return has_looked;
}

void contents_note_lacking(const struct cell *cell)
{
	auto_clear(libraries) struct libraries libraries = {0};
	toolkit_libraries(&libraries, &cell->toolkit, &cell->libraries);
	array_each (library, &libraries)
		if (library->named && contents_lack(cell->installed_dir, library->name))
			console_line(
				"  note       the toolkit in %s has no %s, and 'libraries' adds "
				"nothing to an installed one",
				cell->installed, library->name);
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = strstr(text, word); at; at = strstr(at + 1, word))
		if (!strspn(at + strlen(word), LETTERS DIGITS "_"))
			return true;
	return false;
}

bool contents_declare(const char *dir, const char *name)
{
	struct error ignored = ERROR_INIT;
	auto_free char *include = path_join(dir, "include");
	auto_clear(strvec) struct strvec headers = STRVEC_INIT;
	path_list_at(AT_FDCWD, include, &headers, &ignored);
	strvec_each (header, &headers) {
		auto_free char *path = path_join(include, header);
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		if (file_read(path, HEADER_LIMIT, &text, &ignored) == 0 &&
		    has_word(text.data, name))
			return true;
	}
	return false;
}
