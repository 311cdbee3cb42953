#include "step/wants.h"

#include <fcntl.h>
#include <regex.h>
#include <unistd.h>

#include "box/downloads.h"
#include "recipe/origin.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"
#include "util/url.h"

#define NAME_CHARACTERS LETTERS DIGITS "._+-"
#define URL_CHARACTERS NAME_CHARACTERS ":/@%?=&~"
#define NO_NETWORK                                                                              \
	"Could(n't| not) (resolve (host|proxy)|connect)|unable to (resolve host|look up)|"      \
	"Failed to (connect|clone)|Connection refused|Temporary failure in name resolution|"    \
	"Name or service not known|Network is unreachable|cannot run ssh|Each download failed|" \
	"is the internet available"

enum { TEXT_LIMIT = 4 * 1000 * 1000, URL_LIMIT = 400 };

/* The first group of the first match, "" if it has none, or NULL. */
static char *find_group(const char *text, const char *pattern)
{
	regex_t regex;
	regmatch_t match[2];
	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE) != 0)
		bug("the pattern %s does not compile", pattern);
	bool is_found = regexec(&regex, text, COUNT(match), match, 0) == 0;
	regfree(&regex);
	if (!is_found)
		return NULL;
	if (match[1].rm_so < 0)
		return xstrdup("");
	return xstrndup(text + match[1].rm_so, match[1].rm_eo - match[1].rm_so);
}

static bool matches(const char *text, const char *pattern)
{
	auto_free char *found = find_group(text, pattern);
	return found != NULL;
}

/* A file of the work folder, in which the build may have left links. "" if it is not there. */
static char *read_in_work(const char *work, const char *path)
{
	struct error ignored = ERROR_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	bool is_read = tree_open(&tree, work, &ignored) == 0 &&
		       tree_read_file(&tree, path, TEXT_LIMIT, &text);
	return xstrdup(is_read ? text.data : "");
}

/* A copy of a name, rev or relative path; NULL if it is none. */
static char *safe_word(const char *text)
{
	bool is_safe = text && text_is_made_of(text, NAME_CHARACTERS "/") && !strchr("-/", *text) &&
		       !strstr(text, "..");
	return is_safe ? xstrdup(text) : NULL;
}

/* The new want; NULL if the URL is unfit for a recipe, or is wanted already. */
static struct want *add_want(struct wants *wants, const char *url)
{
	auto_free char *shown = url_shown(url);
	if (!url_is_remote(shown) || !text_is_made_of(shown, URL_CHARACTERS) ||
	    strlen(shown) > URL_LIMIT)
		return NULL;
	array_each (known, wants)
		if (same(known->url, shown))
			return NULL;
	struct want *want = array_push(wants);
	want->url = take_ptr(&shown);
	return want;
}

static bool is_named_in(const char *log, const char *url)
{
	auto_free char *shown = url_shown(url);
	for (const char *at = strstr(log, shown); *shown && at; at = strstr(at + 1, shown)) {
		const char *end = at + strlen(shown);
		if (*end == '/')
			end++;
		if (!*end || !strchr(NAME_CHARACTERS, *end))
			return true;
	}
	return false;
}

static bool is_set(const char *value)
{
	return value && *value;
}

/* FetchContent runs ExternalProject for NAME-populate, or calls a part of it directly. */
static char *content_name_of(const struct strvec *fields)
{
	auto_free char *name = safe_word(strvec_get(fields, "NAME"));
	if (!name)
		return NULL;
	if (text_ends_with(name, "-populate"))
		name[strlen(name) - strlen("-populate")] = '\0';
	else if (!strvec_get(fields, "DIRECT"))
		return NULL;
	/* A copy that is found by name is neither patched, nor put where the project says. */
	auto_free char *usual_dir = xasprintf("/%s-src", name);
	const char *dir = strvec_get(fields, "SOURCE_DIR");
	bool is_usual = !is_set(strvec_get(fields, "PATCH_COMMAND")) &&
			!is_set(strvec_get(fields, "DOWNLOAD_NO_EXTRACT")) &&
			(!is_set(dir) || text_ends_with(dir, usual_dir));
	return is_usual ? take_ptr(&name) : NULL;
}

