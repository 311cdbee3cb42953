#include "init/template.h"

#include <fnmatch.h>

#include "config/profile.h"
#include "util/text.h"

#define COMMON "common"
#define CONDITION " if "
#define NAME_CHARACTERS LETTERS DIGITS "_"

/* A text that is being written. */
struct filling {
	const char *system;
	const struct template_facts *facts;
	struct strbuf text;
};

void template_facts_clear(struct template_facts *facts)
{
	strvec_clear(&facts->clues);
	strvec_clear(&facts->values);
}

static const struct inifile *file_of(const char *system)
{
	auto_free char *name = xasprintf("init/%s", system);
	return profile_file(name);
}

const char *template_init_value(const char *key)
{
	return profile_value(profile_section(file_of(COMMON), "init"), key);
}

/* The value of the first "KEY" or "KEY if CLUE" that holds, or NULL. */
static const char *value_in(const struct ini_section *section, const char *key,
			    const struct strvec *clues)
{
	if (!section)
		return NULL;
	auto_free char *conditional = xasprintf("%s" CONDITION, key);
	array_each (entry, section) {
		const char *clue = text_after(entry->key, conditional);
		if (same(entry->key, key) || (clue && strvec_has(clues, clue)))
			return entry->value;
	}
	return NULL;
}

const char *template_value(const char *system, const char *section, const char *key,
			   const struct strvec *clues)
{
	const char *own = value_in(profile_section(file_of(system), section), key, clues);
	return own ? own : value_in(profile_section(file_of(COMMON), section), key, clues);
}

const char *template_value_for_item(const char *system, const char *section, const char *item)
{
	const struct ini_section *globs = profile_section(file_of(system), section);
	if (!globs)
		return NULL;
	array_each (entry, globs)
		if (fnmatch(entry->key, item, 0) == 0)
			return entry->value;
	return NULL;
}

/* Pushes a section's keys, without their conditions: common.ini's first, then the system's. */
static void list_keys(struct strvec *keys, const char *system, const char *section_name)
{
	const char *const files[] = {COMMON, system};
	for (size_t i = 0; i < COUNT(files); i++) {
		const struct ini_section *section =
			profile_section(file_of(files[i]), section_name);
		if (!section)
			continue;
		array_each (entry, section) {
			auto_free char *key = xstrndup(entry->key, strcspn(entry->key, " "));
			strvec_push_new(keys, key);
		}
	}
}

/* The text that a key of [placeholders] stands for; "" if none of its conditions holds. */
static const char *defined_placeholder(const struct filling *filling, const char *name)
{
	auto_clear(strvec) struct strvec defined = STRVEC_INIT;
	list_keys(&defined, filling->system, "placeholders");
	if (!strvec_has(&defined, name))
		bug("the template %s has an unknown placeholder @%s@", filling->system, name);
	const char *value =
		template_value(filling->system, "placeholders", name, &filling->facts->clues);
	return value ? value : "";
}

static void drop_last_space(struct strbuf *text)
{
	if (text->len && text->data[text->len - 1] == ' ')
		strbuf_truncate(text, text->len - 1);
}

static void add_filled(struct filling *filling, const char *value);

static void add_placeholder(struct filling *filling, const char *name)
{
	const char *fact = strvec_get(&filling->facts->values, name);
	const char *value = fact ? fact : defined_placeholder(filling, name);
	/* No line is to have two spaces in a row, or end in one. */
	if (!*value || *value == '\n')
		drop_last_space(&filling->text);
	/* A fact may be a name from the project, in which an '@' means nothing. */
	if (fact)
		strbuf_adds(&filling->text, fact);
	else
		add_filled(filling, value);
}

/* NAME if the text starts with @NAME@, else NULL. */
static char *placeholder_at(const char *text)
{
	if (*text != '@')
		return NULL;
	size_t length = strspn(text + 1, NAME_CHARACTERS);
	return length && text[1 + length] == '@' ? xstrndup(text + 1, length) : NULL;
}

static void add_filled(struct filling *filling, const char *value)
{
	while (*value) {
		auto_free char *name = placeholder_at(value);
		if (name) {
			add_placeholder(filling, name);
			value += strlen(name) + strlen("@@");
			continue;
		}
		strbuf_addc(&filling->text, *value);
		/* Reading the template took away the indentation that continues a value. */
		if (*value == '\n')
			strbuf_addc(&filling->text, '\t');
		value++;
	}
}

char *template_fill(const char *system, const char *value, const struct template_facts *facts)
{
	struct filling filling = {.system = system, .facts = facts, .text = STRBUF_INIT};
	add_filled(&filling, value);
	return strbuf_take(&filling.text);
}

/* The section's lines of "KEY = VALUE", for those keys whose values are not empty. */
static char *section_lines(const char *system, const char *section,
			   const struct template_facts *facts)
{
	auto_clear(strvec) struct strvec keys = STRVEC_INIT;
	list_keys(&keys, system, section);
	struct strbuf lines = STRBUF_INIT;
	strvec_each (key, &keys) {
		const char *value = template_value(system, section, key, &facts->clues);
		if (!value || !*value)
			continue;
		/* With the space before it, which a placeholder at its start may take away. */
		auto_free char *spaced = xasprintf(" %s", value);
		auto_free char *filled = template_fill(system, spaced, facts);
		if (*filled)
			strbuf_addf(&lines, "%s =%s\n", key, filled);
	}
	return strbuf_take(&lines);
}

static void list_recipe_sections(struct strvec *names, const char *system)
{
	array_each (section, file_of(system)) {
		const char *name = section->name;
		bool steers_init = same(name, "init") || same(name, "template") ||
				   same(name, "placeholders") || text_after(name, "each ");
		if (!steers_init)
			strvec_push_new(names, name);
	}
}

char *template_recipe(const char *system, const struct template_facts *facts)
{
	auto_clear(strvec) struct strvec sections = STRVEC_INIT;
	list_recipe_sections(&sections, COMMON);
	list_recipe_sections(&sections, system);
	struct strbuf recipe = STRBUF_INIT;
	strvec_each (section, &sections) {
		auto_free char *lines = section_lines(system, section, facts);
		/* Even an empty [wheel] asks for a wheel. */
		if (!*lines && !same(section, "wheel"))
			continue;
		if (recipe.len)
			strbuf_addc(&recipe, '\n');
		strbuf_addf(&recipe, "[%s]\n%s", section, lines);
	}
	return strbuf_take(&recipe);
}
