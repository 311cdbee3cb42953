#include "recipe/recipe.h"

#include <ctype.h>
#include <string.h>

#include "config/inifile.h"
#include "recipe/key_table.h"
#include "recipe/use.h"
#include "util/file.h"
#include "util/text.h"

#define NAME_CHARACTERS LETTERS DIGITS "_"

static int check_section(const char *section, struct error *err)
{
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	for (enum key key = 0; key < KEY_COUNT; key++)
		strvec_push_new(&known, key_section(key));
	if (strvec_has(&known, section))
		return 0;
	auto_free char *suggestion = text_suggestion(section, &known);
	return fail_usage(err, "unknown section [%.60s]%s", section, suggestion);
}

static int refuse_key(const char *section, const char *name, struct error *err)
{
	enum key elsewhere;
	if (key_find(NULL, name, &elsewhere))
		return fail_usage(err, "'%s' belongs in [%s]", name, key_section(elsewhere));
	if (!*section)
		return fail_usage(err, "'%s' comes before any [section]", name);
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (same(key_section(key), section) && key_name(key))
			strvec_push(&known, key_name(key));
	auto_free char *suggestion = text_suggestion(name, &known);
	return fail_usage(err, "unknown key '%s' in [%s]%s", name, section, suggestion);
}

static int check_chosen_name(const char *name, const char *what, struct error *err)
{
	if (!text_is_made_of(name, NAME_CHARACTERS) || isdigit((unsigned char)*name))
		return fail_usage(err, "'%s' cannot name %s: use letters, digits and '_'", name,
				  what);
	return 0;
}

static int check_axis_name(const char *name, struct error *err)
{
	enum key key;
	if (key_find("cuda", name, &key) || key_find("host", name, &key))
		return refuse_key("matrix", name, err);
	/* ${cuda} and ${cuda_nodot} are taken. */
	if (same(name, "cuda") || same(name, "cuda_nodot"))
		return fail_usage(err, "CUDA versions are listed as 'version' in [cuda]");
	return check_chosen_name(name, "an axis", err);
}

/* Sets the setting's key and name. Only the names of variables keep their case. */
static int identify(struct setting *setting, const char *section, const char *written,
		    struct error *err)
{
	if (same(section, "env")) {
		setting->key = KEY_VARIABLE;
		setting->name = xstrdup(written);
		return check_chosen_name(setting->name, "a variable", err);
	}
	setting->name = text_lowered(written);
	if (key_find(section, setting->name, &setting->key))
		return 0;
	if (!same(section, "matrix"))
		return refuse_key(section, setting->name, err);
	setting->key = KEY_AXIS;
	/* Before 0.4.0 an axis could have this name, and a manifest of then must still open. */
	if (!setting->line && same(setting->name, key_name(KEY_PLATFORM)))
		return 0;
	return check_axis_name(setting->name, err);
}

/* The name that the text starts with, in lower case. */
static char *leading_name(const char *text)
{
	auto_free char *written = xstrndup(text, strspn(text, NAME_CHARACTERS));
	return text_lowered(written);
}

/* Whether a continued line would have been a key or section, had it not been indented. */
static bool looks_misplaced(const struct setting *setting, const char *line)
{
	if (*line == '[') {
		struct error ignored = ERROR_INIT;
		auto_free char *section = leading_name(line + 1);
		return check_section(section, &ignored) == 0;
	}

	auto_free char *name = leading_name(line);
	const char *after = line + strlen(name), *separator = after + strspn(after, " \t");
	if (!*name || (*separator != '=' && *separator != ':') || separator[1] == '=')
		return false;
	if (setting->key == KEY_VARIABLE)
		return true;
	/* In a script, NAME=VALUE without spaces is an assignment; so it is for a backend. */
	bool has_assignments = key_table[setting->key].strip_comments == ini_script ||
			       setting->key == KEY_CONFIG_SETTINGS;
	bool is_spaced = separator > after || separator[1] == ' ';
	enum key key;
	return key_find(NULL, name, &key) && (is_spaced || !has_assignments);
}

