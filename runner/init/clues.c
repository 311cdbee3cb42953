#include "init/clues.h"

#include <regex.h>

#include "config/profile.h"
#include "init/folders.h"
#include "init/unconditional.h"
#include "inspect/additions.h"
#include "util/file.h"
#include "util/pathset.h"
#include "util/text.h"

enum { FILE_LIMIT = 2 << 20 };

struct pattern {
	const struct ini_section *clue;
	regex_t regex;
	struct strvec files, paths, words;
	const char *gives; /* NULL if one match is all that is wanted. */
	bool only_main, only_sure;
	bool is_done;
};

struct reading {
	struct scan *scan;
	const struct strvec *paths;
	struct pattern *items;
	size_t count;
	struct pathset needs;	/* Those that have been looked up. */
	struct strvec included; /* The libraries whose headers are included. */
	struct strvec optional; /* The words in the names of options, in lower case. */
};

static void reading_clear(struct reading *reading)
{
	array_each (pattern, reading) {
		regfree(&pattern->regex);
		strvec_clear(&pattern->files);
		strvec_clear(&pattern->paths);
		strvec_clear(&pattern->words);
	}
	cleanup_free(&reading->items);
	pathset_clear(&reading->needs);
	strvec_clear(&reading->included);
	strvec_clear(&reading->optional);
}

/* A header that the project has itself comes from no library. */
static bool is_own_header(const struct strvec *paths, const char *name)
{
	strvec_each (path, paths)
		if (same(path_name(path), path_name(name)))
			return true;
	return false;
}

static void take_header(struct reading *reading, const char *header)
{
	if (pathset_has(&reading->needs, header))
		return;
	pathset_add(&reading->needs, header);
	auto_free char *need = xasprintf("<%s>", header);
	const char *library = addition_provider("libraries", need);
	if (library && !is_own_header(reading->paths, header))
		strvec_push_new(&reading->included, library);
}

static void take_option_name(struct reading *reading, const char *name)
{
	auto_free char *lowered = text_lowered(name);
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, lowered, "_-");
	strvec_each (word, &words)
		strvec_push_new(&reading->optional, word);
}

static void take_archs(struct scan *scan, const char *line)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, line, " \t=,\"'[");
	strvec_each (word, &words) {
		const char *rest = text_after(word, "sm_");
		auto_free char *number = rest ? xstrndup(rest, strspn(rest, DIGITS)) : NULL;
		if (number && *number)
			strvec_push_new(&scan->archs, number);
	}
}

static void take_match(struct reading *reading, const struct pattern *pattern, const char *path,
		       const char *match)
{
	struct scan *scan = reading->scan;
	const char *gives = pattern->gives;
	const char *form = profile_value(pattern->clue, "form");
	auto_clear(strbuf) struct strbuf formed = STRBUF_INIT;
	strbuf_adds(&formed, form ? form : "{1}");
	strbuf_replace(&formed, "{1}", match);
	const char *item = formed.data;

	if (same(gives, "header"))
		take_header(reading, item);
	else if (same(gives, "optional part"))
		take_option_name(reading, item);
	else if (same(gives, "library"))
		scan_add_library(scan, item);
	else if (same(gives, "package") && !scan_add_library(scan, item))
		scan_add_package(scan, item);
	else if (same(gives, "tool"))
		strvec_push_new(&scan->tools, item);
	else if (same(gives, "option"))
		strvec_push_new(&scan->options, item);
	else if (same(gives, "definition"))
		strvec_push_new(&scan->definitions, item);
	else if (same(gives, "archs"))
		take_archs(scan, item);
	else if (same(gives, "arch variable"))
		strvec_push_new(&scan->arch_variables, item);
	else if (same(gives, "least cuda"))
		scan_raise(&scan->least_cuda, item);
	else if (same(gives, "cmake folder"))
		replace_text(&scan->cmake_dir, path_join(scan->dir, item));
	else if (same(gives, "module"))
		strvec_push_new(&scan->modules, item);
	else if (same(gives, "program") && !strvec_has(&scan->programs, path))
		strvec_push(&scan->programs, path);
}

