#include "recipe/axis.h"

#include <string.h>

#include "config/scalar.h"
#include "recipe/python.h"
#include "recipe/value.h"
#include "util/strbuf.h"

enum { AXES_MAX = 16, AXIS_VALUE_MAX = 40 };

/* The version comes before the compiler, whose default depends on the toolkit. */
static const enum key fixed_axes[] = {KEY_VERSION, KEY_COMPILER, KEY_GLIBC, KEY_PYTHON,
				      KEY_PLATFORM};

static int parse_glibc(struct strvec *values, const char *item, struct error *err)
{
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	profile_section_names(&known, profile_file("glibc"));
	auto_free char *list = strvec_join(&known, ", ");
	strvec_push(values, item);
	if (!strvec_has(&known, item))
		return fail_usage(err, "unknown glibc '%s' (known: %s)", item, list);
	return 0;
}

static int parse_platform(struct strvec *values, const char *item, struct error *err)
{
	const struct platform *platform = platform_named(item);
	if (!platform)
		return fail_usage(err, "unknown platform '%.60s' (known: x86_64, aarch64)", item);
	strvec_push(values, platform->name);
	return 0;
}

/* The item that stands before this one in the same list, or NULL. */
static const struct axis_item *item_before(const struct axis *axis, const struct axis_item *item)
{
	return item > axis->items && item[-1].setting == item->setting ? &item[-1] : NULL;
}

static int parse_item(struct axis *axis, struct axis_item *item, struct error *err)
{
	switch (axis->key) {
	case KEY_VERSION:
		return value_cuda_versions(&item->values, item->text, err);
	case KEY_GLIBC:
		return parse_glibc(&item->values, item->text, err);
	case KEY_PLATFORM:
		return parse_platform(&item->values, item->text, err);
	case KEY_COMPILER: {
		const struct axis_item *before = item_before(axis, item);
		return compiler_parse(&item->values, item->text,
				      before ? before->values.items[0] : NULL, err);
	}
	case KEY_PYTHON:
		strvec_push(&item->values, item->text);
		return python_check_version(item->text, err);
	default:
		strvec_push(&item->values, item->text);
		if (!text_is_made_of(item->text, LETTERS DIGITS "._+-") ||
		    strlen(item->text) > AXIS_VALUE_MAX)
			return fail_usage(err,
					  "'%.60s' cannot be part of a cell's name: use up to %d "
					  "letters, digits and . _ + -",
					  item->text, AXIS_VALUE_MAX);
		return 0;
	}
}

static int add_setting(struct axis *axis, const struct setting *setting, struct error *err)
{
	auto_clear(strbuf) struct strbuf value = STRBUF_INIT;
	strbuf_adds(&value, setting->value);
	strbuf_replace(&value, " ..", "..");
	strbuf_replace(&value, ".. ", "..");
	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	bool spaces_separate = axis->key != KEY_COMPILER && axis->key != KEY_AXIS;
	ini_list(&texts, value.data, spaces_separate ? ", \t\n" : ",\n");
	if (!texts.count)
		return fail_usage(err, "'%s' has no value", setting->name);
	strvec_each (text, &texts) {
		struct axis_item *item = array_push(axis);
		item->setting = setting;
		item->text = xstrdup(text);
		if (parse_item(axis, item, err) < 0)
			return -1;
	}
	return 0;
}

/* An installed toolkit tells its own version. Otherwise a recipe without one gets no toolkit. */
static int default_cuda(struct short_text *version, const struct recipe *recipe, struct error *err)
{
	const struct setting *from = recipe_find(recipe, KEY_FROM, NULL, NULL);
	auto_free char *written = scalar_text(from ? from->value : "");
	if (scalar_is_path(written)) {
		auto_free char *dir = scalar_path(written, recipe->dir);
		struct toolkit toolkit;
		if (toolkit_installed_version(dir, version, err) < 0 ||
		    toolkit_find(&toolkit, version->text, err) < 0)
			return recipe_blame(recipe, from, err);
	} else if (recipe->cuda_line) {
		return fail_usage(err, "%s:%d: [cuda] needs a version, such as 'version = 12.6'",
				  recipe->path, recipe->cuda_line);
	}
	return 0;
}