/* Any text may follow the start of a here-document, or a line that ends in a backslash. */
static int check_continuation(const struct setting *setting, const char *raw, struct error *err)
{
	const char *heredoc = strstr(raw, "<<");
	for (const char *end = strchr(raw, '\n'); end; end = strchr(end + 1, '\n')) {
		if (heredoc && heredoc < end)
			break;
		const char *line = end + 1;
		if (end[-1] != '\\' && looks_misplaced(setting, line))
			return fail_usage(
				err,
				"'%.*s' is indented deeper than '%s', so it would be part "
				"of that value; line it up with '%s'",
				(int)strcspn(line, "\n"), line, setting->name, setting->name);
	}
	return 0;
}

/* What stands between a section's brackets. */
struct heading {
	char *section, *item, *glob;
	int line;
};

static void heading_clear(struct heading *heading)
{
	cleanup_free(&heading->section);
	cleanup_free(&heading->item);
	cleanup_free(&heading->glob);
}

static char *next_word(const char **text)
{
	size_t length = strcspn(*text, " \t");
	char *word = xstrndup(*text, length);
	*text += length + strspn(*text + length, " \t");
	return word;
}

static struct setting *push_setting(struct recipe *recipe, const struct heading *heading)
{
	struct setting *setting = array_push(recipe);
	*setting = (struct setting){.item = xstrdup(heading->item),
				    .glob = xstrdup(heading->glob),
				    .line = heading->line};
	return setting;
}

static int start_section(struct recipe *recipe, struct heading *heading, const char *text,
			 struct error *err)
{
	auto_free char *word = next_word(&text);
	heading->section = text_lowered(word);
	if (*word && check_section(heading->section, err) < 0)
		return -1;
	if (same(heading->section, "fetch")) {
		heading->item = next_word(&text);
		if (!text_is_made_of(heading->item, NAME_CHARACTERS ".+-") ||
		    strchr(".-", *heading->item))
			return fail_usage(err, "[fetch] needs a name of letters, digits and . _ + "
					       "-, as in [fetch fmt]");
	}
	if (same(heading->section, "use")) {
		heading->item = next_word(&text);
		if (!use_name_is_valid(heading->item))
			return fail_usage(err, "[use] needs a name of letters, digits and . _ + -, "
					       "as in [use kokkos]");
	}
	heading->glob = *text ? xstrdup(text) : NULL;

	if (same(heading->section, "cuda") && !recipe->cuda_line)
		recipe->cuda_line = heading->line;
	if (same(heading->section, "wheel")) {
		struct setting *setting = push_setting(recipe, heading);
		setting->key = KEY_WHEEL;
		setting->name = xstrdup("wheel");
		setting->value = xstrdup("yes");
	}
	return 0;
}

/* `seen` maps each key, with its section's whole heading, to the line that first set it. */
static int add_entry(struct recipe *recipe, const struct heading *heading,
		     const struct ini_entry *entry, json_t *seen, struct error *err)
{
	struct setting *setting = push_setting(recipe, heading);
	if (identify(setting, heading->section, entry->key, err) < 0)
		return -1;
	setting->value = key_table[setting->key].strip_comments(entry->value);
	setting->line = entry->line;

	auto_free char *identity =
		xasprintf("%s %s %s %s", heading->section, heading->item ? heading->item : "",
			  setting->name, heading->glob ? heading->glob : "");
	json_t *earlier = json_object_get(seen, identity);
	if (earlier)
		return fail_usage(err, "'%s' is set again; the first is on line %d", setting->name,
				  (int)json_integer_value(earlier));
	json_object_set_new(seen, identity, json_integer(entry->line));
	return check_continuation(setting, entry->value, err);
}

/* [bundle] alone means `enabled = yes`. The section's settings start at the index `first`. */
static void enable_bundle(struct recipe *recipe, const struct heading *heading, size_t first)
{
	for (size_t i = first; i < recipe->count; i++)
		if (recipe->items[i].key == KEY_BUNDLE)
			return;
	struct setting *setting = push_setting(recipe, heading);
	setting->key = KEY_BUNDLE;
	setting->name = xstrdup(key_name(KEY_BUNDLE));
	setting->value = xstrdup("yes");
}

