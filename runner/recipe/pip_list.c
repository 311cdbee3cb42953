#include "recipe/pip_list.h"

#include <ctype.h>

#include "config/inifile.h"
#include "config/scalar.h"
#include "recipe/pip_item.h"
#include "recipe/requirements_file.h"
#include "recipe/torch.h"
#include "recipe/value.h"
#include "util/file.h"
#include "util/url.h"

#define BLANKS " \t"

/* Where an entry of the list stands. */
struct place {
	struct strvec *items;
	const char *recipe_dir;
	const char *file;	   /* A requirements file; NULL for the recipe. */
	const struct place *outer; /* The place that named the file. */
	bool constrains;
};

static int add_entry(const struct place *place, const char *entry, struct error *err);

/* The value of "-r x", "-rx", "--requirement x" or "--requirement=x"; NULL for another entry. */
static char *option_value(const char *entry, const char *short_name, const char *long_name)
{
	const char *rest = text_after(entry, long_name);
	if (rest && !strchr(BLANKS "=", *rest))
		return NULL;
	if (!rest)
		rest = text_after(entry, short_name);
	return rest ? scalar_text(rest + strspn(rest, BLANKS "=")) : NULL;
}

static char *dir_of(const struct place *place)
{
	return place->file ? path_dir(place->file) : xstrdup(place->recipe_dir);
}

static bool is_within(const struct place *place, const char *path)
{
	auto_free char *real = path_absolute(path);
	for (; place && place->file; place = place->outer) {
		auto_free char *open_file = path_absolute(place->file);
		if (same(open_file, real))
			return true;
	}
	return false;
}

static int add_file(const struct place *place, const char *name, bool constrains, struct error *err)
{
	if (!*name)
		return fail_usage(err, "-r and -c need a file, as in '-r requirements.txt'");
	if (url_is_remote(name))
		return fail_usage(err, "%s is not on this machine; download it, and name the file",
				  name);
	auto_free char *dir = dir_of(place);
	auto_free char *path = scalar_path(name, dir);
	if (is_within(place, path))
		return fail_usage(err, "%s includes itself", path);
	auto_clear(requirements_file) struct requirements_file file = {0};
	if (requirements_file_read(&file, path, err) < 0)
		return -1;
	const struct place inner = {.items = place->items,
				    .recipe_dir = place->recipe_dir,
				    .file = path,
				    .outer = place,
				    .constrains = constrains};
	array_each (line, &file)
		if (add_entry(&inner, line->text, err) < 0)
			return fail_wrap(err, "%s:%d", path, line->number);
	return 0;
}

static int add_option(const struct place *place, const char *entry, struct error *err)
{
	auto_free char *requirements = option_value(entry, "-r", "--requirement");
	if (requirements)
		return add_file(place, requirements, false, err);
	auto_free char *constraints = option_value(entry, "-c", "--constraint");
	if (constraints)
		return add_file(place, constraints, true, err);
	/* These ask for what locking does anyway. */
	if (same(entry, "--require-hashes") || same(entry, "--prefer-binary"))
		return 0;

	/* Only the option's name is repeated, since its value may hold a token. */
	auto_free char *name = xstrndup(entry, entry[1] == '-' ? strcspn(entry, BLANKS "=") : 2);
	auto_clear(strvec) struct strvec of_indexes = STRVEC_INIT;
	strvec_pushl(&of_indexes, "-i", "--index-url", "--extra-index-url", "-f", "--find-links",
		     "--no-index", "--trusted-host", NULL);
	if (strvec_has(&of_indexes, name))
		return fail_usage(err,
				  "'%s' cannot be used here; remove it, and name another index "
				  "in 'pip_index'",
				  name);
	if (same(name, "-e") || same(name, "--editable"))
		return fail_usage(
			err,
			"'%s' cannot be pinned; write '.' or '.[EXTRA]' for what the project "
			"itself needs, or build the package's wheel and name that file",
			name);
	if (same(name, "--pre"))
		return fail_usage(err, "'--pre' cannot be used here; name the pre-release in its "
				       "requirement, as in 'numpy>=2.0rc1'");
	return fail_usage(err, "pip's option '%s' cannot be used here; remove it", name);
}

static int check_requirement(const char *text, struct error *err)
{
	if (strchr(text, '@') || strstr(text, "://"))
		return fail_usage(err,
				  "'%s' is not a requirement that a lock can hold, since it has an "
				  "address; require it by name, or name its wheel by a path",
				  text);
	auto_clear(strvec) struct strvec parsed = STRVEC_INIT;
	if (value_requirements(&parsed, text, err) < 0)
		return -1;
	if (parsed.count != 1 || !same(parsed.items[0], text))
		return fail_usage(err, "'%s' is not one requirement; write one on each line", text);
	return 0;
}

/* Appends "--hash=sha256:A --hash sha256:B" in the spelling of an item. */
static int add_hashes(struct strbuf *item, const char *options, struct error *err)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	auto_clear(strvec) struct strvec hashes = STRVEC_INIT;
	auto_free char *lowered = text_lowered(options);
	strvec_split(&words, lowered, BLANKS "=");
	for (size_t i = 0; i < words.count; i += 2) {
		if (!same(words.items[i], "--hash"))
			return fail_usage(err, "only --hash may follow a requirement; remove '%s'",
					  words.items[i]);
		const char *hash =
			i + 1 < words.count ? text_after(words.items[i + 1], "sha256:") : NULL;
		if (!hash || !digest_is_valid(hash))
			return fail_usage(err,
					  "--hash needs 'sha256:' and 64 hexadecimal digits, as "
					  "'pip hash FILE' prints them");
		strvec_push_new(&hashes, hash);
	}
	strvec_sort(&hashes);
	strvec_each (hash, &hashes)
		strbuf_addf(item, PIP_ITEM_HASH "%s", hash);
	return 0;
}

