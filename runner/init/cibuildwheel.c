#include "init/cibuildwheel.h"

#include <fnmatch.h>

#include "config/profile.h"
#include "config/toml.h"
#include "init/cibw_builds.h"
#include "init/cibw_commands.h"
#include "init/cibw_variables.h"
#include "init/shell_text.h"
#include "recipe/torch.h"
#include "util/file.h"

static void set_lines(const struct cibw_cell *cell, const char *name, const struct strvec *lines)
{
	auto_free char *joined = strvec_join(lines, "\n");
	if (lines->count)
		strvec_set(cell->settings, name, joined);
}

static void set_script(const struct cibw_cell *cell, const char *name, const char *script)
{
	auto_free char *value = overlay_script(script);
	if (*value)
		strvec_set(cell->settings, name, value);
}

/* Pushes the words of a text, or the items of a list. */
static void add_words(struct strvec *words, const struct cibw_cell *cell, const char *option,
		      const json_t *value)
{
	const char *text = json_string_value(value);
	if (!text)
		cibw_add_texts(words, value);
	else if (!shell_arguments(words, text))
		cibw_lose(cell->config, option, text, "a quote or bracket in it is not closed");
}

static void list_words(struct strvec *words, const struct cibw_cell *cell, const char *option)
{
	auto_json json_t *values = cibw_values(cell->config, option, cell->identifier);
	size_t i;
	json_t *value;
	json_array_foreach (values, i, value)
		add_words(words, cell, option, value);
}

static void carry_image(const struct cibw_cell *cell)
{
	auto_free char *option = xasprintf("manylinux-%s-image", cell->platform->name);
	auto_json json_t *values = cibw_values(cell->config, option, cell->identifier);
	const char *image = json_string_value(json_array_get(values, 0));
	bool is_named = image && *image;
	array_each (entry, profile("cibuildwheel", "images"))
		if (fnmatch(entry->key, is_named ? image : "manylinux_2_28", 0) == 0)
			strvec_set(cell->settings, "host.glibc", entry->value);
	if (!strvec_get(cell->settings, "host.glibc"))
		strvec_set(cell->settings, "host.glibc", "2.28");
	if (!is_named || profile_matches(profile("cibuildwheel", "options"), "exact_images", image))
		return;
	cibw_find_cuda(cell, image);
	cibw_lose(cell->config, option, image,
		  "a box is no image; check 'glibc', 'version' and 'packages' against it");
}

/* A later value's keys replace those of an earlier one. Within one value a key may repeat. */
static void merge_settings(struct strvec *settings, const struct strvec *later)
{
	for (size_t i = settings->count; i-- > 0;) {
		auto_free char *key =
			xstrndup(settings->items[i], strcspn(settings->items[i], "="));
		if (strvec_get(later, key))
			strvec_remove(settings, i);
	}
	strvec_extend(settings, later);
}

static void list_config_settings(struct strvec *settings, const struct cibw_cell *cell)
{
	auto_json json_t *values = cibw_values(cell->config, "config-settings", cell->identifier);
	size_t i;
	json_t *value, *member;
	json_array_foreach (values, i, value) {
		auto_clear(strvec) struct strvec later = STRVEC_INIT;
		add_words(&later, cell, "config-settings", value);
		const char *key;
		json_each (value, key, member) {
			auto_clear(strvec) struct strvec texts = STRVEC_INIT;
			cibw_add_texts(&texts, member);
			strvec_each (text, &texts)
				strvec_pushf(&later, "%s=%s", key, text);
		}
		merge_settings(settings, &later);
	}
}

/* Of a front end's arguments, only those that are settings for the backend mean anything here. */
static void carry_frontend(struct strvec *settings, const struct cibw_cell *cell)
{
	const char *option = "build-frontend";
	auto_json json_t *values = cibw_values(cell->config, option, cell->identifier);
	const json_t *value = json_array_get(values, 0);
	if (!value)
		return;
	cibw_spare(cell->config, option, NULL, "cudabox calls the backend itself");
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	const char *written =
		json_is_string(value) ? strstr(json_string_value(value), "args:") : NULL;
	shell_arguments(&words, written ? written + strlen("args:") : "");
	add_words(&words, cell, option, json_object_get(value, "args"));
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i];
		bool is_long = text_after(word, "--config-setting");
		const char *setting = is_long ? strchr(word, '=') : text_after(word, "-C");
		if (setting && *setting)
			strvec_push(settings, is_long ? setting + 1 : setting);
		else if ((is_long || setting) && i + 1 < words.count)
			strvec_push(settings, words.items[++i]);
		else if (!strstr(word, "-isolation") && !same(word, "-n"))
			cibw_lose(cell->config, option, word, "no front end runs");
	}
}

