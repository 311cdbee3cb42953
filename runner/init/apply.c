#include "init/apply.h"

#include "config/ini_edit.h"
#include "recipe/keys.h"
#include "recipe/script.h"
#include "recipe/torch.h"
#include "util/text.h"

/* One edit on its way through the cells that want it. */
struct applying {
	struct edition *edition;
	const struct edit *edit;
	bool *pending; /* For each cell: whether it wants the edit, and does not have it yet. */
};

/* Where a cell takes the edit's key from. */
struct target {
	enum key key;
	const char *name;
	const struct setting *setting; /* NULL if the recipe does not set the key for the cell. */
};

int edition_read(struct edition *edition, const char *path, const char *text, struct error *err)
{
	auto_clear(edition) struct edition fresh = {.text = xstrdup(text)};
	if (recipe_parse(&fresh.recipe, path, text, strlen(text), err) < 0 ||
	    matrix_expand(&fresh.matrix, &fresh.recipe, err) < 0)
		return -1;
	edition_clear(edition);
	*edition = fresh;
	fresh = (struct edition){0};
	return 0;
}

void edition_clear(struct edition *edition)
{
	matrix_clear(&edition->matrix);
	recipe_clear(&edition->recipe);
	cleanup_free(&edition->text);
}

static struct target target_of(const struct applying *applying, const struct cell *cell)
{
	static const enum key steps[] = {KEY_CONFIGURE, KEY_BUILD, KEY_INSTALL, KEY_WHEEL_COMMAND};
	const struct edit *edit = applying->edit;
	const struct recipe *recipe = &applying->edition->recipe;
	if (edit->kind != EDIT_ADD_TO_COMMAND) {
		const char *which = edit->key == KEY_VARIABLE ? edit->name : edit->item;
		/* A glob that replaces an axis's value need not fit the name that results. */
		const struct setting *taken = which ? NULL : cell_setting(cell, edit->key);
		array_each (setting, recipe)
			if (taken && setting->key == edit->key && setting->line == taken->line)
				return (struct target){edit->key, edit->name, setting};
		return (struct target){edit->key, edit->name,
				       recipe_find(recipe, edit->key, which, cell->name)};
	}
	for (size_t i = 0; i < COUNT(steps); i++) {
		const struct setting *step = recipe_find(recipe, steps[i], NULL, cell->name);
		size_t end;
		if (step && script_find_command(step->value, edit->name, &end))
			return (struct target){steps[i], step->name, step};
	}
	return (struct target){.key = KEY_COUNT};
}

/* What stands between the items of a key's value. */
static const char *separator_of(const struct setting *setting)
{
	enum key key = setting->key;
	if (key == KEY_VARIABLE && text_ends_with(setting->name, "PATH"))
		return ":";
	if (key == KEY_PIP || key == KEY_TEST_PIP)
		return "\n";
	bool has_words = key == KEY_VARIABLE || key == KEY_CONFIGURE || key == KEY_BUILD ||
			 key == KEY_INSTALL || key == KEY_WHEEL_COMMAND;
	return has_words ? " " : ", ";
}

/* Pushes a list's items as written. A part such as the "<4" of "cmake >=3,<4" is no item. */
static void list_items(struct strvec *items, const char *value)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, value, ",\n");
	strvec_each (part, &parts) {
		if (!items->count || !strchr("<>=!~", *part)) {
			strvec_push(items, part);
			continue;
		}
		char **last = &items->items[items->count - 1];
		replace_text(last, xasprintf("%s,%s", *last, part));
	}
}

static bool has_same_name(const char *item, const char *other)
{
	auto_free char *name = requirement_name(item);
	auto_free char *other_name = requirement_name(other);
	return same(name, other_name);
}

/* The text with the list's items but for one that has the name of `item`. */
static char *without_item(const char *text, const struct setting *setting, const char *item)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	list_items(&items, setting->value);
	size_t count = items.count;
	for (size_t i = count; i-- > 0;)
		if (has_same_name(items.items[i], item))
			strvec_remove(&items, i);
	if (items.count == count)
		return xstrdup(text);
	char *result = ini_edit_set(text, setting->line, items.count ? items.items[0] : "");
	for (size_t i = 1; i < items.count; i++)
		replace_text(&result, ini_edit_append(result, setting->line, separator_of(setting),
						      items.items[i]));
	return result;
}

static bool has_words(const char *value, const char *words)
{
	auto_free char *padded = xasprintf(" %s ", value);
	auto_free char *wanted = xasprintf(" %s ", words);
	return strstr(padded, wanted) != NULL;
}