static int add_requirement(const struct place *place, const char *entry, struct error *err)
{
	const char *constraint = text_after(entry, PIP_ITEM_CONSTRAINT);
	if (constraint)
		entry = constraint;
	const char *options = strstr(entry, "--");
	while (options && options > entry && !isblank((unsigned char)options[-1]))
		options = strstr(options + 1, "--");
	auto_free char *requirement =
		text_trimmed(entry, options ? (size_t)(options - entry) : strlen(entry));
	if (check_requirement(requirement, err) < 0)
		return -1;
	auto_clear(strbuf) struct strbuf item = STRBUF_INIT;
	if (constraint || place->constrains)
		strbuf_adds(&item, PIP_ITEM_CONSTRAINT);
	strbuf_adds(&item, requirement);
	if (options && text_after(options - 1, PIP_ITEM_WHEEL))
		strbuf_adds(&item, options - 1);
	else if (options && add_hashes(&item, options, err) < 0)
		return -1;
	strvec_push_new(place->items, item.data);
	return 0;
}

/* The end of the path in "dist/a-1-py3-none-any.whl[extra]; marker"; NULL for another entry. */
static const char *end_of_wheel(const char *entry)
{
	if (strstr(entry, PIP_ITEM_WHEEL) || strstr(entry, "://") || strstr(entry, " @"))
		return NULL;
	for (const char *at = strstr(entry, ".whl"); at; at = strstr(at + 1, ".whl"))
		if (strchr(BLANKS "[;\"'", at[4]))
			return at + 4 + strspn(at + 4, "\"'");
	return NULL;
}

/* The file need not be there: once it is pinned, a mirror may have it. */
static int add_wheel(const struct place *place, const char *entry, const char *end,
		     struct error *err)
{
	auto_free char *quoted = xstrndup(entry, end - entry);
	auto_free char *path = scalar_text(quoted);
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, path_name(path), "-");
	if (parts.count < 5 || strpbrk(path_name(path), "*?"))
		return fail_usage(err,
				  "'%s' is not a wheel's whole name, such as "
				  "own-1.0-py3-none-any.whl",
				  path_name(path));
	auto_free char *name = requirement_name(parts.items[0]);
	end += strspn(end, BLANKS);
	int extras = *end == '[' && strchr(end, ']') ? (int)(strchr(end, ']') + 1 - end) : 0;
	const char *marker = end + extras + strspn(end + extras, BLANKS);
	if (*marker && *marker != ';')
		return fail_usage(err, "only extras and a marker may follow %s", path_name(path));
	auto_free char *item = xasprintf("%s%.*s==%s%s" PIP_ITEM_WHEEL "%s", name, extras, end,
					 parts.items[1], marker, path);
	return add_requirement(place, item, err);
}

static int add_path(const struct place *place, const char *entry, struct error *err)
{
	const char *extras = entry + (text_after(entry, "./") ? 2 : 1);
	bool has_extras = *extras == '[' && text_ends_with(extras, "]") &&
			  text_is_made_of(extras, LETTERS DIGITS BLANKS "[]._-,");
	if (*entry != '.' || (*extras && !has_extras) || place->constrains)
		return fail_usage(err,
				  "'%s' is not a requirement, a wheel or the project's own "
				  "'.[EXTRA]'; build its wheel and name that file, or "
				  "require it by name",
				  entry);
	auto_free char *item = xasprintf(".%s", extras);
	strvec_push_new(place->items, item);
	return 0;
}

static int add_entry(const struct place *place, const char *entry, struct error *err)
{
	if (*entry == '-' && !text_after(entry, PIP_ITEM_CONSTRAINT))
		return add_option(place, entry, err);
	const char *end = end_of_wheel(entry);
	if (end)
		return add_wheel(place, entry, end, err);
	if (strchr("./~", *entry) || text_ends_with(entry, ".tar.gz"))
		return strstr(entry, "://") ? check_requirement(entry, err)
					    : add_path(place, entry, err);
	return add_requirement(place, entry, err);
}

/* In the recipe, unlike in a file, commas may part the entries of a line. */
static int add_recipes_line(const struct place *place, const char *line, struct error *err)
{
	if (strstr(line, PIP_ITEM_WHEEL))
		return add_entry(place, line, err);
	auto_free char *uncommented = xstrndup(line, strcspn(line, "#"));
	const char *rest = uncommented + strspn(uncommented, "," BLANKS);
	while (*rest) {
		size_t length = value_requirement_length(rest);
		auto_free char *entry = text_trimmed(rest, length);
		if (add_entry(place, entry, err) < 0)
			return -1;
		rest += length + strspn(rest + length, "," BLANKS);
	}
	return 0;
}

int pip_list_parse(struct strvec *items, const char *value, const char *dir, struct error *err)
{
	const struct place place = {.items = items, .recipe_dir = dir};
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	/* Remove passwords first: one with a '#' or a comma would be split, and then quoted. */
	auto_free char *scrubbed = url_scrubbed(value);
	ini_list(&lines, scrubbed, "\n");
	strvec_each (line, &lines)
		if (add_recipes_line(&place, line, err) < 0)
			return -1;
	strvec_sort(items);
	return 0;
}
