#include "step/fetch_cure.h"

#include <strings.h>

#include "box/specs.h"
#include "recipe/fix.h"
#include "util/file.h"
#include "util/text.h"

#define OTHER_CMAKE \
	"A cmake from pip gets no plain files. Put cmake in 'tools', and require none of pip."

/* One cure, both as a person reads it and in the notation of fixes. */
struct cure {
	const struct cell *cell;
	bool uses_names; /* FetchContent is to find its sources by name, not by URL. */
	struct strvec advice, edits, names;
	size_t length; /* Of the edits as text. */
};

static void cure_clear(struct cure *cure)
{
	strvec_clear(&cure->advice);
	strvec_clear(&cure->edits);
	strvec_clear(&cure->names);
}

static const struct origin *find_pinned(const struct cell *cell, const char *url)
{
	array_each (origin, &cell->origins)
		if (origin->name &&
		    (same(origin->shown, url) || strvec_has(&origin->replaces, url)))
			return origin;
	return NULL;
}

static bool is_taken(const struct cure *cure, const char *name)
{
	array_each (origin, &cure->cell->origins)
		if (origin->name && strcasecmp(origin->name, name) == 0)
			return true;
	return strvec_has(&cure->names, name) || same(name, "src");
}

/* "fmt" for .../fmt.git, .../fmt-1.0.zip and .../fmt/archive/v1.zip. */
static char *name_in_url(const char *url)
{
	const char *end = strstr(url, "/archive/");
	auto_free char *path = xstrndup(url, end ? (size_t)(end - url) : strcspn(url, "?"));
	auto_free char *normal = path_normalize(path);
	const char *name = path_name(normal);
	size_t length = strspn(name, LETTERS DIGITS "_-");
	const char *version = memrchr(name, '-', length);
	if (version && version[1] && strchr(DIGITS, version[1]))
		length = version - name;
	return length && strchr(LETTERS, *name) ? xstrndup(name, length) : xstrdup("download");
}

static char *choose_name(const struct cure *cure, const struct want *want, bool is_by_name)
{
	if (is_by_name)
		return xstrdup(want->content_name);
	auto_free char *stem = name_in_url(want->url);
	/* A section that has the name of a FetchContent would be taken in place of its download. */
	if (want->is_declared)
		replace_text(&stem, xasprintf("%s-%s", stem, want->is_git ? "git" : "file"));
	char *name = xstrdup(stem);
	for (int number = 2; is_taken(cure, name); number++)
		replace_text(&name, xasprintf("%s-%d", stem, number));
	return name;
}

static void set_key(struct cure *cure, const char *name, const char *key, const char *value)
{
	if (!value)
		return;
	strvec_pushf(&cure->advice, "  %s = %s", key, value);
	strvec_pushf(&cure->edits, "[fetch %s] %s = %s", name, key, value);
	cure->length += strlen(cure->edits.items[cure->edits.count - 1]) + 1;
}

static void add_section(struct cure *cure, const struct want *want)
{
	bool is_by_name =
		cure->uses_names && want->content_name && !is_taken(cure, want->content_name);
	auto_free char *name = choose_name(cure, want, is_by_name);
	strvec_push(&cure->names, name);
	strvec_pushf(&cure->advice, "  [fetch %s]", name);
	set_key(cure, name, "source", want->url);
	set_key(cure, name, "rev", want->rev);
	set_key(cure, name, "sha256", want->sha256);
	set_key(cure, name, "path", want->path);
	bool is_unpacked = is_by_name || (want->path && !want->is_packed);
	bool looks_like_archive = origin_names_archive(want->url) || want->sha256;
	if (!is_unpacked && (want->is_git || looks_like_archive))
		set_key(cure, name, "replaces", want->url);
}

/* A cmake that the project itself requires of pip is not the recipe's to take out. */
static void change_cmake(struct cure *cure)
{
	const struct cell *cell = cure->cell;
	auto_clear(strvec) struct strvec tools = STRVEC_INIT;
	specs_list_names(&tools, &cell->tools);
	strvec_push(&cure->advice, OTHER_CMAKE);
	if (!strvec_has(&tools, "cmake"))
		strvec_push(&cure->edits, "[host] tools += cmake");
	if (strvec_has(&cell->pip, "cmake"))
		strvec_push(&cure->edits, "[host] pip -= cmake");
}

/* Downloads that an error has no room for are left to the next round. */
static void make_cure(struct cure *cure, const struct wants *wants, bool is_silent)
{
	const char *tool = NULL;
	bool needs_other_cmake = false;
	array_each (want, wants) {
		size_t room_needed = 2 * strlen(want->url) + 250;
		bool has_room = !cure->length || cure->length + room_needed < ERROR_FIXES_SIZE;
		if (want->is_silent != is_silent || !has_room)
			continue;
		if (!find_pinned(cure->cell, want->url))
			add_section(cure, want);
		if (want->tool)
			tool = want->tool;
		if (want->needs_other_cmake)
			needs_other_cmake = true;
	}
	if (needs_other_cmake)
		change_cmake(cure);
	if (!tool)
		return;
	strvec_pushf(&cure->advice, "The box needs the program too: add %s to 'tools'.", tool);
	strvec_pushf(&cure->edits, "[host] tools += %s", tool);
}

static void explain_unseen(const struct want *want, const struct origin *origin, struct error *err)
{
	error_append(err, "The build has no network, and does not see [fetch %s], its copy of %s.",
		     origin->name, want->url);
	if (want->needs_other_cmake)
		error_append(err, OTHER_CMAKE);
	else if (want->path)
		error_append(err, "That section's 'path' must be %s.", want->path);
	else if (want->content_name && strcasecmp(want->content_name, origin->name) != 0)
		error_append(err,
			     "That section must have the name that FetchContent_Declare gives "
			     "it: %s.",
			     want->content_name);
	else
		error_append(err, "That section's 'replaces' must name it as the project does.");
}

bool fetch_cure_offer(const struct wants *wants, bool is_silent, const struct cell *cell,
		      struct error *err)
{
	auto_clear(cure) struct cure best = {.cell = cell, .uses_names = true};
	auto_clear(cure) struct cure by_url = {.cell = cell};
	make_cure(&best, wants, is_silent);
	make_cure(&by_url, wants, is_silent);
	if (!best.edits.count) {
		array_each (want, wants) {
			if (want->is_silent == is_silent) {
				explain_unseen(want, find_pinned(cell, want->url), err);
				return true;
			}
		}
		return false;
	}
	auto_free char *sections = strvec_join(&best.advice, "\n");
	auto_free char *first = strvec_join(&best.edits, "\n");
	auto_free char *second = strvec_join(&by_url.edits, "\n");
	if (is_silent)
		error_append(err, "Before that, a download failed without a word.");
	error_append(err, "The build has no network, so that it can be repeated.%s\n%s",
		     best.names.count ? " Pin what it downloads:" : "", sections);
	fix_offer(err, "%s", first);
	if (!same(first, second))
		fix_offer(err, "%s", second);
	return true;
}
