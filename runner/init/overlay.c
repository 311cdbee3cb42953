#include "init/overlay.h"

#include <stdlib.h>

#include "config/inifile.h"
#include "util/text.h"

/* Those that a wheel's recipe can have, in the order in which they are written. */
static const char *const sections[] = {"project", "cuda",  "host", "env",
				       "build",	  "wheel", "test", "matrix"};

static void read_draft(struct strvec *settings, const char *draft)
{
	auto_clear(inifile) struct inifile file = {0};
	struct error err = ERROR_INIT;
	/* A folder's name that is not UTF-8 is refused later, when the recipe is read. */
	auto_free char *text = text_printable(draft, strlen(draft));
	inifile_parse(&file, "the draft", text, strlen(text), &err);
	array_each (section, &file)
		array_each (entry, section)
			strvec_pushf(settings, "%s.%s=%s", section->name, entry->key, entry->value);
}

static void list_names(struct strvec *names, const struct strvec *settings)
{
	strvec_each (setting, settings) {
		auto_free char *name = xstrndup(setting, strcspn(setting, "+="));
		strvec_push_new(names, name);
	}
}

/* NULL if the cell has no such setting. */
static char *value_in(const struct overlay_cell *cell, const struct strvec *draft, const char *name)
{
	auto_free char *adding = xasprintf("%s+", name);
	const char *own = strvec_get(&cell->settings, name);
	const char *more = strvec_get(&cell->settings, adding), *drafted = strvec_get(draft, name);
	if (more && drafted)
		return xasprintf("%s%s%s", drafted, text_after(name, "env.") ? " " : "\n", more);
	if (more)
		return xstrdup(more);
	if (same(own, "") && !text_after(name, "env."))
		return NULL;
	return xstrdup(own ? own : drafted);
}

/* The value for the plain section, or NULL. */
static char *shared_value(const struct overlay *overlay, const struct strvec *draft,
			  const char *name)
{
	char *best = NULL;
	size_t most = 0;
	array_each (cell, overlay) {
		auto_free char *value = value_in(cell, draft, name);
		/* A cell's own section can take a key away by leaving it empty, but no variable. */
		if (!value && text_after(name, "env.")) {
			cleanup_free(&best);
			return NULL;
		}
		size_t count = 0;
		array_each (other, overlay) {
			auto_free char *its = value_in(other, draft, name);
			/* The plain sections are for the first platform. */
			if (same(its, value) && other->platform == overlay->items[0].platform)
				count++;
		}
		if (count > most || (count == most && !best)) {
			replace_text(&best, take_ptr(&value));
			most = count;
		}
	}
	return best;
}

static void add_line(struct strbuf *lines, const char *key, const char *value)
{
	strbuf_addf(lines, "%s =%s", key, *value && *value != '\n' ? " " : "");
	for (; *value; value++) {
		strbuf_addc(lines, *value);
		if (*value == '\n' && value[1] != '\n')
			strbuf_addc(lines, '\t');
	}
	strbuf_addc(lines, '\n');
}

/* The lines of a plain section, or with `cell` those of that cell's own. */
static char *section_lines(const struct overlay *overlay, const struct strvec *draft,
			   const char *section, const struct overlay_cell *cell)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_names(&names, draft);
	array_each (each, overlay)
		list_names(&names, &each->settings);
	auto_free char *prefix = xasprintf("%s.", section);
	struct strbuf lines = STRBUF_INIT;
	strvec_each (name, &names) {
		const char *key = text_after(name, prefix);
		if (!key)
			continue;
		auto_free char *shared = shared_value(overlay, draft, name);
		auto_free char *own = cell ? value_in(cell, draft, name) : NULL;
		if (!cell && shared)
			add_line(&lines, key, shared);
		if (cell && !same(own, shared))
			add_line(&lines, key, own ? own : "");
	}
	return strbuf_take(&lines);
}

void overlay_add(struct overlay *overlay, const char *python, const struct platform *platform)
{
	*array_push(overlay) =
		(struct overlay_cell){.python = xstrdup(python), .platform = platform};
}

static bool has_cell(const struct overlay *overlay, const char *python, const char *platform)
{
	array_each (cell, overlay)
		if (same(cell->python, python) && same(cell->platform->name, platform))
			return true;
	return false;
}

static char *exact_glob(const struct overlay *overlay, const char *python, const char *platform)
{
	array_each (cell, overlay)
		if (!same(cell->platform->name, platform))
			return xasprintf("*-py%s-%s", python, platform);
	return xasprintf("*-py%s", python);
}

