#include "dev/fetched.h"

#include <unistd.h>

#include "channel/origins.h"
#include "dev/files.h"
#include "record/folder.h"
#include "source/backdate.h"
#include "util/file.h"

/* {"paths": the origins, from /build; "seen": a time; "edited"}. It is absent with no origins. */
#define NOTE "fetched.json"

struct search {
	const char *origin;
	int64_t seen;
	struct strvec *paths;
};

static int look_at(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	const struct search *search = context;
	/* `git status` alone rewrites the index. */
	if (same(entry->name, "__pycache__") || text_ends_with(entry->path, ".git/index") ||
	    files_is_build_tree(entry))
		return TREE_SKIP;
	if (!S_ISDIR(entry->st.st_mode) && files_ctime(&entry->st) > search->seen &&
	    !backdate_is_compiled(entry))
		strvec_push_owned(search->paths, path_join(search->origin, entry->path));
	return 0;
}

static int list_changed(const char *tree, const json_t *note, struct strvec *paths,
			struct error *err)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(json_object_get(note, "paths"), &names);
	strvec_each (name, &names) {
		auto_free char *origin = json_name_to_bytes(name);
		auto_free char *path = xasprintf("%s/build/%s", tree, origin);
		struct search search = {.origin = origin,
					.seen = json_integer_value(json_object_get(note, "seen")),
					.paths = paths};
		struct stat st;
		if (lstat(path, &st) < 0)
			continue;
		if (!S_ISDIR(st.st_mode) && files_ctime(&st) > search.seen)
			strvec_push(paths, origin);
		if (S_ISDIR(st.st_mode) && files_walk(path, look_at, &search, err) < 0)
			return -1;
	}
	return 0;
}

static int write_as_seen(const char *tree, json_t *note, struct error *err)
{
	int64_t now, later;
	/* An edit in the same tick would go unseen, so none may come before the next. */
	if (files_clock(tree, 0, &now, err) < 0 || files_clock(tree, now, &later, err) < 0)
		return -1;
	json_object_set_new(note, "seen", json_integer(now));
	return files_put_json(tree, NOTE, note, err);
}

int fetched_watch(const char *tree, const struct box *box, struct error *err)
{
	const struct origins *origins = &box->cell->origins;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	for (size_t i = 0; i < origins->count; i++) {
		auto_free char *path =
			origins_workspace_path(&origins->items[i], box->pins.of[SLOT_ORIGIN + i]);
		strvec_push_owned(&names, json_name(path));
	}
	auto_json json_t *note = json_pack("{s:o}", "paths", json_texts(&names));
	return names.count ? write_as_seen(tree, note, err) : 0;
}

int fetched_take_edits(const char *tree, struct strvec *paths, struct error *err)
{
	auto_json json_t *note = record_read(tree, NOTE);
	if (list_changed(tree, note, paths, err) < 0)
		return -1;
	if (!paths->count)
		return 0;
	json_object_set_new(note, "edited", json_true());
	return files_put_json(tree, NOTE, note, err);
}

int fetched_skip(const char *tree, struct error *err)
{
	auto_json json_t *note = record_read(tree, NOTE);
	return note ? write_as_seen(tree, note, err) : 0;
}

bool fetched_are_edited(const char *tree)
{
	struct error unreadable = ERROR_INIT;
	auto_json json_t *note = record_read(tree, NOTE);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	return json_is_true(json_object_get(note, "edited")) ||
	       list_changed(tree, note, &paths, &unreadable) < 0 || paths.count;
}

void fetched_forget(const char *tree)
{
	auto_free char *note = path_join(tree, NOTE);
	unlink(note);
}
