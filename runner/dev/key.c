#include "dev/key.h"

#include "dev/files.h"
#include "record/cell_keys.h"
#include "record/manifest.h"
#include "util/file.h"

#define KEY_FILE "key.json"

enum { NAMES_SHOWN = 3 };

static void move_script(json_t *key, json_t *section, enum step step)
{
	json_t *scripts = json_ensure(key, "scripts", json_object);
	json_set_text(scripts, step_names[step], json_get_text(section, step_names[step]));
	json_object_del(section, step_names[step]);
}

/* From the cell's folder, so that a project may be moved together with its output folder. */
static void set_path(json_t *key, const char *member, const char *path, const char *tree)
{
	auto_free char *absolute = path_absolute(path);
	auto_free char *relative = path_relative(absolute, tree);
	json_set_text(key, member, relative);
}

json_t *dev_key_make(const struct dev_folder *folder, const struct box *box)
{
	auto_json json_t *whole = manifest_start(box);
	auto_json json_t *without_test = key_with_test_of(whole, NULL);
	json_t *key = json_deep_copy(without_test);
	json_t *recipe = json_object_get(key, "recipe"), *build = json_object_get(recipe, "build");
	move_script(key, build, STEP_CONFIGURE);
	move_script(key, build, STEP_BUILD);
	/* Neither of these has a say in what is compiled. */
	json_object_del(build, step_names[STEP_INSTALL]);
	json_object_del(recipe, "bundle");
	/* A used recipe that is built again to the same outputs changes nothing here. */
	const char *name;
	json_t *use;
	json_object_foreach (json_object_get(key, "uses"), name, use)
		json_object_del(use, "key");
	json_object_del(key, "used");

	json_set_text(key, "version", VERSION);
	set_path(key, "recipe_file", box->cell->recipe, folder->tree);
	if (box->cell->source)
		set_path(key, "source", box->cell->source, folder->tree);
	if (!box->isolation->has_fixed_paths)
		json_object_set_new(key, "places",
				    json_pack("[o, o]", json_text(folder->tree),
					      json_text(box->settings->store)));
	return key;
}

json_t *dev_key_read(const struct dev_folder *folder)
{
	return record_read(folder->tree, KEY_FILE);
}

int dev_key_write(const struct dev_folder *folder, const json_t *key, struct error *err)
{
	return files_put_json(folder->tree, KEY_FILE, key, err);
}

static bool differs(const json_t *old, const json_t *new, const char *member)
{
	const json_t *before = json_object_get(old, member), *now = json_object_get(new, member);
	return (before || now) && !json_equal(before, now);
}

/* Pushes the names of the members in which `part` of two objects differs. */
static void list_changed(const json_t *old, const json_t *new, const char *part,
			 struct strvec *changed)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(json_object_get(old, part), &names);
	json_get_keys(json_object_get(new, part), &names);
	strvec_each (name, &names)
		if (differs(json_object_get(old, part), json_object_get(new, part), name))
			strvec_push(changed, name);
}

static void list_recipe_changes(const json_t *old, const json_t *key, struct strvec *changes)
{
	auto_clear(strvec) struct strvec sections = STRVEC_INIT;
	list_changed(old, key, "recipe", &sections);
	strvec_each (section, &sections) {
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		list_changed(manifest_recipe(old), manifest_recipe(key), section, &names);
		strvec_each (name, &names)
			strvec_pushf(changes, "'%s' in [%s]", name, section);
	}
}

/* One change brings others with it, so only the first kind that has any is named. */
static void list_changes(const json_t *old, const json_t *key, struct strvec *changes)
{
	static const struct {
		const char *part, *before, *after;
	} kinds[] = {{"pins", "the pins of ", ""},
		     {"uses", "[use ", "]"},
		     {"variables", "the variable ", ""},
		     {"layers", "the box's layer ", ""}};
	list_recipe_changes(old, key, changes);
	for (size_t i = 0; i < COUNT(kinds) && !changes->count; i++) {
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		list_changed(old, key, kinds[i].part, &names);
		/* The name of a set of pins goes on with all that it was asked for. */
		strvec_each (name, &names) {
			auto_free char *change =
				xasprintf("%s%.*s%s", kinds[i].before, (int)strcspn(name, ";"),
					  name, kinds[i].after);
			strvec_push_new(changes, change);
		}
	}
}

static char *describe(const struct strvec *changes)
{
	struct strbuf text = STRBUF_INIT;
	for (size_t i = 0; i < changes->count && i < NAMES_SHOWN; i++)
		strbuf_addf(&text, "%s%s", i ? ", " : "", changes->items[i]);
	if (changes->count > NAMES_SHOWN)
		strbuf_addf(&text, " and %zu more", changes->count - NAMES_SHOWN);
	strbuf_adds(&text, " changed");
	return strbuf_take(&text);
}

char *dev_key_objection_to_shell(const json_t *old, const json_t *key)
{
	static const struct {
		const char *member, *reason;
	} plain[] = {
		{"recipe_file", "another recipe has built here; --out keeps recipes apart"},
		{"source", "the source is another folder"},
		{"version", "another version of cudabox made the tree"},
		{"isolation", "--isolation changed"},
		{"places", "the output folder or the store has moved"},
		{"patches", "the patches changed"},
		{"wheel", "the wheel's requirements changed"},
	};
	for (size_t i = 0; i < COUNT(plain); i++)
		if (differs(old, key, plain[i].member))
			return xstrdup(plain[i].reason);
	auto_clear(strvec) struct strvec changes = STRVEC_INIT;
	list_changes(old, key, &changes);
	return changes.count ? describe(&changes) : NULL;
}

char *dev_key_objection(const json_t *old, const json_t *key)
{
	char *objection = dev_key_objection_to_shell(old, key);
	if (objection)
		return objection;
	auto_clear(strvec) struct strvec steps = STRVEC_INIT;
	list_changed(old, key, "scripts", &steps);
	return steps.count ? xasprintf("'%s' in [build] changed", steps.items[0]) : NULL;
}