static void add_declared(struct wants *wants, const struct strvec *fields, bool is_git,
			 const char *url)
{
	struct want *want = add_want(wants, url);
	if (!want)
		return;
	const char *tag = strvec_get(fields, "GIT_TAG");
	const char *hash = strvec_get(fields, "URL_HASH");
	const char *sha256 = hash ? text_after(hash, "SHA256=") : NULL;
	want->is_git = is_git;
	want->is_declared = true;
	if (is_git && tag)
		want->rev =
			safe_word(text_after(tag, "origin/") ? text_after(tag, "origin/") : tag);
	if (sha256 && strlen(sha256) == 64)
		want->sha256 = safe_word(sha256);
	if (is_git || origin_names_archive(url))
		want->content_name = content_name_of(fields);
}

/* Of the downloads that CMake has been told of, those that the log shows to have failed. */
static void find_declared(struct wants *wants, const struct failed_step *step, bool lacks_network)
{
	auto_free char *text = read_in_work(step->work, "tmp/" DOWNLOADS_DECLARED);
	auto_free char *gitless = find_group(step->log, "could not find git for clone of ([^ ]+)");
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, text, "\n");
	strvec_each (line, &lines) {
		auto_clear(strvec) struct strvec fields = STRVEC_INIT;
		strvec_split(&fields, line, "\t");
		bool is_git = is_set(strvec_get(&fields, "GIT"));
		const char *urls = strvec_get(&fields, is_git ? "GIT" : "URL");
		if (!urls)
			continue;
		auto_free char *url = xstrndup(urls, strcspn(urls, ";"));
		bool needs_git = gitless && same(gitless, strvec_get(&fields, "NAME"));
		if (needs_git || (lacks_network && is_named_in(step->log, url)))
			add_declared(wants, &fields, is_git, url);
	}
}

/* The KEY=VALUE of a wrap, without the spaces around the sign. */
static void read_wrap(struct strvec *fields, const char *text)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, text, "\n");
	strvec_each (line, &lines) {
		const char *sign = strchr(line, '=');
		if (!sign)
			continue;
		auto_free char *key = text_trimmed(line, sign - line);
		auto_free char *value = text_trimmed(sign + 1, strlen(sign + 1));
		strvec_set(fields, key, value);
	}
}

/* `part` is "source" or "patch". Meson checks, unpacks and patches what is in its cache. */
static void add_to_package_cache(struct wants *wants, const struct strvec *wrap, const char *part)
{
	auto_free char *url_key = xasprintf("%s_url", part);
	auto_free char *file_key = xasprintf("%s_filename", part);
	auto_free char *file = safe_word(strvec_get(wrap, file_key));
	const char *url = strvec_get(wrap, url_key);
	struct want *want = url && file ? add_want(wants, url) : NULL;
	if (!want)
		return;
	want->path = path_join("subprojects/packagecache", file);
	want->is_packed = true;
}

static void add_wrap(struct wants *wants, const struct strvec *wrap, const char *name,
		     const char *url)
{
	bool is_git = strvec_get(wrap, "url") != NULL;
	bool is_patched = strvec_get(wrap, "patch_filename") ||
			  strvec_get(wrap, "patch_directory") || strvec_get(wrap, "diff_files");
	add_to_package_cache(wants, wrap, "patch");
	if (!is_git && (is_patched || !origin_names_archive(url))) {
		add_to_package_cache(wants, wrap, "source");
		return;
	}
	struct want *want = add_want(wants, url);
	if (!want)
		return;
	const char *revision = strvec_get(wrap, "revision");
	const char *hash = strvec_get(wrap, "source_hash");
	auto_free char *dir = safe_word(strvec_get(wrap, "directory"));
	want->is_git = is_git;
	if (is_git && !same(revision, "head"))
		want->rev = safe_word(revision);
	if (hash && digest_is_valid(hash))
		want->sha256 = xstrdup(hash);
	if (!is_patched)
		want->path = path_join("subprojects", dir ? dir : name);
}