static int add_section(struct recipe *recipe, const struct ini_section *section, json_t *seen,
		       struct error *err)
{
	auto_clear(heading) struct heading heading = {.line = section->line};
	if (start_section(recipe, &heading, section->name, err) < 0)
		return fail_wrap(err, "%s:%d", recipe->path, section->line);
	if (same(heading.section, "use") && !section->count)
		return fail_usage(err, "%s:%d: [use %s] needs a 'recipe' or a 'path'", recipe->path,
				  section->line, heading.item);
	size_t first = recipe->count;
	array_each (entry, section)
		if (add_entry(recipe, &heading, entry, seen, err) < 0)
			return fail_wrap(err, "%s:%d", recipe->path, entry->line);
	if (same(heading.section, "bundle"))
		enable_bundle(recipe, &heading, first);
	return 0;
}

static void set_path(struct recipe *recipe, const char *path)
{
	const char *name = path_name(path);
	recipe->path = xstrdup(path);
	recipe->dir = path_dir(path);
	recipe->stem = xstrdup(name);
	if (text_ends_with(name, ".ini"))
		recipe->stem[strlen(name) - strlen(".ini")] = '\0';
}

static int add_file(struct recipe *recipe, const struct inifile *file, struct error *err)
{
	auto_json json_t *seen = json_object();
	array_each (section, file)
		if (add_section(recipe, section, seen, err) < 0)
			return -1;
	return 0;
}

int recipe_parse(struct recipe *recipe, const char *path, const char *text, size_t length,
		 struct error *err)
{
	set_path(recipe, path);
	auto_clear(inifile) struct inifile file = {0};
	if (inifile_parse(&file, path, text, length, err) < 0)
		return -1;
	return add_file(recipe, &file, err);
}

int recipe_load(struct recipe *recipe, const char *path, struct error *err)
{
	auto_free char *name = path_is_dir(path) ? path_join(path, "recipe.ini") : xstrdup(path);
	set_path(recipe, name);
	auto_clear(inifile) struct inifile file = {0};
	if (inifile_load(&file, name, err) == 0)
		return add_file(recipe, &file, err);
	if (err->errnum == ENOENT)
		fail_advise(err, "Name a recipe file, or let 'cudabox init' write recipe.ini.");
	return -1;
}

/* `members` is an object, or for [env] and [matrix] an array of NAME=VALUE. */
static int add_json_section(struct recipe *recipe, const char *section, json_t *members,
			    struct error *err)
{
	auto_clear(heading) struct heading heading = {0};
	if (start_section(recipe, &heading, section, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec pairs = STRVEC_INIT;
	json_get_texts(members, &pairs);
	const char *member;
	json_t *value;
	json_object_foreach (members, member, value)
		strvec_pushf(&pairs, "%s=%s", member, json_get_text(members, member));
	strvec_each (pair, &pairs) {
		auto_free char *name = xstrndup(pair, strcspn(pair, "="));
		const char *rest = pair + strlen(name);
		struct setting *setting = push_setting(recipe, &heading);
		setting->value = xstrdup(*rest == '=' ? rest + 1 : rest);
		if (identify(setting, heading.section, name, err) < 0)
			return -1;
	}
	return 0;
}

int recipe_from_json(struct recipe *recipe, const char *path, const json_t *json, struct error *err)
{
	set_path(recipe, path);
	const char *section;
	json_t *members;
	json_each (json, section, members)
		if (add_json_section(recipe, section, members, err) < 0)
			return fail_wrap(err, "%s", path);
	return 0;
}

void recipe_clear(struct recipe *recipe)
{
	array_each (setting, recipe)
		setting_clear(setting);
	cleanup_free(&recipe->items);
	cleanup_free(&recipe->path);
	cleanup_free(&recipe->dir);
	cleanup_free(&recipe->stem);
	recipe->count = 0;
}

const struct setting *recipe_find(const struct recipe *recipe, enum key key, const char *name,
				  const char *cell_name)
{
	const struct setting *found = NULL;
	array_each (setting, recipe) {
		const char *own_name = setting->item ? setting->item : setting->name;
		if (setting->key != key || (name && !same(own_name, name)))
			continue;
		/* A plain section never overrides, wherever in the file it stands. */
		if (setting_applies(setting, cell_name) && (setting->glob || !found))
			found = setting;
	}
	return found;
}

int recipe_blame(const struct recipe *recipe, const struct setting *setting, struct error *err)
{
	if (setting && setting->line)
		return fail_wrap(err, "%s:%d", recipe->path, setting->line);
	return fail_wrap(err, "%s", recipe->path);
}