static struct short_text default_glibc(void)
{
	array_each (section, profile_file("glibc"))
		if (profile_value(section, "default"))
			return version_cut(section->name, 2);
	bug("profiles/glibc.ini has no default");
}

/* A recipe that names no Python gets one only if it makes a wheel or uses pip. */
static struct short_text default_python(const struct recipe *recipe)
{
	array_each (setting, recipe)
		if (setting->key == KEY_WHEEL || setting->key == KEY_PIP ||
		    setting->key == KEY_TEST_PIP)
			return version_cut(profile_value(profile("python", "defaults"), "python"),
					   2);
	return (struct short_text){""};
}

static int add_default(struct axis *axis, const struct recipe *recipe, struct error *err)
{
	struct short_text value = {""};
	if (axis->key == KEY_GLIBC)
		value = default_glibc();
	if (axis->key == KEY_PYTHON)
		value = default_python(recipe);
	if (axis->key == KEY_VERSION && default_cuda(&value, recipe, err) < 0)
		return -1;
	struct axis_item *item = array_push(axis);
	item->text = xstrdup(value.text);
	strvec_push(&item->values, value.text);
	return 0;
}

static int add_axis(struct axes *axes, const struct recipe *recipe, enum key key, const char *name,
		    struct error *err)
{
	struct axis *axis = array_push(axes);
	*axis = (struct axis){.key = key, .name = name};
	array_each (setting, recipe) {
		bool is_of_axis = setting->key == key && (!name || same(setting->name, name));
		if (is_of_axis && add_setting(axis, setting, err) < 0)
			return recipe_blame(recipe, setting, err);
	}
	return recipe_find(recipe, key, name, NULL) ? 0 : add_default(axis, recipe, err);
}

static bool has_axis(const struct axes *axes, const char *name)
{
	array_each (axis, axes)
		if (same(axis->name, name))
			return true;
	return false;
}

int axes_read(struct axes *axes, const struct recipe *recipe, struct error *err)
{
	for (size_t i = 0; i < COUNT(fixed_axes); i++)
		if (add_axis(axes, recipe, fixed_axes[i], NULL, err) < 0)
			return -1;
	array_each (setting, recipe) {
		if (setting->key != KEY_AXIS || has_axis(axes, setting->name))
			continue;
		if (axes->count == AXES_MAX + 1 /* The platform is not counted. */) {
			fail_usage(err, "a recipe may have %d axes in all", AXES_MAX);
			return recipe_blame(recipe, setting, err);
		}
		if (add_axis(axes, recipe, KEY_AXIS, setting->name, err) < 0)
			return -1;
	}
	return 0;
}

void axes_clear(struct axes *axes)
{
	array_each (axis, axes) {
		array_each (item, axis) {
			cleanup_free(&item->text);
			cleanup_free(&item->objection);
			strvec_clear(&item->values);
		}
		cleanup_free(&axis->items);
	}
	cleanup_free(&axes->items);
	axes->count = 0;
}

void axes_start_cell(const struct axes *axes, const char *const *values, struct cell *cell)
{
	cell->platform = platform_host();
	cell->builder = platform_host();
	for (size_t i = 0; i < axes->count; i++) {
		const char *value = *values[i] ? values[i] : NULL;
		struct error err = ERROR_INIT;
		switch (axes->items[i].key) {
		case KEY_VERSION:
			cell->cuda = xstrdup(value);
			if (value && toolkit_find(&cell->toolkit, value, &err) < 0)
				bug("%s", err.message);
			break;
		case KEY_COMPILER:
			cell->compiler = compiler_choose(value, cell->cuda ? &cell->toolkit : NULL);
			break;
		case KEY_PLATFORM:
			if (value)
				cell->platform = platform_find(value);
			break;
		case KEY_GLIBC:
			cell->glibc = xstrdup(value);
			break;
		case KEY_PYTHON:
			cell->python = xstrdup(value);
			break;
		default:
			if (value)
				strvec_set(&cell->axes, axes->items[i].name, value);
		}
	}
	cell_name(cell);
}
