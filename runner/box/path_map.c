#include "box/path_map.h"

#include <fcntl.h>
#include <stdlib.h>

#include "box/places.h"
#include "util/file.h"
#include "util/scratch.h"

enum { LINKS_MAX = 40 };

static void add_pair(struct path_pairs *pairs, const char *from, const char *to)
{
	*array_push(pairs) = (struct path_pair){xstrdup(from), xstrdup(to)};
}

void path_pairs_clear(struct path_pairs *pairs)
{
	array_each (pair, pairs) {
		cleanup_free(&pair->from);
		cleanup_free(&pair->to);
	}
	cleanup_free(&pairs->items);
	pairs->count = 0;
}

static char *joined(const char *dir, const char *rest)
{
	return *rest ? path_join(dir, rest) : xstrdup(dir);
}

/* The pair whose folder is the deepest that holds the path; of equals, the last. */
static const struct path_pair *nearest_pair(const struct path_pairs *pairs, const char *path)
{
	const struct path_pair *nearest = NULL;
	array_each (pair, pairs)
		if (path_below(path, pair->from) &&
		    (!nearest || strlen(pair->from) >= strlen(nearest->from)))
			nearest = pair;
	return nearest;
}

static char *through(const struct path_pair *pair, const char *path)
{
	return pair && pair->to ? joined(pair->to, path_below(path, pair->from)) : NULL;
}

void path_map_read(struct path_map *map, const struct box *box, const struct sandbox_plan *plan,
		   const char *live, const json_t *files)
{
	auto_clear(places) struct places places = {0};
	places_read(&places, box, plan);
	const bool has_fixed_paths = box->isolation->has_fixed_paths;
	array_each (folder, &places.folders) {
		if (has_fixed_paths) {
			add_pair(&map->folders, folder->box_path, folder->real_path);
			continue;
		}
		add_pair(&map->folders, folder->host_path, folder->real_path);
		if (!same(folder->host_path, folder->real_path))
			add_pair(&map->folders, folder->real_path, folder->real_path);
	}
	strvec_each (dir, &places.foreign)
		add_pair(&map->folders, dir, dir);
	if (has_fixed_paths)
		strvec_extend(&map->links, &places.links);
	map->live = xstrdup(live);
	map->copy = places_locate(&places, BOX_SOURCE);
	map->files = files;
}

void path_map_move(struct path_map *map, const char *from, const char *to)
{
	auto_free char *real_from = path_absolute(from);
	auto_free char *real_to = to ? path_absolute(to) : NULL;
	add_pair(&map->moves, real_from, real_to);
}

void path_map_clear(struct path_map *map)
{
	path_pairs_clear(&map->folders);
	path_pairs_clear(&map->moves);
	strvec_clear(&map->links);
	cleanup_free(&map->live);
	cleanup_free(&map->copy);
}

static char *link_at(const struct path_map *map, const char *seen)
{
	auto_free char *host = through(nearest_pair(&map->folders, seen), seen);
	return host ? path_read_link_at(AT_FDCWD, host) : xstrdup(strvec_get(&map->links, seen));
}

static void drop_last_part(struct strbuf *path)
{
	const char *slash = strrchr(path->data, '/');
	strbuf_truncate(path, slash ? slash - path->data : 0);
}

/*
 * The host's side of a seen path, which need not exist. It goes part by part, as the kernel does:
 * compilers print paths with ".." after a link.
 */
static char *resolve(const struct path_map *map, const char *seen)
{
	auto_clear(strbuf) struct strbuf done = STRBUF_INIT;
	auto_free char *path = xstrdup(seen);
	const char *rest = path;
	for (int links = 0; *(rest += strspn(rest, "/"));) {
		auto_free char *part = xstrndup(rest, strcspn(rest, "/"));
		rest += strlen(part);
		if (same(part, ".."))
			drop_last_part(&done);
		if (same(part, "..") || same(part, "."))
			continue;
		strbuf_addf(&done, "/%s", part);
		auto_free char *target = link_at(map, done.data);
		if (!target)
			continue;
		if (++links > LINKS_MAX)
			return NULL;
		drop_last_part(&done);
		if (*target == '/')
			strbuf_truncate(&done, 0);
		replace_text(&path, xasprintf("%s%s", target, rest));
		rest = path;
	}
	return through(nearest_pair(&map->folders, done.data), done.data);
}

char *path_map_locate(const struct path_map *map, const char *seen)
{
	auto_free char *host = resolve(map, seen);
	return host && path_exists(host) ? take_ptr(&host) : NULL;
}

static bool is_in_scratch(const char *path)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, path, "/");
	strvec_each (part, &parts)
		if (scratch_is_name(part))
			return true;
	return false;
}

/* Where a path of the host will be after the run, or NULL. */
static char *lasting(const struct path_map *map, const char *host)
{
	const struct path_pair *move = nearest_pair(&map->moves, host);
	if (move)
		return through(move, host);
	return is_in_scratch(host) ? NULL : xstrdup(host);
}

