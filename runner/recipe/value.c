#include "recipe/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "config/scalar.h"
#include "recipe/toolkit.h"
#include "util/file.h"
#include "util/url.h"

static void lowered_list(struct strvec *items, const char *value, const char *separators)
{
	auto_free char *lowered = text_lowered(value);
	ini_list(items, lowered, separators);
}

/* "90a+ptx" from sm_90a+ptx, 9.0a+ptx and the like; NULL if the word is no arch. */
static char *parse_arch(const char *word)
{
	if (text_after(word, "sm_"))
		word += strlen("sm_");
	else if (text_after(word, "sm"))
		word += strlen("sm");
	size_t length = strspn(word, DIGITS ".");
	auto_free char *number = xstrndup(word, length);
	const char *dot = strchr(number, '.');
	if (!version_is_valid(number, 1, 2) || length < 2 || (dot && dot[2]))
		return NULL;
	const char *suffix = word + length;
	const char *after_letter = *suffix == 'a' || *suffix == 'f' ? suffix + 1 : suffix;
	if (*after_letter && !same(after_letter, "+ptx"))
		return NULL;
	return xasprintf("%.*s%s%s", (int)strcspn(number, "."), number, dot ? dot + 1 : "", suffix);
}

static int compare_archs(const void *a, const void *b)
{
	return version_compare(*(char *const *)a, *(char *const *)b);
}

int value_archs(struct strvec *items, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	lowered_list(&words, value, ",; \t\n");
	if (words.count == 1 && same(words.items[0], "none"))
		return 0;
	strvec_each (word, &words) {
		char *arch = parse_arch(word);
		if (!arch)
			return fail_usage(err,
					  "'%s' is not a GPU architecture (write it like 80, 8.0, "
					  "sm_80, 90a or 90+ptx, or 'none' alone)",
					  word);
		strvec_push_owned(&archs, arch);
	}
	strvec_each (arch, &archs) {
		auto_free char *with_ptx = xasprintf("%s+ptx", arch);
		if (!strvec_has(&archs, with_ptx))
			strvec_push_new(items, arch);
	}
	if (items->count)
		qsort(items->items, items->count, sizeof(char *), compare_archs);
	return 0;
}

static const char *library_named(const char *word)
{
	array_each (section, profile_file("libraries")) {
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		profile_list(&names, section, "also");
		profile_list(&names, section, "redist");
		if (same(section->name, word) || strvec_has(&names, word))
			return section->name;
	}
	return NULL;
}

static int refuse_library(const char *word, struct error *err)
{
	array_each (section, profile_file("unused"))
		if (profile_matches(section, "components", word))
			return fail_usage(err, "%s is of no use to a build: %s", word,
					  profile_value(section, "why"));
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	profile_section_names(&known, profile_file("libraries"));
	strvec_push(&known, "all");
	auto_free char *suggestion = text_suggestion(word, &known);
	return fail_usage(err, "unknown library '%s'%s", word, suggestion);
}

/*
 * The library that a version after this name belongs to: the library itself, or what it is the
 * static form of. NULL if it has no versions apart from the toolkit's.
 */
static const char *product_of(const char *name)
{
	const struct ini_section *library = profile("libraries", name);
	if (profile_value(library, "static"))
		name = profile_value(library, "needs");
	return profile_value(profile("libraries", name), "product") ? name : NULL;
}

int value_libraries(struct strvec *items, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec versions = STRVEC_INIT;
	lowered_list(&words, value, ",= \t\n");
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i], *next = words.items[i + 1];
		const char *name = same(word, "all") ? "all" : library_named(word);
		const char *version = next && isdigit((unsigned char)*next) ? next : NULL;
		if (version)
			i++;
		if (!name)
			return refuse_library(word, err);
		const char *product = product_of(name);
		if (version && !product)
			return fail_usage(err, "%s has the version of its toolkit; drop the '%s'",
					  name, version);
		if (version && !version_is_valid(version, 1, 4))
			return fail_usage(err, "'%s' is not a version of %s", version, name);
		if (strvec_has(&names, name))
			return fail_usage(err, "%s is listed twice", name);
		strvec_push(&names, name);
		if (!version)
			continue;
		const char *other = strvec_get(&versions, product);
		if (other && !same(other, version))
			return fail_usage(err, "%s is listed as both %s and %s", product, other,
					  version);
		strvec_set(&versions, product, version);
	}
	strvec_each (name, &names)
		if (!strvec_get(&versions, name))
			strvec_push(items, name);
	strvec_each (pair, &versions)
		strvec_pushf(items, "%.*s %s", (int)strcspn(pair, "="), pair,
			     strchr(pair, '=') + 1);
	strvec_sort(items);
	return 0;
}

#define OPERATORS "<>=!~"