static void find_wraps(struct wants *wants, const struct failed_step *step, bool lacks_network)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	auto_free char *dir = path_join(step->work, "build/src/subprojects");
	auto_free char *gitless = find_group(step->log, "cannot download ([^ ]+) via git");
	path_list_at(AT_FDCWD, dir, &files, &ignored);
	strvec_each (file, &files) {
		auto_free char *name = safe_word(file);
		if (!name || !text_ends_with(name, ".wrap"))
			continue;
		name[strlen(name) - strlen(".wrap")] = '\0';
		auto_free char *path = path_join("build/src/subprojects", file);
		auto_free char *text = read_in_work(step->work, path);
		auto_clear(strvec) struct strvec wrap = STRVEC_INIT;
		read_wrap(&wrap, text);
		const char *url =
			strvec_get(&wrap, strvec_get(&wrap, "url") ? "url" : "source_url");
		if (url && (same(gitless, file) || (lacks_network && is_named_in(step->log, url))))
			add_wrap(wants, &wrap, name, url);
	}
}

/* The words of commands, whether a shell or a list in Python has them. */
static void split_words(struct strvec *words, const char *text)
{
	strvec_split(words, text, " \t\n\"',[]();\\`");
}

/* The word after one of `options`, among those from `start` up to the next clone. */
static char *find_value(const struct strvec *words, size_t start, const char *options)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	strvec_split(&names, options, " ");
	for (size_t i = start; i + 1 < words->count && !same(words->items[i], "clone"); i++) {
		if (!strvec_has(&names, words->items[i]))
			continue;
		bool is_quiet = same(words->items[i + 1], "-q") && i + 2 < words->count;
		return safe_word(words->items[is_quiet ? i + 2 : i + 1]);
	}
	return NULL;
}

/* The commit that is checked out after a clone, or else the branch that is cloned. */
static char *find_rev(const struct strvec *lines, size_t clone_line, const struct strvec *words,
		      size_t clone_word)
{
	enum { LINES_NEARBY = 4 };
	auto_clear(strvec) struct strvec nearby = STRVEC_INIT;
	strvec_extend(&nearby, words);
	for (size_t i = clone_line + 1; i < lines->count && i <= clone_line + LINES_NEARBY; i++)
		split_words(&nearby, lines->items[i]);
	char *rev = find_value(&nearby, clone_word + 1, "checkout --hard");
	if (rev)
		return rev;
	for (size_t i = clone_word; i < words->count; i++)
		if (text_after(words->items[i], "--branch="))
			return safe_word(text_after(words->items[i], "--branch="));
	return find_value(words, clone_word + 1, "-b --branch");
}

/* What a scan of commands looks for. */
struct scan {
	const char *log;
	const char *missing; /* The program that the step could not find, or NULL. */
	const char *failed;  /* The program that has failed without naming its URL, or NULL. */
};

static void scan_line(struct wants *wants, const struct scan *scan, const struct strvec *lines,
		      size_t line)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	split_words(&words, lines->items[line]);
	const char *program = NULL;
	size_t program_word = 0;
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i];
		bool is_clone = same(word, "clone");
		if (is_clone || same(word, "curl") || same(word, "wget")) {
			program = is_clone ? "git" : word;
			program_word = i;
		}
		if (!program || !url_is_remote(word))
			continue;
		bool is_missing = same(program, scan->missing);
		bool has_failed = same(program, scan->failed) ||
				  (!scan->missing && is_named_in(scan->log, word));
		struct want *want = is_missing || has_failed ? add_want(wants, word) : NULL;
		if (!want)
			continue;
		want->is_git = same(program, "git");
		if (want->is_git)
			want->rev = find_rev(lines, line, &words, program_word);
		/* 'replaces' brings git, and a plain file brings a stand-in for wget. */
		if (is_missing && same(program, "curl"))
			want->tool = xstrdup(program);
	}
}

