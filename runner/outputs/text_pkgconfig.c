/*
 * Files for pkg-config. It cannot search, so a folder of the toolkit or of a package gives way to a
 * requirement of the module that names that folder, or to nothing if compilers look there anyway.
 */
#include <fcntl.h>

#include "outputs/link_flags.h"
#include "outputs/pc_file.h"
#include "outputs/text_file.h"
#include "util/file.h"

enum { MODULE_BYTES_MAX = 1 << 20 };

struct rewriting {
	const struct text_file *file;
	char *dir; /* What ${pcfiledir} was in the box. */
	struct pc_file pc;
	struct strvec required, required_privately;
};

static void rewriting_clear(struct rewriting *rewriting)
{
	cleanup_free(&rewriting->dir);
	pc_file_clear(&rewriting->pc);
	strvec_clear(&rewriting->required);
	strvec_clear(&rewriting->required_privately);
}

static bool is_one(const struct text_file *file)
{
	return text_ends_with(file->path, ".pc");
}

/* As NVIDIA names it. */
static char *runtime_module(const struct places *places)
{
	return xasprintf("cudart-%s", places->box->cell->toolkit.minor.text);
}

/* Whether the module's flags name the folder, which is a path of this host. */
static bool names_folder(const struct places *places, const char *module, const char *folder)
{
	struct error unreadable = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_free char *host = places_locate(places, module);
	if (!host || file_read(host, MODULE_BYTES_MAX, &text, &unreadable) < 0)
		return false;
	auto_free char *dir = path_dir(module);
	auto_clear(pc_file) struct pc_file pc = {0};
	auto_clear(flags) struct flags flags = {0};
	pc_file_parse(&pc, text.data);
	array_each (line, &pc) {
		if (!pc_line_has_flags(line) || strchr(line->name, '.'))
			continue;
		auto_free char *expanded = pc_file_expand(&pc, dir, line->value);
		flags_parse(&flags, expanded);
	}
	array_each (flag, &flags) {
		if (flag->kind != FLAG_HEADERS && flag->kind != FLAG_LIBRARIES)
			continue;
		auto_clear(place) struct place place = places_identify(places, flag->path);
		auto_free char *named = place.path ? places_locate(places, place.path) : NULL;
		if (same(named, folder))
			return true;
	}
	return false;
}

/* A module of the same prefix that names the folder, or NULL. */
static char *module_for(const struct places *places, const struct place *folder)
{
	static const char *const module_dirs[] = {"lib/pkgconfig", "lib64/pkgconfig",
						  "share/pkgconfig"};
	auto_free char *host = places_locate(places, folder->path);
	auto_free char *prefix = xstrndup(folder->path, folder->rest - folder->path);
	for (size_t i = 0; host && i < COUNT(module_dirs); i++) {
		struct error absent = ERROR_INIT;
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		auto_free char *dir = path_join(prefix, module_dirs[i]);
		auto_free char *host_dir = places_locate(places, dir);
		auto_free char *runtime = runtime_module(places);
		if (folder->kind == PLACE_TOOLKIT)
			strvec_pushf(&names, "%s.pc", runtime);
		else if (host_dir)
			path_list_at(AT_FDCWD, host_dir, &names, &absent);
		strvec_each (name, &names) {
			auto_free char *module = path_join(dir, name);
			if (text_ends_with(name, ".pc") && names_folder(places, module, host))
				return xstrndup(name, strlen(name) - strlen(".pc"));
		}
	}
	return NULL;
}

/* Returns false if consumers would not find the folder without its flag. */
static bool do_without(struct rewriting *rewriting, const struct place *folder, bool is_public)
{
	if (text_file_is_usual_folder(folder))
		return true;
	auto_free char *module = module_for(rewriting->file->places, folder);
	if (module && is_public)
		strvec_push_new(&rewriting->required, module);
	else if (module)
		strvec_push_new(&rewriting->required_privately, module);
	return module != NULL;
}

/* What stands for a flag, which may be "". A private requirement adds no library to the link. */
static char *rewrite_flag(struct rewriting *rewriting, const struct flag *flag, bool is_public)
{
	if (!flag->path)
		return xstrdup(flag->text);
	auto_free char *path = pc_file_expand(&rewriting->pc, rewriting->dir, flag->path);
	auto_clear(place) struct place place = text_file_identify(rewriting->file, path);
	bool is_hosts_too = place.kind == PLACE_SYSTEM && place.has_usual_spelling;
	if (place.kind == PLACE_NONE || place.kind == PLACE_OUT || is_hosts_too ||
	    strpbrk(path, " :,"))
		return xstrdup(flag->text);
	if (flag->kind == FLAG_RPATH)
		return xstrdup("");
	if (place.kind == PLACE_WORK)
		return xstrdup(flag->text);
	if (flag->kind != FLAG_FILE)
		return xstrdup(do_without(rewriting, &place, is_public) ? "" : flag->text);

	auto_free char *option = text_file_link_option(place.path);
	auto_free char *dir = path_dir(place.path);
	auto_clear(place) struct place folder = places_identify(rewriting->file->places, dir);
	if (option && do_without(rewriting, &folder, is_public))
		return take_ptr(&option);
	return xstrdup(flag->text);
}

/* Returns whether it has changed. */
static bool rewrite_flags(struct rewriting *rewriting, struct pc_line *line, bool is_public)
{
	auto_clear(flags) struct flags flags = {0};
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	bool has_changed = false;
	flags_parse(&flags, line->value);
	array_each (flag, &flags) {
		auto_free char *word = rewrite_flag(rewriting, flag, is_public);
		if (!same(word, flag->text))
			has_changed = true;
		if (*word)
			strvec_push(&words, word);
	}
	auto_free char *value = strvec_join(&words, " ");
	if (has_changed)
		pc_line_set(line, value);
	return has_changed;
}