static char *with_words_in_command(const char *text, const struct setting *setting,
				   const struct edit *edit)
{
	auto_free char *written = ini_edit_written(text, setting->line);
	if (has_words(setting->value, edit->value))
		return xstrdup(text);
	/* CMake and make ignore a variable that they have no use for, so each call can have it. */
	bool is_for_each_call =
		strchr(edit->value, '=') && (same(edit->name, "cmake") || same(edit->name, "make"));
	auto_clear(strbuf) struct strbuf longer = STRBUF_INIT;
	const char *rest = written;
	size_t end;
	while (script_find_command(rest, edit->name, &end)) {
		strbuf_addf(&longer, "%.*s %s", (int)end, rest, edit->value);
		rest += end;
		if (!is_for_each_call)
			break;
	}
	strbuf_adds(&longer, rest);
	return ini_edit_replace(text, setting->line, longer.data);
}

static char *edited_in_place(const char *text, const struct setting *setting,
			     const struct edit *edit)
{
	const char *separator = separator_of(setting);
	switch (edit->kind) {
	case EDIT_SET:
		return ini_edit_set(text, setting->line, edit->value);
	case EDIT_REMOVE:
		return without_item(text, setting, edit->value);
	case EDIT_ADD_TO_COMMAND:
		return with_words_in_command(text, setting, edit);
	case EDIT_ADD:
		break;
	}
	if (same(separator, " ")) {
		return has_words(setting->value, edit->value)
			       ? xstrdup(text)
			       : ini_edit_append(text, setting->line, separator, edit->value);
	}
	if (same(separator, ":")) {
		return strstr(setting->value, edit->value)
			       ? xstrdup(text)
			       : ini_edit_append(text, setting->line, separator, edit->value);
	}
	auto_free char *shorter = without_item(text, setting, edit->value);
	return ini_edit_append(shorter, setting->line, separator, edit->value);
}

/* Whether each cell that the glob fits is pending, and takes the key from the same setting. */
static bool fits_only_alike(const struct applying *applying, const char *glob,
			    const struct setting *setting)
{
	const struct matrix *matrix = &applying->edition->matrix;
	for (size_t i = 0; i < matrix->count; i++) {
		const struct cell *cell = &matrix->items[i];
		bool is_alike =
			applying->pending[i] && target_of(applying, cell).setting == setting;
		if (glob_fits_cell(glob, cell->name) && !is_alike)
			return false;
	}
	return true;
}

static bool has_other_platform(const struct matrix *matrix, const struct cell *cell)
{
	array_each (other, matrix)
		if (other->platform != cell->platform)
			return true;
	return false;
}

/* The widest glob that will do. One without the compiler still fits after a fix has changed that.
 */
static char *choose_glob(const struct applying *applying, const struct cell *cell,
			 const struct setting *setting)
{
	auto_free char *compiler = cell_compiler_part(cell);
	auto_free char *variant = cell_variant_part(cell);
	auto_free char *of_platform = xasprintf("*-%s", cell->platform->name);
	if (has_other_platform(&applying->edition->matrix, cell) &&
	    fits_only_alike(applying, of_platform, setting))
		return take_ptr(&of_platform);
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	if (cell->cuda) {
		strvec_pushf(&globs, "cuda%s.*", version_cut(cell->toolkit.minor.text, 1).text);
		strvec_pushf(&globs, "cuda%s-*", cell->toolkit.minor.text);
	}
	strvec_pushf(&globs, "*-%s", variant);
	strvec_pushf(&globs, "*%s-*", compiler);
	if (cell->cuda)
		strvec_pushf(&globs, "cuda%s-*-%s", cell->toolkit.minor.text, variant);
	strvec_push_owned(&globs, cell_name_with_variant(cell, "*"));
	strvec_each (glob, &globs)
		if (fits_only_alike(applying, glob, setting))
			return xstrdup(glob);
	/* So far, the globs of an x86 cell have fitted its twins of other platforms too. */
	strvec_each (glob, &globs) {
		auto_free char *narrower = xasprintf("%s-%s", glob, cell->platform->name);
		if (glob_fits_cell(narrower, cell->name) &&
		    fits_only_alike(applying, narrower, setting))
			return take_ptr(&narrower);
	}
	return xstrdup(cell->name);
}

/* Whether a change of the setting, or a new one in the plain section, reaches only pending cells.
 */
static bool is_taken_only_by_pending(const struct applying *applying, const struct setting *setting)
{
	const struct matrix *matrix = &applying->edition->matrix;
	for (size_t i = 0; i < matrix->count; i++)
		if (!applying->pending[i] &&
		    target_of(applying, &matrix->items[i]).setting == setting)
			return false;
	return true;
}

