#include "cell/gdb_script.h"

#include <fcntl.h>

#include "box/path_map.h"
#include "box/uses.h"
#include "cell/runtime_record.h"
#include "record/folder.h"
#include "record/manifest.h"
#include "record/run_record.h"
#include "util/embedded.h"
#include "util/file.h"
#include "util/text.h"

void gdb_script_clear(struct gdb_script *script)
{
	cleanup_free(&script->text);
	cleanup_free(&script->live);
	cleanup_free(&script->copy);
}

static void add_word(struct strbuf *text, const char *word)
{
	strbuf_adds(text, " \"");
	for (const char *c = word; *c; c++) {
		if (strchr("\"\\", *c))
			strbuf_addc(text, '\\');
		strbuf_addc(text, *c);
	}
	strbuf_addc(text, '"');
}

/* gdb has no way to spell a line break in a command, so such a path gets no rule. */
static void add_rule(struct strbuf *text, const char *from, const char *to)
{
	if (same(from, to) || strpbrk(from, "\r\n") || strpbrk(to, "\r\n"))
		return;
	strbuf_adds(text, "set substitute-path");
	add_word(text, from);
	add_word(text, to);
	strbuf_addc(text, '\n');
}

static void add_rule_below(struct strbuf *text, const char *from, const char *to, const char *name)
{
	auto_free char *from_path = path_join(from, name);
	auto_free char *to_path = path_join(to, name);
	add_rule(text, from_path, to_path);
}

/* Their lines are not those of the live files. A compiler may have known either spelling. */
static void add_altered(struct strbuf *text, const char *seen, const char *copy,
			const json_t *record)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(json_object_get(record, "altered"), &names);
	strvec_each (name, &names) {
		auto_free char *path = json_name_to_bytes(name);
		auto_free char *in_copy = path_join(copy, path);
		add_rule_below(text, seen, copy, path);
		add_rule(text, path, in_copy);
	}
}

static void add_tree(struct strbuf *text, struct gdb_script *script, const struct box *box,
		     const char *folder, const json_t *record)
{
	auto_free char *tree = path_join(folder, RUNTIME_RECORD_TREE);
	auto_free char *copy = xasprintf("%s" BOX_SOURCE, tree);
	if (json_object_get(record, "live")) {
		auto_free char *relative = json_name_to_bytes(json_get_text(record, "live"));
		auto_free char *live = path_join(folder, relative);
		const char *seen = box->isolation->seen_at(copy, BOX_SOURCE);
		script->live = path_normalize(live);
		script->copy = xstrdup(copy);
		add_altered(text, seen, copy, record);
		add_rule(text, seen, script->live);
	}
	if (!box->isolation->has_fixed_paths)
		return;
	add_rule_below(text, "/", tree, "build");
	add_rule_below(text, "/", tree, "deps");
	add_rule_below(text, "/", folder, OUTPUTS_DIR);
}

/* The tree of a run is gone, and with it what was generated there. */
static void add_source_of_run(struct strbuf *text, const struct box *box, const char *folder,
			      const struct run_record *run)
{
	if (box->isolation->has_fixed_paths)
		add_rule_below(text, "/", folder, OUTPUTS_DIR);
	if (!run->source)
		return;
	if (box->isolation->has_fixed_paths) {
		add_rule(text, BOX_SOURCE, run->source);
		return;
	}
	auto_clear(path_map) struct path_map map = {0};
	path_map_from_json(&map, run->paths);
	array_each (pair, &map.folders)
		if (same(pair->to, map.live))
			add_rule(text, pair->from, pair->to);
}

/* See box/distribution.h. The root layer's own links hold only in the box. */
static void add_system_headers(struct strbuf *text, const struct box *box)
{
	auto_free char *base = box_layer_dir(box, LAYER_BASE);
	auto_free char *sysroot = path_join(base, box->cell->platform->sysroot);
	auto_free char *of_glibc = path_join(sysroot, "usr/include");
	if (box_has(box, LAYER_PACKAGES)) {
		struct error ignored = ERROR_INIT;
		auto_free char *packages = box_layer_dir(box, LAYER_PACKAGES);
		auto_free char *of_packages = path_join(packages, "include");
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		path_list_at(AT_FDCWD, of_packages, &names, &ignored);
		strvec_each (name, &names) {
			auto_free char *namesake = path_join(of_glibc, name);
			if (!path_exists(namesake))
				add_rule_below(text, "/usr/include", of_packages, name);
		}
	}
	add_rule(text, "/usr/include", of_glibc);

	/* In the compiler's layer, the sysroot is made of such links too. */
	auto_free char *compiler = box_layer_mount_point(LAYER_COMPILER);
	add_rule_below(text, compiler, base, box->cell->platform->sysroot);
	auto_free char *from_bin = path_join(compiler, "bin/..");
	add_rule_below(text, from_bin, base, box->cell->platform->sysroot);
}

