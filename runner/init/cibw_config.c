#include "init/cibw_config.h"

#include <stdlib.h>

#include "config/profile.h"
#include "config/toml.h"
#include "util/file.h"
#include "util/text.h"
#include "util/url.h"

enum { FILE_LIMIT = 2 << 20, GLOBS_LIMIT = 4096, QUOTE_LIMIT = 160 };

static bool is_option_of(const char *kind, const char *option)
{
	return profile_matches(profile("cibuildwheel", "options"), kind, option);
}

static void note(struct strvec *notes, const char *option, const char *what, const char *why)
{
	auto_free char *scrubbed = url_scrubbed(what ? what : "");
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, scrubbed, " \t\r\n");
	auto_free char *quote = strvec_join(&words, " ");
	size_t length = strnlen(quote, QUOTE_LIMIT);
	auto_clear(strbuf) struct strbuf line = STRBUF_INIT;
	strbuf_addf(&line, "%s: %.*s%s%s%s", option, (int)length, quote, quote[length] ? "..." : "",
		    length ? ": " : "", why);
	/* It becomes a comment, which a line break would end. */
	strbuf_replace(&line, "\n", " ");
	auto_free char *printable = text_printable(line.data, line.len);
	strvec_push_new(notes, printable);
}

void cibw_lose(struct cibw_config *config, const char *option, const char *what, const char *why)
{
	note(&config->lost, option, what, why);
}

void cibw_spare(struct cibw_config *config, const char *option, const char *what, const char *why)
{
	note(&config->needless, option, what, why);
}

/* A new array of the tables that hold options, the weakest first. Overrides have a `select`. */
static json_t *all_tables(const struct cibw_config *config)
{
	json_t *tables = json_array();
	json_array_append(tables, config->table);
	json_array_append(tables, json_object_get(config->table, "linux"));
	json_array_extend(tables, json_object_get(config->table, "overrides"));
	return tables;
}

static bool is_text_or_list(const json_t *value)
{
	size_t i;
	json_t *item;
	json_array_foreach (value, i, item)
		if (json_is_array(item) || json_is_object(item))
			return false;
	return !json_is_object(value);
}

static int check_option(const char *name, const json_t *value, struct error *err)
{
	bool takes_table = is_option_of("tables", name);
	if (takes_table && json_is_array(value) && !text_ends_with(name, "environment"))
		return fail_usage(err, "'%s' must be text or a table", name);
	if (!takes_table || !json_is_object(value))
		return is_text_or_list(value)
			       ? 0
			       : fail_usage(err, "'%s' must be text or a list of texts", name);
	const char *key;
	json_t *member;
	json_each (value, key, member)
		if (!is_text_or_list(member))
			return fail_usage(err,
					  "'%s' in '%s' is a table; a key with dots needs quotes",
					  key, name);
	return 0;
}

static int check_types(const struct cibw_config *config, struct error *err)
{
	const json_t *overrides = json_object_get(config->table, "overrides");
	size_t i;
	json_t *table, *value;
	if (overrides && !json_is_array(overrides))
		return fail_usage(err, "write each override as [[tool.cibuildwheel.overrides]]");
	json_array_foreach (overrides, i, table)
		if (!json_object_get(table, "select"))
			return fail_usage(err, "override %zu has no 'select'", i + 1);
	auto_json json_t *tables = all_tables(config);
	json_array_foreach (tables, i, table) {
		if (!json_is_object(table))
			return fail_usage(err, "tool.cibuildwheel and its 'linux' must be tables");
		const char *name;
		json_each (table, name, value)
			if (is_option_of("read", name) && check_option(name, value, err) < 0)
				return -1;
	}
	return 0;
}

/* Leaves `document` NULL for a file that is absent, or is broken and has no such settings. */
static int read_file(json_t **document, struct tree *tree, const char *path, struct error *err)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (!tree_read_file(tree, path, FILE_LIMIT, &text))
		return 0;
	struct error problem = ERROR_INIT;
	*document = toml_parse(path, text.data, text.len, &problem);
	if (*document || !(strstr(path, "cibuildwheel") || strstr(text.data, "cibuildwheel")))
		return 0;
	*err = problem;
	return fail_advise(err,
			   "Mend the file, so that its settings for cibuildwheel can be read.");
}