static int parse_package(struct strvec *items, const char *item, struct error *err)
{
	size_t length = strspn(item, LETTERS DIGITS "_.+-");
	auto_clear(strbuf) struct strbuf version = STRBUF_INIT;
	const char *rest = item + length + strspn(item + length, " \t");
	size_t operator_length = strspn(rest, OPERATORS);
	/* One '=' means what a space means: any release of that series. */
	strbuf_add(&version, rest, operator_length == 1 && *rest == '=' ? 0 : operator_length);
	const char *number = rest + operator_length + strspn(rest + operator_length, " \t");
	strbuf_adds(&version, number);

	/* An item without a name, as the "<4" of "cmake >=3.20, <4", adds to the item before it. */
	bool has_name = length && *item != '-';
	bool adds_to_last = !length && operator_length && items->count;
	bool is_version =
		isdigit((unsigned char)*number) && text_is_made_of(number, LETTERS DIGITS "._*");
	if ((!has_name && !adds_to_last) || (*rest && !is_version))
		return fail_usage(err,
				  "'%s' is not a conda-forge package (write them like 'cmake, "
				  "fmt 11, ninja >=1.11', with commas between)",
				  item);
	if (has_name) {
		strvec_pushf(items, "%.*s%s%s", (int)length, item, *rest ? " " : "", version.data);
	} else {
		char **last = &items->items[items->count - 1];
		replace_text(last, xasprintf("%s%c%s", *last, strchr(*last, ' ') ? ',' : ' ',
					     version.data));
	}
	return 0;
}

int value_packages(struct strvec *items, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	lowered_list(&words, value, ",\n");
	strvec_each (word, &words)
		if (parse_package(items, word, err) < 0)
			return -1;
	strvec_sort(items);
	return 0;
}

size_t value_requirement_length(const char *line)
{
	const char *c = line;
	for (int depth = 0; *c && *c != ';'; c++) {
		if (*c == '[')
			depth++;
		else if (*c == ']')
			depth--;
		const char *next = c + 1 + strspn(c + 1, " \t");
		if (*c == ',' && !depth && (!*next || strchr(LETTERS "-./\"", *next)))
			return c - line;
	}
	return strlen(line);
}

/* Whether it is a name, perhaps with extras, versions or a marker; and no option, path or URL. */
static bool is_requirement(const char *item)
{
	const char *after = item + strspn(item, LETTERS DIGITS "._-");
	after += strspn(after, " \t");
	return isalnum((unsigned char)*item) && (!*after || strchr("[(;" OPERATORS, *after)) &&
	       !strchr(item, '@');
}

static int parse_requirements_line(struct strvec *items, const char *line, struct error *err)
{
	line += strspn(line, ", \t");
	while (*line) {
		size_t length = value_requirement_length(line);
		auto_free char *item = text_trimmed(line, length);
		if (!is_requirement(item))
			return fail_usage(err,
					  "'%s' is not a requirement such as 'numpy>=2'; write one "
					  "on each line, and name another index in 'pip_index'",
					  item);
		strvec_push_new(items, item);
		line += length + strspn(line + length, ", \t");
	}
	return 0;
}

int value_requirements(struct strvec *items, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	/* Remove passwords first: one with a '#' or a comma would be split, and then quoted. */
	auto_free char *scrubbed = url_scrubbed(value);
	ini_list(&lines, scrubbed, "\n");
	strvec_each (line, &lines) {
		auto_free char *without_comment = xstrndup(line, strcspn(line, "#"));
		if (parse_requirements_line(items, without_comment, err) < 0)
			return -1;
	}
	strvec_sort(items);
	return 0;
}

int value_modules(struct strvec *items, const char *value, struct error *err)
{
	ini_list(items, value, ", \t\n");
	strvec_each (module, items)
		if (!text_is_made_of(module, LETTERS DIGITS "._"))
			return fail_usage(err, "'%s' is not the name of a Python module", module);
	return 0;
}

int value_bundle(struct strvec *items, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	array_each (section, profile_file("python"))
		if (text_after(section->name, "nvidia "))
			strvec_push(&known, text_after(section->name, "nvidia "));
	strvec_push(&known, "torch");
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	ini_list(&words, value, ", \t\n");
	strvec_each (word, &words) {
		if (!strcasecmp(word, "cuda") || !strcasecmp(word, "driver"))
			return fail_usage(
				err,
				"the driver cannot be bundled: only the machine's own can work");
		int index = scalar_choice(word, (const char *const *)known.items, err);
		if (index < 0)
			return -1;
		strvec_push_new(items, known.items[index]);
	}
	return 0;
}

char *value_local_version(const char *value, struct error *err)
{
	auto_free char *written = scalar_text(value);
	auto_free char *version = text_lowered(*written == '+' ? written + 1 : written);
	for (char *c = version; *c; c++)
		if (strchr("-_+", *c))
			*c = '.';
	if (!text_is_made_of(version, LETTERS DIGITS ".") || *version == '.' ||
	    text_ends_with(version, ".") || strstr(version, "..")) {
		fail_usage(err,
			   "'%s' is not a local version: use letters and digits, with dots between",
			   written);
		return NULL;
	}
	return take_ptr(&version);
}

int value_cuda_versions(struct strvec *items, const char *item, struct error *err)
{
	struct toolkit toolkit;
	const char *dots = strstr(item, "..");
	if (!dots) {
		strvec_push(items, item);
		return toolkit_find(&toolkit, item, err);
	}
	auto_free char *first = xstrndup(item, dots - item);
	const char *last = dots + 2;
	if (!version_is_valid(first, 2, 2) || !version_is_valid(last, 2, 2) ||
	    version_compare(first, last) > 0)
		return fail_usage(err, "'%s' is not a range of minor versions, such as 11.8..12.6",
				  item);
	if (toolkit_find(&toolkit, first, err) < 0 || toolkit_find(&toolkit, last, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	strvec_push_new(&minors, first);
	strvec_push_new(&minors, last);
	strvec_each (minor, &minors)
		if (version_compare(minor, first) >= 0 && version_compare(minor, last) <= 0)
			strvec_push(items, minor);
	return 0;
}