static bool is_referred_to(const struct pc_file *pc, const char *name, const char *only_field)
{
	auto_free char *reference = xasprintf("${%s}", name);
	array_each (line, pc)
		if (line->name && line->text && strstr(line->value, reference) &&
		    (!only_field || same(line->name, only_field)))
			return true;
	return false;
}

/* A variable may hold whole flags, as cuda_libs=-L/usr/local/cuda/lib64 -lcudart does. */
static void rewrite_all_flags(struct rewriting *rewriting)
{
	array_each (line, &rewriting->pc) {
		if (line->is_variable && *line->value == '-')
			rewrite_flags(rewriting, line,
				      is_referred_to(&rewriting->pc, line->name, "Libs"));
	}
	array_each (line, &rewriting->pc)
		if (pc_line_has_flags(line))
			rewrite_flags(rewriting, line, same(line->name, "Libs"));
}

/* Drops the variables that named the box for flags that are gone. Dropped lines have no text. */
static void drop_unused_variables(struct rewriting *rewriting, const struct pc_file *before)
{
	struct pc_file *pc = &rewriting->pc;
	for (size_t i = pc->count; i-- > 0;) {
		struct pc_line *line = &pc->items[i];
		if (!line->is_variable || !is_referred_to(before, line->name, NULL) ||
		    is_referred_to(pc, line->name, NULL))
			continue;
		auto_free char *value = pc_file_expand(pc, rewriting->dir, line->value);
		auto_clear(place) struct place place = text_file_identify(rewriting->file, value);
		if (place.kind != PLACE_NONE && place.kind != PLACE_OUT)
			cleanup_free(&line->text);
	}
}

/* Going by ${prefix} keeps pkg-config's --define-variable and --define-prefix working. */
static void make_relative(struct rewriting *rewriting)
{
	bool has_prefix = false;
	array_each (line, &rewriting->pc) {
		if (!line->text || !(line->is_variable || pc_line_has_flags(line)))
			continue;
		auto_clear(strbuf) struct strbuf value = STRBUF_INIT;
		for (size_t at = 0; line->value[at];) {
			auto_clear(found_path) struct found_path found =
				text_file_path_at(rewriting->file, line->value, at);
			if (found.place.kind != PLACE_OUT) {
				strbuf_addc(&value, line->value[at++]);
				continue;
			}
			auto_free char *top = text_file_way_to(rewriting->file, "${pcfiledir}", "");
			const char *rest = found.place.rest;
			strbuf_addf(&value, "%s%s%s", has_prefix ? "${prefix}" : top,
				    *rest ? "/" : "", rest);
			at += found.length;
		}
		if (line->is_variable && same(line->name, "prefix")) {
			auto_clear(place) struct place place =
				text_file_identify(rewriting->file, line->value);
			has_prefix = same(place.path, "/out");
		}
		pc_line_set(line, value.data);
	}
}

static void require(struct pc_file *pc, const char *field, const char *module)
{
	struct pc_line *found = NULL;
	array_each (line, pc) {
		bool is_field = !line->is_variable && same(line->name, field);
		bool is_public = !line->is_variable && same(line->name, "Requires");
		auto_clear(strvec) struct strvec modules = STRVEC_INIT;
		if (is_field || is_public)
			strvec_split(&modules, line->value, " \t,<>=");
		if (strvec_has(&modules, module))
			return;
		if (is_field)
			found = line;
	}
	if (!found) {
		found = array_push(pc);
		*found = (struct pc_line){.name = xstrdup(field), .value = xstrdup("")};
	}
	auto_free char *value =
		xasprintf("%s%s%s", found->value, *found->value ? ", " : "", module);
	pc_line_set(found, value);
}

static void rewrite(const struct text_file *file, struct strbuf *text)
{
	auto_free char *path = path_join("/out", file->path);
	auto_clear(rewriting) struct rewriting rewriting = {.file = file, .dir = path_dir(path)};
	auto_clear(pc_file) struct pc_file before = {0};
	pc_file_parse(&before, file->text);
	pc_file_parse(&rewriting.pc, file->text);
	rewrite_all_flags(&rewriting);
	drop_unused_variables(&rewriting, &before);
	make_relative(&rewriting);
	strvec_each (module, &rewriting.required)
		require(&rewriting.pc, "Requires", module);
	strvec_each (module, &rewriting.required_privately)
		require(&rewriting.pc, "Requires.private", module);

	array_each (line, &rewriting.pc)
		if (line->text)
			strbuf_addf(text, "%s\n", line->text);
	if (text->len && !text_ends_with(file->text, "\n"))
		strbuf_truncate(text, text->len - 1);
}

/*
 * Many toolkits are installed without their .pc files, and a missing module is an error. pkgconf
 * asks which file provides a module only if no file has its name, so this hides no real one.
 */
static char *make_companion(const struct text_file *file, const char *new_text,
			    struct strbuf *contents)
{
	if (!box_has(file->places->box, LAYER_CUDA))
		return NULL;
	auto_free char *module = runtime_module(file->places);
	if (!strstr(new_text, module) || strstr(file->text, module))
		return NULL;
	const char *version = file->places->box->cell->toolkit.minor.text;
	strbuf_addf(contents,
		    "Name: %s\n"
		    "Description: Stands in where the CUDA toolkit has no .pc files\n"
		    "Version: %s\n"
		    "Provides: %s = %s\n",
		    module, version, module, version);
	return xasprintf("%s-fallback.pc", module);
}

const struct text_kind text_kind_pkgconfig = {
	.is_one = is_one, .rewrite = rewrite, .make_companion = make_companion};
