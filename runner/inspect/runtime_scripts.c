#include "inspect/runtime_scripts.h"

#include <ctype.h>

#include "config/profile.h"
#include "inspect/span.h"
#include "util/text.h"

#define NAME_CHARACTERS LETTERS DIGITS "._+-"
#define QUOTES "\"'`"

enum { FIRST_LINE_MAX = 255, SCRIPT_BYTES_MAX = 8 << 20 };

static const struct language {
	const char *suffix, *interpreter;
	const char *comment;
	const char *block[2]; /* What a longer comment or a docstring stands between. */
	bool has_bare_words;
} languages[] = {
	{".py", "python", "#", {"\"\"\"", "\"\"\""}, false},
	{".jl", "julia", "#", {"#=", "=#"}, false},
	{".rb", "ruby", "#", {"\n=begin", "\n=end"}, false},
	{".pl", "perl", "#", {"\n=", "\n=cut"}, false},
	{".pm", "perl", "#", {"\n=", "\n=cut"}, false},
	{".R", "Rscript", "#", {NULL}, false},
	{".lua", "lua", "--", {"--[[", "]]"}, false},
	{".js", "node", "//", {"/*", "*/"}, false},
	{".tcl", "tclsh", "#", {NULL}, true},
	{".sh", "sh", "#", {NULL}, true},
	{".bash", "bash", "#", {NULL}, true},
	{".sh", "dash", "#", {NULL}, true},
	{".zsh", "zsh", "#", {NULL}, true},
};

static const struct language *language_by_suffix(const char *name)
{
	for (size_t i = 0; i < COUNT(languages); i++)
		if (text_ends_with(name, languages[i].suffix))
			return &languages[i];
	return NULL;
}

/* The interpreter may follow env and its options, and have a version in its name. */
static const struct language *language_by_first_line(struct span text)
{
	char line[FIRST_LINE_MAX + 1] = "";
	span_read(text, 0, line, text.length < FIRST_LINE_MAX ? text.length : FIRST_LINE_MAX);
	line[strcspn(line, "\n")] = '\0';
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, text_after(line, "#!"), " \t");
	strvec_each (word, &words)
		for (size_t i = 0; i < COUNT(languages); i++)
			if (text_after(path_name(word), languages[i].interpreter))
				return &languages[i];
	return NULL;
}

static bool is_document(const char *path)
{
	auto_free char *dir = path_dir(path);
	auto_free char *enclosed = xasprintf("/%s/", dir);
	auto_free char *lowered = text_lowered(enclosed);
	return profile_matches(profile("audit", "box paths"), "documents", lowered);
}

/* The length of the comment or docstring that starts at `at`, outside any string; or 0. */
static size_t comment_length(const struct language *language, const char *text, const char *at)
{
	const char *inside = language->block[0] ? text_after(at, language->block[0]) : NULL;
	const char *closing = language->block[1];
	if (!inside && same(language->interpreter, "python")) {
		closing = "'''";
		inside = text_after(at, closing);
	}
	if (inside) {
		const char *end = strstr(inside, closing);
		return end ? (size_t)(end - at) + strlen(closing) : strlen(at);
	}
	/* As in the shell's $# and ${a#b}. */
	bool is_in_word = language->has_bare_words && at > text && !isspace((unsigned char)at[-1]);
	return text_after(at, language->comment) && !is_in_word ? strcspn(at, "\n") : 0;
}

static bool is_library_name(const char *word)
{
	const char *version = strstr(word, ".so.");
	return text_after(word, "lib") &&
	       (text_ends_with(word, ".so") ||
		(version && version_is_valid(version + strlen(".so."), 1, 4)));
}

/* After a slash the loader does not search for it, and after -l: it is for the linker. */
static bool is_whole(const struct language *language, const char *text, const char *at,
		     size_t length)
{
	if (at == text || at[-1] == '/' || (at - text >= 3 && text_after(at - 3, "-l:")))
		return false;
	return language->has_bare_words || (strchr(QUOTES, at[-1]) && at[length] == at[-1]);
}

static void search(const struct language *language, const char *text, struct strvec *names)
{
	/* A string is taken to end with its line, so that a stray quote hides no later comment. */
	char quote = '\0';
	for (const char *at = text; *at;) {
		size_t length = quote ? 0 : comment_length(language, text, at);
		if (length) {
			at += length;
		} else if (isalnum((unsigned char)*at) || *at == '_') {
			length = strspn(at, NAME_CHARACTERS);
			auto_free char *word = xstrndup(at, length);
			if (is_library_name(word) && is_whole(language, text, at, length))
				strvec_push_new(names, word);
			at += length;
		} else {
			if (*at == '\n' || *at == quote)
				quote = '\0';
			else if (!quote && strchr(QUOTES, *at))
				quote = *at;
			at += *at == '\\' && at[1] ? 2 : 1;
		}
	}
}

void runtime_scripts_list_names(const struct tree_entry *file, struct strvec *names)
{
	const struct language *language = language_by_suffix(file->name);
	bool may_be_script = language || file->st.st_mode & S_IXUSR;
	if (!S_ISREG(file->st.st_mode) || !may_be_script || is_document(file->path))
		return;
	struct error unreadable = ERROR_INIT;
	struct span span;
	auto_close int fd = span_open_at(&span, file->dir_fd, file->name, &unreadable);
	if (fd >= 0 && !language)
		language = language_by_first_line(span);
	if (fd < 0 || !language || span_find_text(span, 0, ".so") == span.length)
		return;
	size_t length = span.length < SCRIPT_BYTES_MAX ? span.length : SCRIPT_BYTES_MAX;
	auto_free char *text = xmalloc(length + 1);
	if (span_read(span, 0, text, length))
		search(language, text, names);
}