static int compare_pythons(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

void overlay_set_axes(struct overlay *overlay)
{
	auto_clear(strvec) struct strvec pythons = STRVEC_INIT;
	auto_clear(strvec) struct strvec platforms = STRVEC_INIT;
	auto_clear(strvec) struct strvec absent = STRVEC_INIT;
	array_each (cell, overlay) {
		strvec_push_new(&pythons, cell->python);
		strvec_push_new(&platforms, cell->platform->name);
	}
	if (pythons.count)
		qsort(pythons.items, pythons.count, sizeof(char *), compare_pythons);
	strvec_each (platform, &platforms)
		strvec_each (python, &pythons)
			if (!has_cell(overlay, python, platform))
				strvec_push_owned(&absent, exact_glob(overlay, python, platform));
	auto_free char *python_list = strvec_join(&pythons, ", ");
	auto_free char *platform_list = strvec_join(&platforms, ", ");
	auto_free char *excluded = strvec_join(&absent, ", ");
	array_each (cell, overlay) {
		strvec_set(&cell->settings, "host.python", python_list);
		if (!same(platform_list, platform_default()->name))
			strvec_set(&cell->settings, "host.platform", platform_list);
		if (absent.count)
			strvec_set(&cell->settings, "matrix.exclude", excluded);
	}
}

/* It ends in '*', so that it still fits if an axis is added; unless it would then fit another cell.
 */
static char *glob_for(const struct overlay *overlay, const struct overlay_cell *cell)
{
	array_each (other, overlay)
		if (other->platform != cell->platform ||
		    (other != cell && text_after(other->python, cell->python)))
			return exact_glob(overlay, cell->python, cell->platform->name);
	return xasprintf("*-py%s*", cell->python);
}

/* Whether one section, such as [host *-aarch64], can have the lines of all that platform's cells.
 */
static bool suits_platform(const struct overlay *overlay, const struct strvec *draft,
			   const char *section, const struct platform *platform, const char *lines)
{
	if (platform == platform_default())
		return false;
	array_each (cell, overlay) {
		auto_free char *its = section_lines(overlay, draft, section, cell);
		if (cell->platform == platform && !same(its, lines))
			return false;
	}
	return true;
}

char *overlay_apply(const struct overlay *overlay, const char *draft_text)
{
	auto_clear(strvec) struct strvec draft = STRVEC_INIT;
	read_draft(&draft, draft_text);
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(sections); i++) {
		auto_free char *lines = section_lines(overlay, &draft, sections[i], NULL);
		if (*lines || same(sections[i], "wheel"))
			strvec_pushf(&parts, "[%s]\n%s", sections[i], lines);
	}
	array_each (cell, overlay) {
		auto_free char *glob = glob_for(overlay, cell);
		for (size_t i = 0; i < COUNT(sections); i++) {
			auto_free char *lines = section_lines(overlay, &draft, sections[i], cell);
			if (!*lines)
				continue;
			auto_free char *of_platform = xasprintf("*-%s", cell->platform->name);
			bool is_shared =
				suits_platform(overlay, &draft, sections[i], cell->platform, lines);
			auto_free char *part = xasprintf("[%s %s]\n%s", sections[i],
							 is_shared ? of_platform : glob, lines);
			strvec_push_new(&parts, part);
		}
	}
	return strvec_join(&parts, "\n");
}

/* Whether a recipe might take the line for a comment, a heading or a key. */
static bool looks_like_recipe(const char *line)
{
	const char *start = line + strspn(line, " \t");
	size_t length = strspn(line, LETTERS DIGITS "_-");
	const char *separator = line + length + strspn(line + length, " \t");
	bool is_spaced = *separator && (separator > line + length || separator[1] == ' ');
	return (*start == ';' && start[1] != ';') || (*line == '[' && !strchr("[ ", line[1])) ||
	       (length && is_spaced && strchr("=:", *separator));
}

static bool survives_as_it_is(const char *script)
{
	if (strstr(script, "${python}") || strstr(script, "${cuda") || strstr(script, "\xc2\xa0"))
		return false;
	for (const char *at = script; *at; at++) {
		if ((unsigned char)*at < ' ' && *at != '\n' && *at != '\t')
			return false;
		if (*at == '\n' && looks_like_recipe(at + 1))
			return false;
	}
	return true;
}

char *overlay_script(const char *script)
{
	auto_free char *trimmed = text_trimmed(script, strlen(script));
	/* With all lines below the key, they keep their indentation. */
	if (survives_as_it_is(trimmed))
		return xasprintf("%s%s", strchr(trimmed, '\n') ? "\n" : "", trimmed);
	struct strbuf value = STRBUF_INIT;
	strbuf_adds(&value, "eval $'");
	for (const char *at = trimmed; *at; at++) {
		bool starts_reference = *at == '{' && at > trimmed && at[-1] == '$';
		if (*at == '\n')
			strbuf_adds(&value, "\\n");
		else if (*at == '\\' || *at == '\'')
			strbuf_addf(&value, "\\%c", *at);
		else if ((unsigned char)*at < ' ' || starts_reference)
			strbuf_addf(&value, "\\x%02x", *at);
		else
			strbuf_addc(&value, *at);
	}
	strbuf_addc(&value, '\'');
	return strbuf_take(&value);
}

void overlay_clear(struct overlay *overlay)
{
	array_each (cell, overlay) {
		cleanup_free(&cell->python);
		strvec_clear(&cell->settings);
	}
	cleanup_free(&overlay->items);
	overlay->count = 0;
}