static void carry_config_settings(const struct cibw_cell *cell)
{
	auto_clear(strvec) struct strvec settings = STRVEC_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	list_config_settings(&settings, cell);
	carry_frontend(&settings, cell);
	strvec_each (setting, &settings) {
		auto_free char *placed = cibw_with_box_paths(cell, setting);
		if (strpbrk(placed, "\r\n") || strchr(";#[= ", *placed) ||
		    strstr(placed, "${python}") || strstr(placed, "${cuda")) {
			cibw_lose(cell->config, "config-settings", setting,
				  "a line of 'config_settings' cannot hold it");
			continue;
		}
		cibw_find_archs(cell, placed);
		strvec_pushf(&lines, "%s%s", placed, strchr(placed, '=') ? "" : "=");
	}
	set_lines(cell, "wheel.config_settings", &lines);
}

static void carry_preparations(const struct cibw_cell *cell)
{
	auto_clear(strvec) struct strvec wheels = STRVEC_INIT;
	auto_free char *for_all = cibw_carry_commands(cell, "before-all", &wheels);
	auto_free char *for_each = cibw_carry_commands(cell, "before-build", &wheels);
	set_script(cell, "build.configure", for_all);
	set_script(cell, "build.build", for_each);
	/* The draft chooses a torch, since that must fit the toolkit. */
	for (size_t i = wheels.count; i-- > 0;) {
		if (python_needs_add_torch(&cell->scan->python, wheels.items[i])) {
			strvec_push_new(&cell->scan->clues, "torch");
			strvec_remove(&wheels, i);
		}
	}
	set_lines(cell, "host.pip+", &wheels);
}

/* Pushes the requirements of one of pyproject.toml's [dependency-groups]. */
static void add_group(struct strvec *requirements, const struct cibw_cell *cell, const char *name,
		      struct strvec *seen)
{
	auto_free char *wanted = requirement_name(name);
	if (strvec_has(seen, wanted))
		return;
	strvec_push(seen, wanted);
	const json_t *group = NULL;
	const char *key;
	json_t *value;
	json_each (toml_get(cell->config->pyproject, "dependency-groups"), key, value) {
		auto_free char *normal = requirement_name(key);
		if (same(normal, wanted))
			group = value;
	}
	if (!group)
		cibw_lose(cell->config, "test-groups", name,
			  "[dependency-groups] has no such group");
	size_t i;
	json_array_foreach (group, i, value) {
		cibw_add_texts(requirements, value);
		if (json_is_object(value))
			add_group(requirements, cell, json_get_text(value, "include-group"), seen);
	}
}

static void list_test_wheels(struct strvec *wheels, const struct cibw_cell *cell)
{
	auto_clear(strvec) struct strvec required = STRVEC_INIT;
	list_words(&required, cell, "test-requires");
	cibw_carry_wheels(cell, "test-requires", &required, wheels);

	auto_clear(strvec) struct strvec groups = STRVEC_INIT;
	auto_clear(strvec) struct strvec seen = STRVEC_INIT;
	auto_clear(strvec) struct strvec grouped = STRVEC_INIT;
	list_words(&groups, cell, "test-groups");
	strvec_each (group, &groups)
		add_group(&grouped, cell, group, &seen);
	cibw_carry_wheels(cell, "test-groups", &grouped, wheels);

	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	auto_clear(strvec) struct strvec extras = STRVEC_INIT;
	cibw_texts(&texts, cell->config, "test-extras", cell->identifier);
	strvec_each (text, &texts)
		strvec_split(&extras, text, ", \t\r\n");
	auto_free char *list = strvec_join(&extras, ",");
	if (extras.count)
		strvec_pushf(wheels, ".[%s]", list);
}

