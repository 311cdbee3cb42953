/* CMake's exported targets, and the other files of a package's configuration. */
#include <ctype.h>

#include "outputs/cmake_search.h"
#include "outputs/text_file.h"
#include "util/file.h"

#define GENERATED "# Generated CMake target import file"

struct scanner {
	const struct text_file *file;
	const char *text;
	size_t at;
	struct strbuf result;
	struct cmake_searches searches;
	char *command; /* In lower case; NULL between commands. */
	int parentheses;
	int functions, macros; /* How many definitions are open. */
	bool is_quoted;
	bool is_generated;
};

static void scanner_clear(struct scanner *scanner)
{
	strbuf_clear(&scanner->result);
	cmake_searches_clear(&scanner->searches);
	cleanup_free(&scanner->command);
}

static bool is_one(const struct text_file *file)
{
	return text_ends_with(file->path, ".cmake");
}

/* Any other file may be a script or a toolchain file, in which nothing can be searched for. */
static bool is_of_package(const struct scanner *scanner)
{
	auto_free char *path = text_lowered(scanner->file->path);
	auto_free char *dir = path_dir(path);
	if (scanner->is_generated || text_ends_with(path, "config.cmake"))
		return true;
	return strstr(dir, "cmake") && !strstr(dir, "cmakefiles") &&
	       !strstr(path_name(path), "toolchain");
}

static void copy(struct scanner *scanner, size_t length)
{
	strbuf_add(&scanner->result, scanner->text + scanner->at, length);
	scanner->at += length;
}

/* The length of [[...]] or [=[...]=], in which no variable is expanded; 0 if there is none. */
static size_t bracket_length(const char *text)
{
	if (*text != '[' || text[1 + strspn(text + 1, "=")] != '[')
		return 0;
	auto_free char *closing = xasprintf("]%.*s]", (int)strspn(text + 1, "="), text + 1);
	const char *end = strstr(text, closing);
	return end ? (size_t)(end - text) + strlen(closing) : strlen(text);
}

static size_t comment_length(const char *text)
{
	size_t bracket = bracket_length(text + 1);
	return bracket ? 1 + bracket : strcspn(text, "\n");
}

static void start_command(struct scanner *scanner)
{
	const char *start = scanner->text + scanner->at;
	auto_free char *name = xstrndup(start, strspn(start, LETTERS DIGITS "_"));
	replace_text(&scanner->command, text_lowered(name));
	if (same(scanner->command, "function"))
		scanner->functions++;
	else if (same(scanner->command, "endfunction"))
		scanner->functions--;
	else if (same(scanner->command, "macro"))
		scanner->macros++;
	else if (same(scanner->command, "endmacro"))
		scanner->macros--;
	copy(scanner, strlen(name));
}

/* In these commands a path such as /usr/local/cuda is a guess about the consumer's machine. */
static bool only_probes(const char *command)
{
	return text_after(command, "find_") || same(command, "if") || same(command, "elseif") ||
	       same(command, "foreach") || same(command, "message");
}

/* A macro's body is read in its caller's file, and has no way to its own. */
static char *way_into_out(const struct scanner *scanner, const struct place *place)
{
	if (scanner->macros)
		return NULL;
	const char *folder = scanner->functions ? "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
						: "${CMAKE_CURRENT_LIST_DIR}";
	return text_file_way_to(scanner->file, folder, place->rest);
}

static bool is_whole_item(const struct scanner *scanner, size_t length)
{
	const char *path = scanner->text + scanner->at;
	const char *end = path + length + strspn(path + length, "/");
	return scanner->is_quoted && strchr("\";", path[-1]) && *end && strchr("\";", *end);
}

/* The consumer's compiler brings its own glibc and run-time libraries, and knows where they are. */
static char *in_place_of_toolchain(const struct scanner *scanner, const struct found_path *found)
{
	auto_free char *host = places_locate(scanner->file->places, found->place.path);
	if (!host)
		return NULL;
	if (!path_is_dir(host))
		return text_file_link_option(found->place.path);
	bool can_be_dropped = scanner->is_generated || !found->place.has_usual_spelling;
	return can_be_dropped && is_whole_item(scanner, found->length) ? xstrdup("") : NULL;
}

/* The option that the path at hand is joined to, or "". */
static const char *option_before(const struct scanner *scanner)
{
	static const char *const options[] = {"-L",
					      "-I",
					      "-isystem",
					      "-Wl,-rpath,",
					      "-Wl,-rpath=",
					      "-Wl,-rpath-link,",
					      "-Wl,-rpath-link="};
	for (size_t i = 0; i < COUNT(options); i++)
		if (text_ends_with(scanner->result.data, options[i]))
			return options[i];
	return "";
}

/*
 * A variable that is set to a folder may later be joined to anything, so it must hold just one.
 * These commands take the folder itself.
 */
static bool takes_folders(const char *command)
{
	return text_ends_with(command, "_directories") || text_after(command, "set_propert") ||
	       same(command, "set_target_properties");
}