static void take_all_matches(struct reading *reading, struct pattern *pattern, const char *path,
			     const char *text)
{
	regmatch_t match[2];
	int flags = 0;
	while (regexec(&pattern->regex, text, COUNT(match), match, flags) == 0) {
		strvec_push_new(&reading->scan->clues, pattern->clue->name);
		if (!pattern->gives) {
			pattern->is_done = true;
			return;
		}
		const regmatch_t *group = &match[1];
		auto_free char *first = group->rm_so < 0 ? xstrdup("")
							 : xstrndup(text + group->rm_so,
								    group->rm_eo - group->rm_so);
		take_match(reading, pattern, path, first);
		/* An empty match at the start would be found again and again. */
		if (!match[0].rm_eo)
			break;
		text += match[0].rm_eo;
		flags = REG_NOTBOL;
	}
}

/* A search for plain text is far quicker than one for a pattern. */
static bool may_match(const struct pattern *pattern, const char *text)
{
	strvec_each (word, &pattern->words)
		if (strstr(text, word))
			return true;
	return !pattern->words.count;
}

static void read_one(struct reading *reading, struct tree *tree, const char *path, bool is_main)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	const char *inner =
		same(reading->scan->dir, ".") ? path : path_below(path, reading->scan->dir);
	array_each (pattern, reading) {
		if (pattern->is_done || (pattern->only_main && !is_main))
			continue;
		bool applies = strvec_matches(&pattern->files, path_name(path)) ||
			       (inner && strvec_matches(&pattern->paths, inner));
		if (!applies)
			continue;
		/* The file is read only once a clue applies to it. */
		if (!text.len && !tree_read_file(tree, path, FILE_LIMIT, &text))
			return;
		if (!may_match(pattern, text.data))
			continue;
		auto_free char *sure = NULL;
		if (pattern->only_sure)
			sure = same(pattern->gives, "header") ? unconditional_includes(text.data)
							      : unconditional_make_lines(text.data);
		take_all_matches(reading, pattern, path, sure ? sure : text.data);
	}
}

static void add_pattern(struct reading *reading, const struct ini_section *clue)
{
	struct pattern *pattern = array_push(reading);
	pattern->clue = clue;
	pattern->gives = profile_value(clue, "gives");
	pattern->only_main = same(profile_value(clue, "only_main"), "yes");
	pattern->only_sure = same(profile_value(clue, "only_sure"), "yes");
	profile_list(&pattern->files, clue, "files");
	profile_list(&pattern->paths, clue, "paths");
	profile_list(&pattern->words, clue, "words");
	if (regcomp(&pattern->regex, profile_value(clue, "pattern"), REG_EXTENDED | REG_NEWLINE))
		bug("the pattern of [%s] does not compile", clue->name);
}

/* Whether the main build surely compiles the files of a folder, as far as its name tells. */
static bool is_main_folder(const struct scan *scan, const char *dir)
{
	if (same(scan->system, "loose"))
		return true;
	const char *relative = folder_relative(dir, scan->dir);
	return !folder_is_foreign(relative) && (!scan->has_main_cuda || !folder_is_extra(relative));
}

void clues_find(struct scan *scan, struct tree *tree, const struct strvec *paths)
{
	auto_clear(reading) struct reading reading = {.scan = scan, .paths = paths};
	array_each (clue, profile_file("clues")) {
		bool is_due = scan->system ? profile_matches(clue, "systems", scan->system)
					   : !profile_value(clue, "systems");
		if (is_due)
			add_pattern(&reading, clue);
	}
	auto_free char *last_dir = NULL;
	bool is_main = true;
	strvec_each (path, paths) {
		auto_free char *dir = path_dir(path);
		if (scan->system && !same(dir, last_dir)) {
			is_main = is_main_folder(scan, dir);
			replace_text(&last_dir, take_ptr(&dir));
		}
		read_one(&reading, tree, path, is_main);
	}
	/* A library that an option is named for is included only by files that may not be built. */
	strvec_each (library, &reading.included)
		if (!strvec_has(&reading.optional, library))
			strvec_push_new(&scan->libraries, library);
}