int cibw_config_read(struct cibw_config *config, struct tree *tree, const char *dir,
		     struct error *err)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	strvec_push_owned(&paths, path_join(dir, "cibuildwheel.toml"));
	strvec_push_new(&paths, "cibuildwheel.toml");
	strvec_push_owned(&paths, path_join(dir, "pyproject.toml"));
	strvec_each (path, &paths) {
		auto_json json_t *document = NULL;
		if (read_file(&document, tree, path, err) < 0)
			return -1;
		json_t *table = toml_get(document, "tool.cibuildwheel");
		bool is_pyproject = text_ends_with(path, "pyproject.toml");
		if (is_pyproject)
			config->pyproject = json_incref(document);
		if (document && !table && !is_pyproject)
			return fail_usage(err, "%s has no [tool.cibuildwheel] table", path);
		if (table && config->table) {
			cibw_lose(config, path, NULL, "cibuildwheel too reads only one file");
		} else if (table) {
			config->table = json_incref(table);
			config->file = xstrdup(path);
		}
	}
	if (config->table && check_types(config, err) < 0)
		return fail_wrap(err, "%s", config->file);
	return 0;
}

void cibw_config_clear(struct cibw_config *config)
{
	cleanup_free(&config->file);
	json_decrefp(&config->table);
	json_decrefp(&config->pyproject);
	strvec_clear(&config->lost);
	strvec_clear(&config->needless);
}

void cibw_add_texts(struct strvec *texts, const json_t *value)
{
	if (json_is_boolean(value))
		strvec_push(texts, json_is_true(value) ? "True" : "False");
	if (json_is_string(value))
		strvec_push(texts, json_string_value(value));
	size_t i;
	json_t *item;
	json_array_foreach (value, i, item)
		cibw_add_texts(texts, item);
}

/* Pushes what stands between a pair of braces: the items of a,b or the numbers of 9..12. */
static void list_alternatives(struct strvec *items, const char *inside)
{
	auto_clear(strvec) struct strvec ends = STRVEC_INIT;
	strvec_split(&ends, inside, ".");
	if (ends.count == 2 && strstr(inside, "..") && text_is_made_of(inside, DIGITS ".")) {
		long last = strtol(ends.items[1], NULL, 10);
		long count = last - strtol(ends.items[0], NULL, 10);
		for (long i = 0; i <= count && i < GLOBS_LIMIT; i++)
			strvec_pushf(items, "%ld", last - i);
		return;
	}
	do {
		size_t length = strcspn(inside, ",");
		strvec_push_owned(items, xstrndup(inside, length));
		inside += length;
	} while (*inside++);
}

/* Expands the innermost braces first, which gives the same globs in another order. */
static void expand_braces(struct strvec *globs, const char *pattern)
{
	auto_clear(strvec) struct strvec waiting = STRVEC_INIT;
	strvec_push(&waiting, pattern);
	for (size_t i = 0; i < waiting.count && waiting.count < 4 * GLOBS_LIMIT; i++) {
		const char *text = waiting.items[i], *close = strchr(text, '}');
		const char *open = close ? memrchr(text, '{', close - text) : NULL;
		if (!open) {
			strvec_push(globs, text);
			continue;
		}
		auto_free char *inside = xstrndup(open + 1, close - open - 1);
		auto_clear(strvec) struct strvec items = STRVEC_INIT;
		list_alternatives(&items, inside);
		strvec_each (item, &items)
			strvec_pushf(&waiting, "%.*s%s%s", (int)(open - text), text, item,
				     close + 1);
	}
}

static void add_globs(struct strvec *globs, const json_t *value)
{
	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	auto_clear(strvec) struct strvec patterns = STRVEC_INIT;
	cibw_add_texts(&texts, value);
	strvec_each (text, &texts)
		strvec_split(&patterns, text, " \t\n");
	strvec_each (pattern, &patterns)
		expand_braces(globs, pattern);
}