static bool is_listed(const struct path_map *map, const char *name, bool is_folder)
{
	auto_free char *key = json_name(name);
	if (!map->files || !*name || json_object_get(map->files, key))
		return true;
	if (!is_folder)
		return false;
	const char *file;
	json_t *about;
	json_each (map->files, file, about)
		if (path_below(file, key))
			return true;
	return false;
}

static bool is_newer(const struct stat *a, const struct stat *b)
{
	if (a->st_mtim.tv_sec != b->st_mtim.tv_sec)
		return a->st_mtim.tv_sec > b->st_mtim.tv_sec;
	return a->st_mtim.tv_nsec > b->st_mtim.tv_nsec;
}

/* Whether the live folder's file or folder of that name stands for the copy's. */
static bool is_users(const struct path_map *map, const char *name)
{
	auto_free char *live = joined(map->live, name);
	auto_free char *copy = joined(map->copy, name);
	struct stat of_live, of_copy;
	bool live_has_it = stat(live, &of_live) == 0, copy_has_it = stat(copy, &of_copy) == 0;
	/* A file that the build misses belongs into the user's folder. */
	if (!live_has_it && !copy_has_it && !same(map->live, map->copy)) {
		auto_free char *dir = path_dir(live);
		auto_free char *copy_dir = path_dir(copy);
		return *name && path_is_dir(dir) && path_is_dir(copy_dir) &&
		       is_users(map, path_below(dir, map->live));
	}
	if (!live_has_it || !copy_has_it || !is_listed(map, name, S_ISDIR(of_copy.st_mode)))
		return false;
	if (!S_ISREG(of_live.st_mode) || !S_ISREG(of_copy.st_mode))
		return S_ISDIR(of_live.st_mode) && S_ISDIR(of_copy.st_mode);
	/* If they differ, the newer has been edited: by the user, or by a patch or a step. */
	return of_copy.st_size == of_live.st_size || !is_newer(&of_copy, &of_live);
}

char *path_map_host(const struct path_map *map, const char *seen)
{
	auto_free char *host = resolve(map, seen);
	if (!host)
		return NULL;
	const char *name = map->live && map->copy ? path_below(host, map->copy) : NULL;
	if (name && is_users(map, name))
		return joined(map->live, name);
	return path_exists(host) ? lasting(map, host) : NULL;
}

static void list_source_pairs(const struct path_map *map, struct path_pairs *pairs)
{
	if (!map->live || !map->copy)
		return;
	array_each (folder, &map->folders) {
		const char *rest = path_below(map->copy, folder->to);
		auto_free char *seen = rest ? joined(folder->from, rest) : NULL;
		if (seen)
			add_pair(pairs, seen, map->live);
	}
}

static void list_lasting_pairs(const struct path_map *map, struct path_pairs *pairs)
{
	array_each (folder, &map->folders) {
		auto_free char *host = lasting(map, folder->to);
		/* A later mount hides an earlier one at its path. */
		if (host && nearest_pair(&map->folders, folder->from) == folder)
			add_pair(pairs, folder->from, host);
	}
}

static int compare_longest_first(const void *a, const void *b)
{
	return strcmp(((const struct path_pair *)b)->from, ((const struct path_pair *)a)->from);
}

void path_map_list_pairs(const struct path_map *map, struct path_pairs *pairs)
{
	list_source_pairs(map, pairs);
	size_t first = pairs->count;
	list_lasting_pairs(map, pairs);
	if (pairs->count > first)
		qsort(pairs->items + first, pairs->count - first, sizeof(*pairs->items),
		      compare_longest_first);
}

static json_t *path_to_json(const char *path)
{
	auto_free char *name = path ? json_name(path) : NULL;
	return json_text(name);
}

json_t *path_map_to_json(const struct path_map *map)
{
	auto_clear(path_pairs) struct path_pairs pairs = {0};
	list_lasting_pairs(map, &pairs);
	auto_free char *copy = map->copy ? lasting(map, map->copy) : NULL;
	if (!copy) {
		list_source_pairs(map, &pairs);
		copy = xstrdup(map->live);
	}
	json_t *folders = json_object();
	array_each (pair, &pairs)
		json_put(folders, pair->from, path_to_json(pair->to));
	return json_pack("{s:o, s:o, s:o, s:o}", "folders", folders, "links",
			 json_texts(&map->links), "live", path_to_json(map->live), "copy",
			 path_to_json(copy));
}

/* NULL unless the member is an absolute path. */
static char *path_from_json(const json_t *object, const char *key)
{
	auto_free char *path = json_name_to_bytes(json_get_text(object, key));
	return *path == '/' ? take_ptr(&path) : NULL;
}

void path_map_from_json(struct path_map *map, const json_t *json)
{
	const json_t *folders = json_object_get(json, "folders");
	const char *name;
	json_t *value;
	json_each (folders, name, value) {
		auto_free char *seen = json_name_to_bytes(name);
		auto_free char *host = path_from_json(folders, name);
		if (host && *seen == '/')
			add_pair(&map->folders, seen, host);
	}
	json_get_texts(json_object_get(json, "links"), &map->links);
	map->live = path_from_json(json, "live");
	map->copy = path_from_json(json, "copy");
}
