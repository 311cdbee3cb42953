#include "outputs/path_search.h"

#include <ctype.h>
#include <sys/param.h>

#include "config/profile.h"
#include "inspect/elf.h"

/* How much is seen before and after each piece of a file. */
enum { MARGIN = 2048 };
enum { NUMBER_BYTES_MAX = 8 };

enum style {
	STYLE_BINARY,
	STYLE_CODE,  /* A script or configuration. */
	STYLE_PROSE, /* A .txt file, which may be either. */
};

struct search {
	const struct places *places;
	enum style style;
	struct strvec *paths;
};

static bool is_listed(const char *key, const char *name)
{
	auto_free char *lowered = text_lowered(name);
	return profile_matches(profile("audit", "box paths"), key, lowered);
}

static bool installs_with_prefix(const struct cell *cell)
{
	for (int step = 0; step < STEP_COUNT; step++)
		if (cell->scripts[step] && strcasestr(cell->scripts[step], "prefix"))
			return true;
	return false;
}

/* Whether the box has the first folder of the path below its prefix. */
static bool has_top_folder(const struct places *places, const struct place *place)
{
	size_t length = (place->rest - place->path) + strcspn(place->rest, "/");
	auto_free char *top = xstrndup(place->path, length);
	return places_have(places, top);
}

/* A prefix is given these folders even if nothing is installed in them. */
static bool is_standard_folder(const char *rest)
{
	static const char *const folders[] = {"bin",	 "etc",	  "lib", "lib64",
					      "libexec", "share", "var"};
	for (size_t i = 0; i < COUNT(folders); i++)
		if (path_below(rest, folders[i]))
			return true;
	return false;
}

static bool is_the_boxs(const struct search *search, const struct place *place, const char *spelt)
{
	const struct places *places = search->places;
	bool is_of_host = !places->box->isolation->has_fixed_paths && !place->has_usual_spelling &&
			  !text_after(spelt, place->path);
	if (is_of_host || path_below(spelt, BOX_LAYERS) || path_below(spelt, "/home/builder"))
		return true;
	if (place->kind == PLACE_TOOLKIT)
		return places_have(places, place->path);
	/* In a binary, "/out" alone is as likely the end of a path that is put together. */
	if (place->kind == PLACE_OUT && !*place->rest)
		return search->style != STYLE_BINARY || installs_with_prefix(places->box->cell);
	if (place->kind == PLACE_OUT)
		return is_standard_folder(place->rest) || has_top_folder(places, place);
	return place->kind == PLACE_WORK && *place->rest && has_top_folder(places, place);
}

static bool is_comment(const char *line)
{
	line += strspn(line, " \t");
	if (*line == '#')
		return line[1] != '!' && !text_after(line + 1 + strspn(line + 1, " "), "define") &&
		       !text_after(line, "#include");
	return text_after(line, "//") || text_after(line, "/*") || text_after(line, "* ") ||
	       *line == ';';
}

/* `before` is what precedes the path in its line or string. */
static bool is_in_use(const struct search *search, const struct place *place, const char *before)
{
	/* A path after a space is part of a message, or of a command line that was recorded. */
	if (search->style == STYLE_BINARY)
		return !strchr(before, ' ') && !is_listed("sources", place->path);
	if (is_comment(before))
		return false;
	if (place->kind != PLACE_TOOLKIT || !place->has_usual_spelling)
		return true;
	size_t length = strlen(before);
	bool follows_word = length > 1 && before[length - 1] == ' ' &&
			    isalpha((unsigned char)before[length - 2]);
	bool is_a_guess = strstr(before, "HINTS") || strstr(before, "PATHS") ||
			  strstr(before, "EXISTS") || text_ends_with(before, ":-");
	return !is_a_guess && !(search->style == STYLE_PROSE && follows_word);
}

static bool is_utf8(const char *bytes)
{
	for (size_t left = strlen(bytes), step; left; left -= step, bytes += step)
		if (!(step = text_utf8_length(bytes, left)))
			return false;
	return true;
}