/* Adds the lines that leave the test in a new folder, with copies of `test-sources`. */
static void add_test_sources(struct strbuf *script, const struct cibw_cell *cell)
{
	auto_clear(strvec) struct strvec sources = STRVEC_INIT;
	list_words(&sources, cell, "test-sources");
	if (!sources.count)
		return;
	strbuf_adds(script, "test_dir=$(mktemp -d)\ncp -R --parents --");
	strvec_each (source, &sources) {
		auto_free char *quoted = text_quoted(source);
		strbuf_addf(script, " %s", quoted);
	}
	strbuf_adds(script, " \"$test_dir\"\ncd \"$test_dir\"\n");
}

static void carry_test(const struct cibw_cell *cell)
{
	auto_clear(strvec) struct strvec skipped = STRVEC_INIT;
	cibw_globs(&skipped, cell->config, "test-skip");
	if (strvec_matches(&skipped, cell->identifier))
		return;
	auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
	auto_clear(strvec) struct strvec assignments = STRVEC_INIT;
	cibw_list_assignments(&assignments, cell, "test-environment");
	strvec_each (assignment, &assignments) {
		auto_free char *placed = cibw_with_box_paths(cell, assignment);
		strbuf_addf(&script, "export %s\n", placed);
	}
	auto_clear(strvec) struct strvec wheels = STRVEC_INIT;
	auto_free char *before = cibw_carry_commands(cell, "before-test", &wheels);
	if (*before)
		strbuf_addf(&script, "(\n%s\n)\n", before);
	add_test_sources(&script, cell);
	list_test_wheels(&wheels, cell);
	auto_free char *command = cibw_carry_test_command(cell, &wheels);
	if (!*command) {
		if (script.len || wheels.count)
			cibw_lose(cell->config, "test-*", NULL,
				  "there is no 'test-command' to run");
		return;
	}
	strbuf_adds(&script, command);
	set_lines(cell, "test.pip", &wheels);
	set_script(cell, "test.run", script.data);
}

static void fill_cell(struct cibuildwheel *cibw, struct scan *scan, struct tree *tree,
		      struct cibw_source source, struct overlay_cell *added)
{
	auto_free char *identifier = cibw_identifier(added->python, added->platform);
	const struct cibw_cell cell = {.source = source,
				       .config = &cibw->config,
				       .tree = tree,
				       .scan = scan,
				       .platform = added->platform,
				       .identifier = identifier,
				       .settings = &added->settings};
	carry_preparations(&cell);
	carry_image(&cell);
	cibw_carry_environment(&cell);
	carry_config_settings(&cell);
	cibw_check_repair(&cell);
	carry_test(&cell);
}

int cibuildwheel_read(struct cibuildwheel *cibw, struct scan *scan, struct cibw_source source,
		      struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, source.top, err) < 0 ||
	    cibw_config_read(&cibw->config, &tree, scan->dir, err) < 0)
		return -1;
	if (!cibw->config.table)
		return 0;
	if (!same(scan->system, "wheel")) {
		cibw_lose(&cibw->config, "all options", NULL, "this recipe builds no wheel");
		return 0;
	}
	auto_clear(strvec) struct strvec pythons = STRVEC_INIT;
	struct strvec *range = &scan->python.python_range;
	cibw_select_cells(&cibw->overlay, &cibw->config, range);
	if (!cibw->overlay.count) {
		cibw_lose(&cibw->config, "build", NULL,
			  "no build that it selects can be a cell, so one Python was chosen");
		const struct strvec any = STRVEC_INIT;
		overlay_add(&cibw->overlay, versions_choose(scan, &any, "").python.text,
			    platform_default());
	}
	array_each (cell, &cibw->overlay) {
		fill_cell(cibw, scan, &tree, source, cell);
		strvec_push(&pythons, cell->python);
	}
	/* The draft's torch must have a wheel for one of them. */
	auto_clear(strvec) struct strvec usual = STRVEC_INIT;
	profile_list(&usual, profile("cibuildwheel", "pythons"), "usual");
	profile_list(&usual, profile("cibuildwheel", "pythons"), "named");
	strvec_each (python, &usual) {
		auto_free char *free_threaded = xasprintf("%st", python);
		if (!text_ends_with(python, "t") && !strvec_has(&pythons, python) &&
		    !strvec_has(&pythons, free_threaded))
			strvec_pushf(range, "!=%s", python);
	}
	return 0;
}

