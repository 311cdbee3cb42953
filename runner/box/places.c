#include "box/places.h"

#include <ctype.h>
#include <fcntl.h>

#include "box/plan.h"
#include "util/file.h"

#define NAME_CHARACTERS LETTERS DIGITS "._+-~@%"

enum { LINKS_MAX = 40 };

static const char *const work_folders[] = {"/build", "/tmp", "/home/builder", "/deps"};
/* Links lead from these into the layers. */
static const char *const system_folders[] = {"/usr/lib64", "/usr/include", "/lib64"};

/* In paths mode a layer is listed under its folder in the store. */
static char *box_path_of_mount(const struct box *box, const struct sandbox_mount *mount)
{
	array_each (row, &all_layers) {
		if (row->mount == MOUNTED_AS_ROOT || !box_has(box, row->layer))
			continue;
		auto_free char *prefix = box_layer_prefix(box, row->layer);
		if (same(prefix, mount->target))
			return box_layer_mount_point(row->layer);
	}
	return xstrdup(mount->target);
}

static bool is_cudaboxs_folder(const struct box *box, const char *host_path)
{
	return path_below(host_path, box->settings->store) ||
	       path_below(host_path, box->settings->work);
}

static void add_folder(struct places *places, const struct sandbox_mount *mount)
{
	const struct box *box = places->box;
	auto_free char *box_path = box_path_of_mount(box, mount);
	auto_free char *on_host = path_absolute(box_path);
	auto_free char *real = path_absolute(mount->source);
	if (same(on_host, real) && !is_cudaboxs_folder(box, mount->source)) {
		strvec_push(&places->foreign, box_path);
		return;
	}
	struct shown_folder *folder = array_push(&places->folders);
	folder->box_path = take_ptr(&box_path);
	/* A use is mounted by its real path, but a build may know it by one with a link. */
	const struct box_use *use = box_uses_holding(&places->uses, real);
	folder->host_path = xstrdup(use ? use->prefix : mount->source);
	folder->real_path = take_ptr(&real);
	if (!box->isolation->has_fixed_paths)
		strvec_pushl(&places->starts, folder->host_path, folder->real_path, NULL);
}

void places_read(struct places *places, const struct box *box, const struct sandbox_plan *plan)
{
	places->box = box;
	box_list_uses(box, &places->uses);
	/* Its mount does not always tell: a folder in /var/tmp is mounted below /tmp. */
	array_each (use, &places->uses)
		if (use->kind == USE_FOLDER)
			strvec_pushl(&places->foreign, use->mount_point, use->dir, NULL);
	strvec_pushl(&places->starts, "/out", "/usr/", "/lib64", "/opt/cuda", NULL);
	for (size_t i = 0; i < COUNT(work_folders); i++)
		strvec_push(&places->starts, work_folders[i]);
	if (!box->isolation->has_fixed_paths)
		strvec_pushl(&places->starts, box->settings->store, box->settings->work, NULL);
	array_each (mount, plan) {
		if (mount->kind == MOUNT_SYMLINK)
			strvec_set(&places->links, mount->target, mount->source);
		else if (path_is_dir(mount->source))
			add_folder(places, mount);
	}
}

int places_read_built(struct places *places, const struct box *box, const char *work,
		      const char *out, struct error *err)
{
	const struct box building = box_for_building(box);
	const struct box_visit visit = {.work = work, .out = out, .jobs = 1};
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (box_plan(&building, &visit, &plan, err) < 0)
		return -1;
	places_read(places, box, &plan);
	return 0;
}

void places_clear(struct places *places)
{
	array_each (folder, &places->folders) {
		cleanup_free(&folder->box_path);
		cleanup_free(&folder->host_path);
		cleanup_free(&folder->real_path);
	}
	cleanup_free(&places->folders.items);
	places->folders.count = 0;
	box_uses_clear(&places->uses);
	strvec_clear(&places->links);
	strvec_clear(&places->foreign);
	strvec_clear(&places->starts);
}

static char *joined(const char *dir, const char *rest)
{
	return *rest ? path_join(dir, rest) : xstrdup(dir);
}

/* Replaces a folder of the host by its box path. Where paths are fixed, no build has seen one. */
static char *from_host(const struct places *places, const char *path)
{
	char *normal = path_normalize(path);
	if (places->box->isolation->has_fixed_paths)
		return normal;
	const struct shown_folder *nearest = NULL;
	const char *shortest = NULL;
	array_each (folder, &places->folders) {
		const char *rest = path_below(normal, folder->host_path);
		if (!rest)
			rest = path_below(normal, folder->real_path);
		if (rest && (!shortest || strlen(rest) < strlen(shortest))) {
			nearest = folder;
			shortest = rest;
		}
	}
	if (nearest)
		replace_text(&normal, joined(nearest->box_path, shortest));
	return normal;
}

