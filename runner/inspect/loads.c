#include "inspect/loads.h"

#include "inspect/audit.h"
#include "inspect/box_rpath.h"
#include "inspect/soname.h"
#include "util/tree.h"

struct loading {
	json_t *loads;
	json_t *shipped;
	struct lookup lookup;
	struct audit_options options;
};

static void loading_clear(struct loading *loading)
{
	json_decref(loading->loads);
	json_decref(loading->shipped);
	lookup_clear(&loading->lookup);
}

/* Wherever the outputs run, they get that machine's copy, even if the box has the library too. */
static bool is_always_the_systems(const struct platform *platform, const char *library)
{
	return soname_is_versioned(platform, path_name(library)) || soname_is_drivers(library);
}

bool loads_is_the_systems(const struct platform *platform, const char *library)
{
	return is_always_the_systems(platform, library) || soname_is_common(library);
}

static int note_link(const struct tree_entry *entry, void *shipped, struct error *err)
{
	(void)err;
	struct stat st;
	if (S_ISLNK(entry->st.st_mode) && fstatat(entry->dir_fd, entry->name, &st, 0) == 0 &&
	    S_ISREG(st.st_mode))
		json_put(shipped, entry->name, json_true());
	return 0;
}

/* The loader goes by the names of files, so libk.so.1.2 needs a link to serve as libk.so.1. */
int loads_list_shipped(json_t *shipped, const json_t *audit, const char *out, struct error *err)
{
	const char *path;
	json_t *facts;
	json_each (audit, path, facts) {
		json_put(shipped, path_name(path), json_true());
		/*
		 * In an archive, assume the link. If it is absent, resolve.h has recorded a miss.
		 */
		auto_free char *file = path_join(out, path);
		if (!path_exists(file))
			json_put(shipped, facts_text(facts, FACT_SONAME), json_true());
	}
	return tree_walk(out, note_link, shipped, err);
}

bool loads_is_shipped(const json_t *shipped, const json_t *facts, const char *library)
{
	if (facts_miss(facts, library))
		return false;
	bool is_beside = text_after(library, "$ORIGIN/") || text_after(library, "${ORIGIN}/");
	return json_object_get(shipped, is_beside ? path_name(library) : library);
}

char *loads_locate(struct lookup *lookup, const json_t *facts, const char *origin,
		   const char *library)
{
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	box_rpath_list_whole(lookup->box, facts, &rpath);
	strvec_each (dir, &rpath) {
		char *path = lookup_in_rpath(lookup->box, dir, origin, library);
		if (path)
			return path;
	}
	return lookup_shared(lookup, library);
}

/* A binary whose needs are being followed. */
struct user {
	const char *name;
	const json_t *facts;
	const char *dir; /* On this host, if it is a library of the box. */
};

static int follow(struct loading *loading, const struct user *user, struct error *err);

static json_t *describe_missing(const struct user *user, const char *library)
{
	json_t *facts = json_object();
	facts_set_kind(facts, BINARY_MISSING);
	facts_set_text(facts, FACT_NEEDED_BY, user->name);
	const char *lies_at = facts_miss(user->facts, library);
	if (lies_at)
		facts_set_text(facts, FACT_LIES_AT, lies_at);
	return facts;
}

static int load(struct loading *loading, const struct user *user, const char *library,
		struct error *err)
{
	auto_json json_t *found = json_object();
	auto_free char *path = loads_locate(&loading->lookup, user->facts, user->dir, library);
	if (path && audit_path(found, library, path, &loading->options, err) < 0)
		return -1;
	json_t *facts = json_object_get(found, library);
	if (!facts) {
		if (!loads_is_the_systems(loading->options.platform, library))
			json_put(loading->loads, library, describe_missing(user, library));
		return 0;
	}
	json_put(loading->loads, library, json_incref(facts));
	box_rpath_recall(loading->lookup.box, path, facts);
	auto_free char *dir = path_dir(path);
	int result = follow(loading, &(struct user){library, facts, dir}, err);
	/* In paths mode the RPATH names the store, which differs from host to host. */
	facts_drop_list(facts, FACT_RPATH);
	facts_drop_list(facts, FACT_BOX_RPATH);
	facts_drop_linking(facts);
	return result;
}

static int follow(struct loading *loading, const struct user *user, struct error *err)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(user->facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs) {
		bool is_settled = json_object_get(loading->loads, library) ||
				  loads_is_shipped(loading->shipped, user->facts, library) ||
				  is_always_the_systems(loading->options.platform, library);
		if (!is_settled && load(loading, user, library, err) < 0)
			return -1;
	}
	return 0;
}

json_t *loads_find(const json_t *audit, const char *out, const struct box *box,
		   const char *spool_dir, struct error *err)
{
	auto_clear(loading) struct loading loading = {
		.loads = json_object(),
		.shipped = json_object(),
		.lookup = {.box = box},
		.options = {.platform = box->cell->platform, .spool_dir = spool_dir},
	};
	if (loads_list_shipped(loading.shipped, audit, out, err) < 0)
		return NULL;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(audit, &paths);
	strvec_each (path, &paths)
		if (follow(&loading, &(struct user){path, json_object_get(audit, path), NULL},
			   err) < 0)
			return NULL;
	return json_incref(loading.loads);
}

static void select_needs(json_t *selected, const json_t *loads, const json_t *facts)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs) {
		json_t *loaded = json_object_get(loads, library);
		if (!loaded || json_object_get(selected, library))
			continue;
		json_object_set(selected, library, loaded);
		select_needs(selected, loads, loaded);
	}
}

void loads_select(json_t *selected, const json_t *loads, const json_t *audit)
{
	const char *path;
	json_t *facts;
	json_each (audit, path, facts)
		select_needs(selected, loads, facts);
}

char *loads_gap(const json_t *loads, const char *library)
{
	const json_t *facts = json_object_get(loads, library);
	enum binary_kind kind = facts_kind(facts);
	if (facts_has_text(facts, FACT_LIES_AT))
		return xasprintf("%s needs %s, and the loader would not find it at %s",
				 facts_text(facts, FACT_NEEDED_BY), library,
				 facts_text(facts, FACT_LIES_AT));
	if (kind == BINARY_MISSING)
		return xasprintf("%s needs %s, which is neither among the outputs nor in the box",
				 facts_text(facts, FACT_NEEDED_BY), library);
	if (kind == BINARY_DAMAGED)
		return xasprintf("the box's %s cannot be audited: %s", library,
				 facts_text(facts, FACT_ERROR));
	if (kind == BINARY_FOREIGN)
		return xasprintf("the box's %s is for %s", library,
				 facts_text(facts, FACT_PLATFORM));
	return NULL;
}

char *loads_first_gap(const json_t *loads)
{
	auto_clear(strvec) struct strvec libraries = STRVEC_INIT;
	json_get_keys(loads, &libraries);
	strvec_each (library, &libraries) {
		char *gap = loads_gap(loads, library);
		if (gap)
			return gap;
	}
	return NULL;
}
