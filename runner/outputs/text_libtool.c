/*
 * libtool's .la files. `libdir` cannot be relative. But where a library is not in that folder,
 * libtool and libltdl take it to have been moved, and use the folder of the .la file.
 */
#include "outputs/link_flags.h"
#include "outputs/text_file.h"
#include "util/file.h"

#define NOWHERE "/nonexistent"
/* libtool sets this variable and then sources the file. libltdl insists on the outer quotes. */
#define OWN_FOLDER "'\"$ladir\"'"

static bool is_one(const struct text_file *file)
{
	return text_ends_with(file->path, ".la") && strstr(file->text, "libtool library file");
}

/* Whether the linker finds the libraries of the folder when it has only their names. */
static bool is_searched(const struct text_file *file, const char *dir)
{
	auto_clear(place) struct place place = text_file_identify(file, dir);
	if (place.kind == PLACE_SYSTEM)
		return !place.has_usual_spelling;
	/* That is where the libraries of a used recipe say they are. */
	return same(dir, NOWHERE) || text_file_is_usual_folder(&place);
}

/* What stands for a flag, which may be "". */
static char *rewrite_flag(const struct text_file *file, const struct flag *flag)
{
	if (!flag->path)
		return xstrdup(flag->text);
	auto_clear(place) struct place place = text_file_identify(file, flag->path);
	if (flag->kind == FLAG_RPATH)
		return xstrdup(place.path ? "" : flag->text);
	if (place.kind == PLACE_OUT) {
		auto_free char *way = text_file_way_to(file, OWN_FOLDER, place.rest);
		return xasprintf("%s%s", flag->kind == FLAG_FILE ? "" : "-L", way);
	}
	if (flag->kind != FLAG_FILE)
		return xstrdup(is_searched(file, flag->path) ? "" : flag->text);

	auto_free char *dir = path_dir(flag->path);
	const char *stem = text_after(path_name(flag->path), "lib");
	if (!stem || !is_searched(file, dir))
		return xstrdup(flag->text);
	if (text_ends_with(stem, ".la"))
		return xasprintf("-l%.*s", (int)(strlen(stem) - strlen(".la")), stem);
	char *option = text_file_link_option(flag->path);
	return option ? option : xstrdup(flag->text);
}

/* The value in NAME='VALUE', or NULL for another line. */
static char *value_in(const char *line, const char *name)
{
	auto_free char *start = xasprintf("%s='", name);
	const char *value = text_after(line, start);
	if (!value || !text_ends_with(value, "'"))
		return NULL;
	return xstrndup(value, strlen(value) - 1);
}

static char *rewrite_line(const struct text_file *file, const char *line)
{
	auto_free char *libdir = value_in(line, "libdir");
	auto_clear(place) struct place place = text_file_identify(file, libdir ? libdir : "");
	auto_free char *own = path_dir(file->path);
	if (place.kind == PLACE_OUT && same(*place.rest ? place.rest : ".", own))
		return xstrdup("libdir='" NOWHERE "'");
	auto_free char *dependencies = value_in(line, "dependency_libs");
	if (!dependencies)
		return xstrdup(line);

	auto_clear(flags) struct flags flags = {0};
	auto_clear(strbuf) struct strbuf words = STRBUF_INIT;
	bool has_changed = false;
	flags_parse(&flags, dependencies);
	array_each (flag, &flags) {
		auto_free char *word = rewrite_flag(file, flag);
		if (!same(word, flag->text))
			has_changed = true;
		if (*word)
			strbuf_addf(&words, " %s", word);
	}
	return has_changed ? xasprintf("dependency_libs='%s'", words.data) : xstrdup(line);
}

static void rewrite(const struct text_file *file, struct strbuf *text)
{
	for (const char *rest = file->text; *rest;) {
		auto_free char *line = xstrndup(rest, strcspn(rest, "\n"));
		auto_free char *rewritten = rewrite_line(file, line);
		strbuf_adds(text, rewritten);
		rest += strlen(line);
		if (*rest)
			strbuf_addc(text, *rest++);
	}
}

const struct text_kind text_kind_libtool = {.is_one = is_one, .rewrite = rewrite};