static bool applies(const json_t *table, const char *identifier)
{
	const json_t *select = json_object_get(table, "select");
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	add_globs(&globs, select);
	return !select || (identifier && strvec_matches(&globs, identifier));
}

/* Whether the table's `inherit` has that rule for the option. As text it is "a; b: prepend". */
static bool inherits(const json_t *table, const char *option, const char *rule)
{
	const json_t *inherit = json_object_get(table, "inherit");
	auto_clear(strvec) struct strvec entries = STRVEC_INIT;
	strvec_split(&entries, json_string_value(inherit), ";");
	strvec_each (entry, &entries) {
		auto_clear(strvec) struct strvec words = STRVEC_INIT;
		strvec_split(&words, entry, ": \t\n");
		if (words.count && same(words.items[0], option))
			return same(words.count > 1 ? words.items[1] : "append", rule);
	}
	return same(json_get_text(inherit, option), rule);
}

json_t *cibw_values(const struct cibw_config *config, const char *option, const char *identifier)
{
	json_t *values = json_array();
	auto_json json_t *tables = all_tables(config);
	size_t i;
	json_t *table;
	json_array_foreach (tables, i, table) {
		json_t *value = json_object_get(table, option);
		if (!value || !applies(table, identifier))
			continue;
		bool appends = inherits(table, option, "append");
		if (!appends && !inherits(table, option, "prepend"))
			json_array_clear(values);
		json_array_insert(values, appends ? json_array_size(values) : 0, value);
	}
	return values;
}

void cibw_texts(struct strvec *texts, const struct cibw_config *config, const char *option,
		const char *identifier)
{
	auto_json json_t *values = cibw_values(config, option, identifier);
	cibw_add_texts(texts, values);
}

void cibw_globs(struct strvec *globs, const struct cibw_config *config, const char *option)
{
	auto_json json_t *values = cibw_values(config, option, NULL);
	add_globs(globs, values);
}

static char *joined_texts(const json_t *value)
{
	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	cibw_add_texts(&texts, value);
	return strvec_join(&texts, " ");
}

static void note_option(struct cibw_config *config, const char *name, const json_t *value)
{
	const char *lost = profile_value(profile("cibuildwheel", "not carried over"), name);
	const char *needless = profile_value(profile("cibuildwheel", "not needed"), name);
	auto_free char *text = joined_texts(value);
	if (needless) {
		cibw_spare(config, name, text, needless);
	} else if (lost) {
		cibw_lose(config, name, text, lost);
	} else if (is_option_of("elsewhere", name)) {
		cibw_lose(config, name, NULL, "it is for another platform");
	} else {
		auto_clear(strvec) struct strvec known = STRVEC_INIT;
		profile_list(&known, profile("cibuildwheel", "options"), "read");
		const char *nearest = text_nearest(name, &known);
		auto_free char *guess =
			xasprintf("unknown option (did you mean '%s'?)", nearest ? nearest : "");
		cibw_lose(config, name, NULL, nearest ? guess : "unknown option");
	}
}

static void note_options(struct cibw_config *config, const json_t *table)
{
	const char *name;
	json_t *value;
	json_each (table, name, value) {
		bool is_structure = same(name, "linux") || same(name, "overrides") ||
				    same(name, "select") || same(name, "inherit");
		if (json_object_get(table, "select") && is_option_of("global", name))
			cibw_spare(config, name, NULL,
				   "cibuildwheel too ignores it in an override");
		else if (!is_structure && !is_option_of("read", name))
			note_option(config, name, value);
	}
}

void cibw_note_unread(struct cibw_config *config, const struct strvec *identifiers)
{
	auto_json json_t *tables = all_tables(config);
	size_t i;
	json_t *table;
	json_array_foreach (tables, i, table) {
		bool is_used = false;
		strvec_each (identifier, identifiers)
			is_used = is_used || applies(table, identifier);
		auto_free char *select = joined_texts(json_object_get(table, "select"));
		if (is_used)
			note_options(config, table);
		else
			cibw_lose(config, "overrides", select, "it selects no cell of this recipe");
	}
}