static struct cmake_use use_of(const struct scanner *scanner, size_t length)
{
	struct cmake_use use = {.option = option_before(scanner)};
	const char *path = scanner->text + scanner->at;
	char before = *(path - strlen(use.option) - 1);
	char after = path[length + strspn(path + length, "/")];
	/* An item may also be the value of a generator expression. */
	bool is_item = strchr("\";:", before) && strchr("\";>", after);
	bool is_word = strchr("\";( \t\n", before) && strchr("\";) \t\n", after);
	/* This one takes pairs, so a value without quotes must be one argument. */
	if (!scanner->is_quoted && same(scanner->command, "set_target_properties"))
		return use;
	bool is_list = scanner->is_quoted ? is_item : is_word;
	use.takes_many = is_list && takes_folders(scanner->command);
	use.takes_none = use.takes_many || (*use.option && is_word);
	return use;
}

/* The option goes into the variable, so that it is gone if the folder is not found. */
static char *search_for(struct scanner *scanner, struct found_path *found)
{
	const struct cmake_use use = use_of(scanner, found->length);
	char *replacement = cmake_searches_add(&scanner->searches, &found->place, &use);
	if (!replacement)
		return NULL;
	strbuf_truncate(&scanner->result, scanner->result.len - strlen(use.option));
	if (use.takes_none)
		found->length += strspn(scanner->text + scanner->at + found->length, "/");
	return replacement;
}

/* NULL if the path stays. */
static char *replacement_for(struct scanner *scanner, struct found_path *found)
{
	const struct place *place = &found->place;
	if (place->kind == PLACE_OUT)
		return way_into_out(scanner, place);
	if (place->kind == PLACE_NONE || place->kind == PLACE_WORK || !is_of_package(scanner) ||
	    (place->has_usual_spelling && only_probes(scanner->command)))
		return NULL;
	if (place->kind == PLACE_TOOLCHAIN || place->kind == PLACE_SYSTEM)
		return in_place_of_toolchain(scanner, found);
	/* The variables of the searches are out of sight where a function or macro is called. */
	if (scanner->functions || scanner->macros)
		return NULL;
	return search_for(scanner, found);
}

static void drop_item(struct scanner *scanner)
{
	struct strbuf *result = &scanner->result;
	scanner->at += strspn(scanner->text + scanner->at, "/");
	if (scanner->text[scanner->at] == ';')
		scanner->at++;
	else if (result->data[result->len - 1] == ';')
		strbuf_truncate(result, result->len - 1);
}

static void scan_slash(struct scanner *scanner)
{
	/* As in $<INSTALL_PREFIX>/out. */
	bool follows_expression = scanner->at && scanner->text[scanner->at - 1] == '>';
	auto_clear(found_path) struct found_path found =
		text_file_path_at(scanner->file, scanner->text, scanner->at);
	auto_free char *replacement = follows_expression ? NULL : replacement_for(scanner, &found);
	if (!replacement) {
		copy(scanner, 1);
		return;
	}
	strbuf_adds(&scanner->result, replacement);
	scanner->at += found.length;
	if (!*replacement)
		drop_item(scanner);
}

/* Goes past one character, or past something that is read as a whole. */
static void scan_next(struct scanner *scanner)
{
	const char *next = scanner->text + scanner->at;
	if (*next == '\\' && next[1]) {
		copy(scanner, 2);
	} else if (*next == '/' && scanner->parentheses) {
		scan_slash(scanner);
	} else if (*next == '"') {
		scanner->is_quoted = !scanner->is_quoted;
		copy(scanner, 1);
	} else if (scanner->is_quoted) {
		copy(scanner, 1);
	} else if (*next == '#') {
		copy(scanner, comment_length(next));
	} else if (bracket_length(next)) {
		copy(scanner, bracket_length(next));
	} else if (!scanner->parentheses && (isalpha((unsigned char)*next) || *next == '_')) {
		start_command(scanner);
	} else {
		if (*next == '(' && scanner->command)
			scanner->parentheses++;
		else if (*next == ')' && scanner->parentheses)
			scanner->parentheses--;
		copy(scanner, 1);
	}
}

/* The length of the comments and blank lines at the top. */
static size_t heading_length(const char *text)
{
	size_t length = text_after(text, "\xef\xbb\xbf") ? 3 : 0;
	for (;;) {
		length += strspn(text + length, " \t\r\n");
		if (text[length] != '#')
			return length;
		length += comment_length(text + length);
	}
}

static void rewrite(const struct text_file *file, struct strbuf *text)
{
	size_t heading = heading_length(file->text);
	auto_free char *comments = xstrndup(file->text, heading);
	auto_clear(scanner) struct scanner scanner = {
		.file = file,
		.text = file->text,
		.at = heading,
		.result = STRBUF_INIT,
		.searches = {.file = file},
		.is_generated = strstr(comments, GENERATED) != NULL,
	};
	while (scanner.text[scanner.at])
		scan_next(&scanner);
	strbuf_adds(text, comments);
	cmake_searches_write(&scanner.searches, text);
	strbuf_adds(text, scanner.result.data);
}

const struct text_kind text_kind_cmake = {.is_one = is_one, .rewrite = rewrite};