/* Takes out the cells for whose Python that torch has no wheel, unless none would be left. */
static void keep_cells_of_torch(struct cibuildwheel *cibw, const char *torch)
{
	auto_clear(strvec) struct strvec range = STRVEC_INIT;
	array_each (series, profile("python", "torch releases"))
		if (*torch && version_in(series->key, version_cut(torch, 2).text))
			strvec_split(&range, strchr(series->value, ','), ",");
	auto_free char *why = xasprintf("torch %s has no wheel for this Python", torch);
	auto_clear(overlay) struct overlay all = cibw->overlay;
	cibw->overlay = (struct overlay){0};
	array_each (cell, &all) {
		auto_free char *version = xstrndup(cell->python, strcspn(cell->python, "t"));
		bool is_last_hope = !cibw->overlay.count && cell == &all.items[all.count - 1];
		if (!python_range_allows(&range, version) && !is_last_hope) {
			cibw_lose(&cibw->config, "build", cell->python, why);
			continue;
		}
		*array_push(&cibw->overlay) = *cell;
		*cell = (struct overlay_cell){0};
	}
}

/* Why no cell for that platform can have those versions, or NULL. */
static char *objection_to(const struct platform *platform, const struct versions *versions)
{
	const char *cuda = platform_value(platform, "cuda_since");
	if (cuda && *versions->cuda.text && version_compare(versions->cuda.text, cuda) < 0)
		return xasprintf("its cells need CUDA %s or newer", cuda);
	const char *torch =
		profile_value(profile("python", "torch with cuda since"), platform->name);
	if (torch && *versions->torch.text && version_compare(versions->torch.text, torch) < 0)
		return xasprintf("PyPI's torch %s has no CUDA there; add it to 'platform', with a "
				 "'pip_index' that has one",
				 versions->torch.text);
	return NULL;
}

/* Takes out the cells of such a platform, unless none would be left. */
static void keep_possible_platforms(struct cibuildwheel *cibw, const struct versions *versions)
{
	struct overlay *cells = &cibw->overlay;
	/* The default platform's cells come first. */
	while (cells->items[0].platform == platform_default()) {
		struct overlay_cell *last = &cells->items[cells->count - 1];
		auto_free char *why = objection_to(last->platform, versions);
		if (!why)
			return;
		cibw_lose(&cibw->config, "archs", last->platform->name, why);
		cleanup_free(&last->python);
		strvec_clear(&last->settings);
		cells->count--;
	}
}

char *cibuildwheel_apply(struct cibuildwheel *cibw, const struct scan *scan,
			 const struct versions *versions, const char *draft)
{
	if (!cibw->overlay.count)
		return xstrdup(draft);
	keep_possible_platforms(cibw, versions);
	keep_cells_of_torch(cibw, versions->torch.text);
	if (scan->wanted_cuda && !same(scan->wanted_cuda, versions->cuda.text))
		cibw_lose(&cibw->config, "CUDA", scan->wanted_cuda,
			  "it does not fit the project's torch or archs, or this host's driver");
	overlay_set_axes(&cibw->overlay);
	auto_clear(strvec) struct strvec identifiers = STRVEC_INIT;
	array_each (cell, &cibw->overlay) {
		strvec_push_owned(&identifiers, cibw_identifier(cell->python, cell->platform));
		/* These wheels are for others' machines, so this one's processor does not count. */
		strvec_set(&cell->settings, "host.cpu", "");
	}
	cibw_note_unread(&cibw->config, &identifiers);
	return overlay_apply(&cibw->overlay, draft);
}

static void add_notes(struct strbuf *text, const char *prefix, const char *title,
		      const struct strvec *notes)
{
	if (notes->count)
		strbuf_addf(text, "%s%s:\n", prefix, title);
	strvec_each (note, notes)
		strbuf_addf(text, "%s  %s\n", prefix, note);
}

char *cibuildwheel_notes(const struct cibuildwheel *cibw, const char *prefix)
{
	struct strbuf text = STRBUF_INIT;
	if (cibw->overlay.count)
		strbuf_addf(&text, "%sThis recipe follows cibuildwheel's settings in %s.\n", prefix,
			    path_name(cibw->config.file));
	add_notes(&text, prefix, "Not carried over from cibuildwheel", &cibw->config.lost);
	add_notes(&text, prefix, "Not needed in a box", &cibw->config.needless);
	return strbuf_take(&text);
}

void cibuildwheel_clear(struct cibuildwheel *cibw)
{
	cibw_config_clear(&cibw->config);
	overlay_clear(&cibw->overlay);
}