static void add_layers(struct strbuf *text, const struct box *box)
{
	array_each (row, &all_layers) {
		if (row->mount == MOUNTED_AS_ROOT || !box_has(box, row->layer))
			continue;
		auto_free char *mount_point = box_layer_mount_point(row->layer);
		auto_free char *dir = box_layer_dir(box, row->layer);
		add_rule(text, mount_point, dir);
	}
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	array_each (use, &uses)
		add_rule(text, use->prefix, use->dir);
	if (!box_has(box, LAYER_CUDA))
		return;
	auto_free char *toolkit = box_layer_dir(box, LAYER_CUDA);
	auto_clear(strvec) struct strvec aliases = STRVEC_INIT;
	strvec_pushf(&aliases, BOX_CUDA "-%s", box->cell->toolkit.minor.text);
	box_list_aliases(box, &aliases);
	strvec_each (alias, &aliases)
		add_rule(text, alias, toolkit);
}

/* The folder that has gcc's Python package libstdcxx, or NULL. */
static char *find_printers(const struct box *box)
{
	struct error ignored = ERROR_INIT;
	auto_free char *compiler = box_layer_dir(box, LAYER_COMPILER);
	auto_free char *share = path_join(compiler, "share");
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, share, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *package = xasprintf("%s/%s/python/libstdcxx", share, name);
		if (path_is_dir(package))
			return path_dir(package);
	}
	return NULL;
}

static void add_printers(struct strbuf *text, const struct box *box)
{
	auto_free char *dir = find_printers(box);
	if (!dir)
		return;
	auto_free char *encoded = base64_encode(dir, strlen(dir));
	auto_clear(strbuf) struct strbuf commands = STRBUF_INIT;
	strbuf_adds(&commands, embedded_text("runner/cell/printers.gdb"));
	strbuf_replace(&commands, "@PYTHON@", embedded_text("runner/cell/printers.py"));
	strbuf_replace(&commands, "@FOLDER@", encoded);
	strbuf_adds(text, commands.data);
}

/* Whether the code of a used recipe may end up in a file of another. */
static bool has_static_code(const json_t *used)
{
	const char *name;
	json_t *about;
	json_each (manifest_outputs(json_object_get(used, "manifest")), name, about)
		if (text_ends_with(name, ".a") || text_ends_with(name, ".o"))
			return true;
	return false;
}

/* NULL if its source is fetched, or if the cell has no folder for its path to start from. */
static char *source_of_use(const json_t *used, const char *live)
{
	const char *source = json_get_text(used, "source");
	if (*source == '/')
		return xstrdup(source);
	return *source && live ? path_join(live, source) : NULL;
}

static void add_field(struct strbuf *fields, const char *text)
{
	strbuf_adds(fields, text ? text : "");
	strbuf_addc(fields, '\0');
}

static void add_used_sources(struct strbuf *text, const struct box *box, const char *folder,
			     const json_t *record, const char *live)
{
	if (!json_object_size(manifest_used(record)))
		return;
	auto_clear(strbuf) struct strbuf fields = STRBUF_INIT;
	add_field(&fields, folder);
	add_field(&fields, live);
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	array_each (use, &uses) {
		const json_t *used = json_object_get(manifest_used(record), use->name);
		if (!used)
			continue;
		auto_free char *source = source_of_use(used, live);
		add_field(&fields, use->name);
		add_field(&fields, use->dir);
		add_field(&fields, source);
		add_field(&fields, has_static_code(used) ? "static" : "");
	}
	auto_free char *encoded = base64_encode(fields.data, fields.len);
	auto_clear(strbuf) struct strbuf commands = STRBUF_INIT;
	strbuf_adds(&commands, embedded_text("runner/cell/used_sources.gdb"));
	strbuf_replace(&commands, "@PYTHON@", embedded_text("runner/cell/used_sources.py"));
	strbuf_replace(&commands, "@FOLDERS@", encoded);
	strbuf_adds(text, commands.data);
}

void gdb_script_make(struct gdb_script *script, const struct box *box, const char *folder,
		     const json_t *record)
{
	struct strbuf text = STRBUF_INIT;
	auto_clear(run_record) struct run_record run = {0};
	if (runtime_record_is_dev(folder)) {
		add_tree(&text, script, box, folder, record);
	} else {
		run_record_read(&run, folder);
		add_source_of_run(&text, box, folder, &run);
	}
	/* In paths mode, debug information names the store's own folders. */
	if (box->isolation->has_fixed_paths) {
		add_system_headers(&text, box);
		add_layers(&text, box);
	}
	add_printers(&text, box);
	add_used_sources(&text, box, folder, record, script->live ? script->live : run.source);
	script->text = strbuf_take(&text);
}