/*
 * A string in a struct or an array has no NUL before it, but the last bytes of a number, and those
 * may be any characters. They are taken for text if they end as a word, a folder or a variable
 * does.
 */
static bool is_number(const char *before)
{
	size_t length = strlen(before);
	if (!length || same(before, ".") || same(before, "~") || text_ends_with(before, "{}"))
		return false;
	const char *end = before + length - MIN(length, 2);
	bool ends_word =
		length > 1 && text_is_made_of(end, "abcdefghijklmnopqrstuvwxyz" DIGITS "%./_-");
	bool ends_phrase = end[1] == ' ' && isgraph((unsigned char)end[0]);
	bool has_variable = *before == '$' && length > 2;
	if (ends_word || ends_phrase || has_variable)
		return false;
	return length <= NUMBER_BYTES_MAX || !is_utf8(before);
}

/* What precedes text[at] in its line or string. */
static char *text_before(const char *text, size_t at)
{
	size_t start = at;
	while (start && (text[start - 1] == '\t' || !iscntrl((unsigned char)text[start - 1])))
		start--;
	return xstrndup(text + start, at - start);
}

static void consider(const struct search *search, const char *text, size_t at)
{
	size_t length = places_path_length(search->places, text + at, 0);
	if (!length)
		return;
	/* A full stop ends the sentence. */
	if (text[at + length - 1] == '.' && text[at + length - 2] != '.')
		length--;
	auto_free char *spelt = xstrndup(text + at, length);
	auto_clear(place) struct place place = places_identify(search->places, spelt);
	if (!place.path)
		return;
	auto_free char *before = text_before(text, at);
	if (search->style == STYLE_BINARY && *place.rest && is_number(before))
		*before = '\0';
	else if (!places_path_length(search->places, text, at))
		return;
	if (is_in_use(search, &place, before) && is_the_boxs(search, &place, spelt))
		strvec_push_new(search->paths, place.path);
}

static void search_span(const struct search *search, struct span span)
{
	char text[MARGIN + SPAN_CHUNK + MARGIN + 1];
	for (uint64_t offset = 0; offset < span.length; offset += SPAN_CHUNK) {
		size_t before = MIN(offset, MARGIN);
		size_t length = MIN(span.length - offset + before, sizeof(text) - 1);
		if (!span_read(span, offset - before, text, length))
			return;
		text[length] = '\0';
		const char *end = text + MIN(length, before + SPAN_CHUNK);
		for (const char *slash = text + before; (slash = memchr(slash, '/', end - slash));
		     slash++) {
			if (search->paths->count >= PATH_SEARCH_MAX)
				return;
			consider(search, text, slash - text);
		}
	}
}

void path_search_elf(const struct places *places, struct span file, struct strvec *paths)
{
	const struct search search = {places, STYLE_BINARY, paths};
	struct error damaged = ERROR_INIT;
	auto_clear(elf_file) struct elf_file elf = {0};
	if (elf_file_open(&elf, file, &damaged) < 0 || elf.header.e_machine == EM_CUDA)
		return;
	struct section section;
	for (size_t i = 1; i < elf.sections; i++) {
		if (!elf_section(&elf, i, &section))
			continue;
		uint64_t flags = section.header.sh_flags;
		if (flags & SHF_ALLOC && !(flags & SHF_EXECINSTR) &&
		    section.header.sh_type == SHT_PROGBITS && !is_listed("sections", section.name))
			search_span(&search, section.contents);
	}
}

void path_search_text(const struct places *places, const char *name, struct span file,
		      struct strvec *paths)
{
	auto_free char *path = path_join("/", name);
	bool is_script = span_has_at(file, 0, "#!");
	if (!is_script && (is_listed("documents", path) || is_listed("records", path)))
		return;
	/* A script may have data after its text. */
	struct span text = file;
	text.length = span_find(file, 0, (struct bytes){"", 1});
	if (text.length < file.length && !is_script)
		return;
	const struct search search = {
		places, text_ends_with(name, ".txt") ? STYLE_PROSE : STYLE_CODE, paths};
	search_span(&search, text);
}