/* Links are not followed. NULL if no folder of the box holds the path. */
static char *to_host(const struct places *places, const char *path)
{
	const struct shown_folder *nearest = NULL;
	array_each (folder, &places->folders)
		if (path_below(path, folder->box_path) &&
		    (!nearest || strlen(folder->box_path) >= strlen(nearest->box_path)))
			nearest = folder;
	return nearest ? joined(nearest->real_path, path_below(path, nearest->box_path)) : NULL;
}

/* The path with the first link in it replaced by its target; NULL if it has none. */
static char *follow_link(const struct places *places, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		auto_free char *start = xstrndup(path, end - path);
		auto_free char *host = to_host(places, start);
		auto_free char *target = host ? path_read_link_at(AT_FDCWD, host)
					      : xstrdup(strvec_get(&places->links, start));
		if (!target)
			continue;
		auto_free char *dir = path_dir(start);
		auto_free char *whole = path_join(dir, target);
		auto_free char *followed = xasprintf("%s%s", whole, end);
		return from_host(places, followed);
	}
	return NULL;
}

bool places_is_in_used_folder(const struct places *places, const char *path)
{
	const struct box_use *use = box_uses_at(&places->uses, path, NULL);
	return use && use->kind == USE_FOLDER;
}

static char *locate_in_used_folder(const struct places *places, const char *path)
{
	auto_free char *real = path_absolute(path);
	return box_uses_holding(&places->uses, real) && path_exists(real) ? take_ptr(&real) : NULL;
}

char *places_locate(const struct places *places, const char *path)
{
	auto_free char *real = path_normalize(path);
	if (places_is_in_used_folder(places, real))
		return locate_in_used_folder(places, real);
	for (int i = 0; i < LINKS_MAX; i++) {
		char *followed = follow_link(places, real);
		if (!followed) {
			auto_free char *host = to_host(places, real);
			return host && path_exists(host) ? take_ptr(&host) : NULL;
		}
		replace_text(&real, followed);
	}
	return NULL;
}

char *places_locate_library(const struct places *places, const char *name)
{
	char *used = box_uses_find_library(&places->uses, name);
	auto_free char *usual = path_join("/usr/lib64", name);
	return used ? used : places_locate(places, usual);
}

bool places_have(const struct places *places, const char *path)
{
	auto_free char *host = places_locate(places, path);
	return host != NULL;
}

char *places_seen_as(const struct places *places, const char *path)
{
	char *host = places->box->isolation->has_fixed_paths ? NULL : to_host(places, path);
	return host ? host : xstrdup(path);
}

static bool is_in_layer(const char *path)
{
	return path_below(path, BOX_LAYERS) || path_below(path, BOX_CUDA);
}

/* Follows the links that lead into a layer, and none within it: libz.so must stay libz.so. */
static void enter_layer(const struct places *places, char **path)
{
	for (int i = 0; i < LINKS_MAX && !is_in_layer(*path); i++) {
		char *followed = follow_link(places, *path);
		if (!followed)
			return;
		replace_text(path, followed);
	}
}

static bool is_system_path(const struct places *places, const char *path)
{
	for (size_t i = 0; i < COUNT(system_folders); i++)
		if (path_below(path, system_folders[i]))
			return true;
	auto_free char *debians = path_join("/usr/lib", places->box->cell->platform->multiarch);
	return path_below(path, debians) != NULL;
}

static bool is_alias(const struct places *places, const char *path)
{
	auto_clear(strvec) struct strvec aliases = STRVEC_INIT;
	box_list_aliases(places->box, &aliases);
	strvec_each (alias, &aliases)
		if (path_below(path, alias))
			return true;
	return text_after(path, BOX_CUDA "-") != NULL;
}

/* What follows the first folder of a relative path. */
static const char *below_first(const char *path)
{
	const char *slash = strchr(path, '/');
	return slash ? slash + 1 : path + strlen(path);
}

static const char *below_work_folder(const char *path)
{
	for (size_t i = 0; i < COUNT(work_folders); i++)
		if (path_below(path, work_folders[i]))
			return path_below(path, work_folders[i]);
	return NULL;
}

static const char *below_packages(const char *path)
{
	static const enum layer layers[] = {LAYER_PACKAGES, LAYER_TOOLS, LAYER_PIP, LAYER_TEST_PIP};
	if (path_below(path, BOX_USES))
		return below_first(path_below(path, BOX_USES));
	for (size_t i = 0; i < COUNT(layers); i++) {
		auto_free char *prefix = box_layer_mount_point(layers[i]);
		if (path_below(path, prefix))
			return path_below(path, prefix);
	}
	return NULL;
}