static void scan_text(struct wants *wants, const struct scan *scan, const char *text)
{
	auto_clear(strbuf) struct strbuf joined = STRBUF_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strbuf_adds(&joined, text);
	strbuf_replace(&joined, "\\\n", " ");
	strbuf_replace(&joined, ",\n", " ");
	strvec_split(&lines, joined.data, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (*lines.items[i] != '#')
			scan_line(wants, scan, &lines, i);
}

static char *find_missing_program(const char *context)
{
	char *program = find_group(context, "\\b(git|curl|wget): ([Cc]ommand not found|No such)");
	return program ? program
		       : find_group(context, "No such file or directory: '(git|curl|wget)'");
}

/* In the step's script, the scripts that it or the error names, and what make has echoed. */
static void find_commands(struct wants *wants, const struct failed_step *step, bool lacks_network)
{
	auto_free char *missing = find_missing_program(step->context);
	if (!missing && !lacks_network)
		return;
	auto_free char *failed = find_group(step->context, "^(wget): unable to resolve");
	const struct scan scan = {.log = step->log, .missing = missing, .failed = failed};
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	strvec_split(&words, step->script, " \t\n\"';:");
	strvec_split(&words, step->context, " \t\n\"';:");
	strvec_each (word, &words)
		if (text_ends_with(word, ".sh") || text_ends_with(word, ".py"))
			strvec_push_new(&files, word);
	if (strstr(step->log, "Traceback"))
		strvec_push_new(&files, "setup.py");

	scan_text(wants, &scan, step->script);
	strvec_each (file, &files) {
		auto_free char *in_box = path_join("/build/src", file);
		auto_free char *normal = path_normalize(in_box);
		auto_free char *text = read_in_work(step->work, normal + 1);
		scan_text(wants, &scan, text);
	}
	scan_text(wants, &scan, step->context);
}

/* Where a script builds its URL from variables, the program's complaint has it whole. */
static void find_complaints(struct wants *wants, const struct failed_step *step)
{
	auto_free char *repository = find_group(step->log, "unable to access '([^']+[^'/])/?': ");
	struct want *want = repository ? add_want(wants, repository) : NULL;
	if (want)
		want->is_git = true;
	auto_free char *file = find_group(step->log, "^--[-0-9]+ [0-9:]+--  ([^ ]+)$");
	if (!file)
		file = find_group(step->log, "^wget: unable to resolve host address for ([^ ]+)$");
	if (file)
		add_want(wants, file);
	auto_free char *of_cmake = find_group(step->context, "^ *from url: \"([^\"]+)\"");
	want = of_cmake ? add_want(wants, of_cmake) : NULL;
	if (want)
		want->needs_other_cmake = step->cmake_is_pips;
}

void wants_take_unanswered(struct strvec *urls, const char *work)
{
	auto_free char *text = read_in_work(work, "tmp/" DOWNLOADS_WANTED);
	auto_free char *path = path_join(work, "tmp/" DOWNLOADS_WANTED);
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, text, "\n");
	strvec_each (line, &lines) {
		auto_free char *shown = url_shown(line);
		if (text_is_made_of(shown, URL_CHARACTERS))
			strvec_push_new(urls, shown);
	}
	unlink(path);
}

/* Another of the URLs that CMake was given for a download is only a mirror of the first. */
static bool is_mirror(const char *declared, const char *url)
{
	auto_free char *later = xasprintf(";%s", url);
	return strstr(declared, later) != NULL;
}

void wants_find(struct wants *wants, const struct failed_step *step)
{
	auto_clear(strvec) struct strvec unanswered = STRVEC_INIT;
	wants_take_unanswered(&unanswered, step->work);
	bool lacks_network = matches(step->context, NO_NETWORK);
	find_declared(wants, step, lacks_network);
	array_each (want, wants)
		want->needs_other_cmake =
			step->cmake_is_pips && !want->is_git && !want->content_name;
	find_wraps(wants, step, lacks_network);
	find_commands(wants, step, lacks_network);
	if (lacks_network)
		find_complaints(wants, step);
	auto_free char *declared = read_in_work(step->work, "tmp/" DOWNLOADS_DECLARED);
	strvec_each (url, &unanswered) {
		struct want *want = is_mirror(declared, url) ? NULL : add_want(wants, url);
		if (want)
			want->is_silent = !lacks_network;
	}
	strvec_each (url, step->passed_over) {
		struct want *want = add_want(wants, url);
		if (want)
			want->is_silent = true;
	}
}

void wants_clear(struct wants *wants)
{
	array_each (want, wants) {
		cleanup_free(&want->url);
		cleanup_free(&want->rev);
		cleanup_free(&want->sha256);
		cleanup_free(&want->content_name);
		cleanup_free(&want->path);
		cleanup_free(&want->tool);
	}
	cleanup_free(&wants->items);
	wants->count = 0;
}