static char *heading_of(const struct edit *edit, enum key key, const char *glob)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_push(&words, key_section(key));
	if (edit->item)
		strvec_push(&words, edit->item);
	if (glob)
		strvec_push(&words, glob);
	return strvec_join(&words, " ");
}

/* The text with the edit in a section of its own. It starts as a copy of the cell's setting. */
static char *edited_under_glob(const struct applying *applying, struct target target,
			       const char *glob, struct error *err)
{
	const struct edition *edition = applying->edition;
	const struct edit *edit = applying->edit;
	auto_free char *heading = heading_of(edit, target.key, glob);
	auto_free char *text = ini_edit_add(edition->text, heading, true, target.name, edit->value);
	if (!target.setting || edit->kind == EDIT_SET)
		return take_ptr(&text);

	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	if (recipe_parse(&recipe, edition->recipe.path, text, strlen(text), err) < 0)
		return NULL;
	struct setting copy = *target.setting;
	array_each (setting, &recipe)
		if (setting->key == target.key && same(setting->name, target.name) &&
		    same(setting->item, edit->item) && same(setting->glob, glob))
			copy.line = setting->line;
	auto_free char *written = ini_edit_written(edition->text, target.setting->line);
	replace_text(&text, ini_edit_replace(text, copy.line, written));
	return edited_in_place(text, &copy, edit);
}

static char *edited_for_all_alike(const struct applying *applying, struct target target)
{
	const char *text = applying->edition->text;
	const struct edit *edit = applying->edit;
	if (target.setting)
		return edited_in_place(text, target.setting, edit);
	auto_free char *heading = heading_of(edit, target.key, NULL);
	return ini_edit_add(text, heading, false, target.name, edit->value);
}

/* Edits the text for this cell, and for any other pending ones that the same change serves. */
static int edit_for_cell(struct applying *applying, size_t index, struct error *err)
{
	struct edition *edition = applying->edition;
	const struct matrix *matrix = &edition->matrix;
	const struct cell *cell = &matrix->items[index];
	const struct target target = target_of(applying, cell);
	if (target.key == KEY_COUNT)
		return fail(err, "no step runs %s", applying->edit->name);
	if (!target.setting && applying->edit->kind == EDIT_REMOVE) {
		applying->pending[index] = false;
		return 0;
	}

	auto_free char *glob = is_taken_only_by_pending(applying, target.setting)
				       ? NULL
				       : choose_glob(applying, cell, target.setting);
	auto_free char *text = glob ? edited_under_glob(applying, target, glob, err)
				    : edited_for_all_alike(applying, target);
	if (!text)
		return -1;
	for (size_t i = 0; i < matrix->count; i++) {
		const struct cell *other = &matrix->items[i];
		if (target_of(applying, other).setting == target.setting &&
		    (!glob || glob_fits_cell(glob, other->name)))
			applying->pending[i] = false;
	}
	size_t count = matrix->count;
	if (edition_read(edition, edition->recipe.path, text, err) < 0)
		return -1;
	return edition->matrix.count == count ? 0 : fail(err, "the recipe would have other cells");
}

static int apply_edit(struct edition *edition, const struct edit *edit, const bool *wanted,
		      struct error *err)
{
	size_t count = edition->matrix.count;
	auto_free bool *pending = xmalloc(count * sizeof(bool));
	memcpy(pending, wanted, count * sizeof(bool));
	struct applying applying = {.edition = edition, .edit = edit, .pending = pending};
	for (size_t i = 0; i < count; i++)
		if (pending[i] && edit_for_cell(&applying, i, err) < 0)
			return -1;
	return 0;
}

static bool are_same(const struct cell *a, const struct cell *b)
{
	auto_json json_t *first = cell_to_json(a);
	auto_json json_t *second = cell_to_json(b);
	return json_equal(first, second);
}

int apply_fix(struct edition *after, const struct edition *before, const struct fix *fix,
	      const bool *wanted, struct error *err)
{
	if (edition_read(after, before->recipe.path, before->text, err) < 0)
		return -1;
	array_each (edit, fix)
		if (apply_edit(after, edit, wanted, err) < 0)
			return -1;
	for (size_t i = 0; i < before->matrix.count; i++) {
		const struct cell *cell = &before->matrix.items[i];
		bool is_changed = !are_same(cell, &after->matrix.items[i]);
		if (is_changed && !wanted[i])
			return fail(err, "it would change %s too", cell->name);
		if (!is_changed && wanted[i])
			return fail(err, "it would change nothing for %s", cell->name);
	}
	return 0;
}