/* Sets the kind and the rest, from the path. */
static void classify(const struct places *places, struct place *place)
{
	const char *path = place->path;
	const bool is_real = !places->box->isolation->has_fixed_paths;
	place->rest = path + strlen(path);
	if (is_real && is_cudaboxs_folder(places->box, path)) {
		place->kind = PLACE_WORK;
	} else if (path_below(path, "/out")) {
		place->kind = PLACE_OUT;
		place->rest = path_below(path, "/out");
	} else if (below_work_folder(path)) {
		place->kind = PLACE_WORK;
		place->rest = below_work_folder(path);
	} else if (path_below(path, BOX_CUDA)) {
		place->kind = PLACE_TOOLKIT;
		place->rest = path_below(path, BOX_CUDA);
	} else if (below_packages(path)) {
		place->kind = PLACE_PACKAGES;
		place->rest = below_packages(path);
	} else if (path_below(path, BOX_LAYERS)) {
		place->kind = PLACE_TOOLCHAIN;
		place->rest = below_first(path_below(path, BOX_LAYERS));
	} else if (is_alias(places, path)) {
		place->kind = PLACE_TOOLKIT;
	} else if (is_system_path(places, path) && places_have(places, path)) {
		place->kind = PLACE_SYSTEM;
	}
}

struct place places_identify(const struct places *places, const char *path)
{
	struct place place = {.kind = PLACE_NONE};
	if (*path != '/')
		return place;
	auto_free char *normal = path_normalize(path);
	strvec_each (dir, &places->foreign)
		if (path_below(normal, dir))
			return place;

	place.path = from_host(places, normal);
	bool is_of_host = !same(place.path, normal);
	bool is_usual = is_system_path(places, place.path) || is_alias(places, place.path) ||
			path_below(place.path, BOX_CUDA);
	place.has_usual_spelling = is_usual && !is_of_host;
	/* Every machine has /usr/bin/perl, but only this one has the root layer. */
	if (is_usual || (is_of_host && path_below(place.path, "/usr")))
		enter_layer(places, &place.path);
	classify(places, &place);
	if (place.kind == PLACE_NONE && is_of_host)
		place.kind = PLACE_TOOLCHAIN;
	if (place.kind == PLACE_NONE)
		place_clear(&place);
	return place;
}

void place_clear(struct place *place)
{
	cleanup_free(&place->path);
	*place = (struct place){.kind = PLACE_NONE};
}

static bool is_in_name(char c)
{
	return (unsigned char)c >= 0x80 || (c && strchr(NAME_CHARACTERS, c));
}

/* Whether a slash after this character goes on with a path: a/out, ${a}/out, $(a)/out. */
static bool ends_folder(char c)
{
	return is_in_name(c) || (c && strchr("/})*]", c));
}

static bool starts_path(const char *text, size_t at)
{
	static const char *const options[] = {"-I", "-L", "-R", "-B", "-isystem"};
	for (size_t i = 0; i < COUNT(options); i++) {
		size_t length = strlen(options[i]);
		if (at >= length && text_after(text + at - length, options[i]) &&
		    (at == length || !isalnum((unsigned char)text[at - length - 1])))
			return true;
	}
	bool follows_quote = at >= 2 && (text[at - 1] == '"' || text[at - 1] == '\'');
	if (follows_quote && ends_folder(text[at - 2]))
		return starts_path(text, at - 1);
	/* As in the shell's ${PREFIX:-/out}. */
	if (at >= 2 && text_after(text + at - 2, ":-"))
		return true;
	return at == 0 || !ends_folder(text[at - 1]);
}

/* The name of such a folder may have a space, before which it would pass for one of /tmp. */
static bool starts_with_foreign(const struct places *places, const char *text)
{
	strvec_each (dir, &places->foreign) {
		const char *rest = text_after(text, dir);
		if (rest && !is_in_name(*rest))
			return true;
	}
	return false;
}

size_t places_path_length(const struct places *places, const char *text, size_t at)
{
	const char *path = text + at;
	if (*path != '/')
		return 0;
	bool may_be_the_boxs = false;
	strvec_each (start, &places->starts)
		if (path[1] == start[1] && text_after(path, start))
			may_be_the_boxs = true;
	if (!may_be_the_boxs || !starts_path(text, at) || starts_with_foreign(places, path))
		return 0;
	size_t length = 0;
	while (path[length] == '/' || is_in_name(path[length]))
		length++;
	while (length > 1 && path[length - 1] == '/')
		length--;
	return length;
}
