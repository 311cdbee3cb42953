#include "inspect/resolve.h"

#include "box/groups.h"
#include "inspect/copies.h"
#include "inspect/facts.h"
#include "util/file.h"
#include "util/text.h"

enum { LINKS_MAX = 40 };

/* Where a package manager's files are found without an RPATH. */
#define SYSTEM_DIRS \
	"/usr/lib/${platform.multiarch}:/usr/lib64:/usr/lib:/lib/${platform.multiarch}:/lib"

/* A location is the path that a file has once its archive is unpacked. */
struct resolving {
	char *system_dirs; /* SYSTEM_DIRS, for the platform. */
	json_t *audit;
	const json_t *links;
	json_t *locations; /* A file's location -> its path in the audit. */
	json_t *named;	   /* The name or SONAME of a library -> the path of one that has it. */
	json_t *needed;	   /* The names that any file needs. */
	json_t *visited;   /* The paths of the files that some process image has loaded. */
	json_t *hosted;	   /* Archive, or "" -> name -> path, of what the programs in it load. */
};

static void resolving_clear(struct resolving *resolving)
{
	cleanup_free(&resolving->system_dirs);
	json_decref(resolving->locations);
	json_decref(resolving->named);
	json_decref(resolving->needed);
	json_decref(resolving->visited);
	json_decref(resolving->hosted);
}

/* pip puts what a wheel has in NAME.data/platlib or purelib beside its other files. */
static char *location_of(const char *path, const json_t *facts)
{
	const char *archive = facts_text(facts, FACT_ARCHIVE);
	const char *member = text_ends_with(archive, ".whl") ? path_below(path, archive) : NULL;
	auto_free char *top = member ? xstrndup(member, strcspn(member, "/")) : NULL;
	if (top && text_ends_with(top, ".data")) {
		const char *inside = member + strlen(top);
		const char *rest = text_after(inside, "/platlib/");
		rest = rest ? rest : text_after(inside, "/purelib/");
		if (rest)
			return path_join(archive, rest);
	}
	return path_normalize(path);
}

/* The path with the first link in it replaced by its target; NULL if it has none. */
static char *follow_link(const json_t *links, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		auto_free char *start = xstrndup(path, end - path);
		const char *target = json_string_value(json_object_get(links, start));
		if (target) {
			auto_free char *followed = xasprintf("%s%s", target, end);
			return path_normalize(followed);
		}
	}
	return NULL;
}

static char *real_location(const struct resolving *resolving, const char *path)
{
	char *location = path_normalize(path);
	for (int i = 0; i < LINKS_MAX; i++) {
		char *followed = follow_link(resolving->links, location);
		if (!followed)
			break;
		replace_text(&location, followed);
	}
	return location;
}

/* The path in the audit of the file that opening this location gives, or NULL. */
static const char *file_at(const struct resolving *resolving, const char *location)
{
	auto_free char *real = real_location(resolving, location);
	return json_string_value(json_object_get(resolving->locations, real));
}

/* Where an entry of an RPATH, or a need that is a path, leads among the files; or NULL. */
static char *expand(const char *entry, const char *origin, const char *archive)
{
	const char *rest = text_after(entry, "$ORIGIN");
	rest = rest ? rest : text_after(entry, "${ORIGIN}");
	if (rest)
		return xasprintf("%s%s", origin, rest);
	/* An archive may be made to be unpacked in the root folder. */
	return *entry == '/' && *archive ? xasprintf("%s%s", archive, entry) : NULL;
}

static void push_expanded(struct strvec *dirs, const struct strvec *entries, const char *origin,
			  const char *archive)
{
	strvec_each (entry, entries) {
		char *dir = expand(entry, origin, archive);
		if (dir)
			strvec_push_owned(dirs, dir);
	}
}

/* A file that has been loaded. */
struct mapped {
	const char *path;
	char *origin;
	struct strvec inherited; /* The folders in the RPATHs of the files that led to it. */
};

/* A program, or a library that is opened by hand, and all that it leads to. */
struct process_image {
	struct mapped *items;
	size_t count;
	json_t *loaded;	      /* Name -> path. The loader never looks for a name twice. */
	const json_t *hosted; /* A plugin may count on what a program beside it has loaded. */
};

static void process_image_clear(struct process_image *image)
{
	array_each (mapped, image) {
		cleanup_free(&mapped->origin);
		strvec_clear(&mapped->inherited);
	}
	cleanup_free(&image->items);
	json_decref(image->loaded);
}

static void map_file(struct resolving *resolving, struct process_image *image, const char *location,
		     const struct strvec *inherited)
{
	const char *path = file_at(resolving, location);
	const char *soname = facts_text(json_object_get(resolving->audit, path), FACT_SONAME);
	auto_free char *dir = path_dir(location);
	struct mapped mapped = {path, real_location(resolving, dir), STRVEC_INIT};
	strvec_extend(&mapped.inherited, inherited);
	*array_push(image) = mapped;
	if (*soname && !json_object_get(image->loaded, soname))
		json_set_text(image->loaded, soname, path);
	json_object_set_new(resolving->visited, path, json_true());
}

/* The location at which the loader opens a library, or NULL. */
static char *search(const struct resolving *resolving, const struct strvec *dirs,
		    const char *origin, const char *archive, const char *library)
{
	if (strchr(library, '/')) {
		auto_free char *location = expand(library, origin, archive);
		return location && file_at(resolving, location) ? take_ptr(&location) : NULL;
	}
	strvec_each (dir, dirs) {
		auto_free char *location = path_join(dir, library);
		if (file_at(resolving, location))
			return take_ptr(&location);
	}
	return NULL;
}

/* If a library defines no versions at all, the loader only warns, so that is no lack. */
static void check_versions(const struct resolving *resolving, json_t *facts, const char *library,
			   const char *path)
{
	auto_clear(strvec) struct strvec wanted = STRVEC_INIT;
	auto_clear(strvec) struct strvec defined = STRVEC_INIT;
	facts_list_wanted_versions(facts, library, &wanted);
	facts_list(json_object_get(resolving->audit, path), FACT_DEFINED_VERSIONS, &defined);
	strvec_each (version, &wanted)
		if (defined.count && !strvec_has(&defined, version))
			facts_set_lacked_version(facts, (struct lacked_version){.version = version,
										.library = path});
}

static void load_needs(struct resolving *resolving, struct process_image *image, size_t index)
{
	const struct mapped user = image->items[index]; /* A copy, since the list grows. */
	json_t *facts = json_object_get(resolving->audit, user.path);
	const char *archive = facts_text(facts, FACT_ARCHIVE);
	auto_clear(strvec) struct strvec entries = STRVEC_INIT;
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	facts_list(facts, FACT_RPATH, &entries);
	if (text_ends_with(archive, ".deb") || strstr(archive, ".deb/"))
		strvec_split(&entries, resolving->system_dirs, ":");
	push_expanded(&dirs, &entries, user.origin, archive);
	/* A RUNPATH serves only the file that has it, and makes it ignore the RPATHs of others. */
	bool has_runpath = facts_has_runpath(facts);
	if (!has_runpath)
		strvec_extend(&dirs, &user.inherited);

	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs) {
		auto_free char *location = NULL;
		if (!json_object_get(image->loaded, library))
			location = search(resolving, &dirs, user.origin, archive, library);
		if (location) {
			json_set_text(image->loaded, library, file_at(resolving, location));
			map_file(resolving, image, location, has_runpath ? &user.inherited : &dirs);
		}
		const char *found = json_get_text(image->loaded, library);
		const char *elsewhere =
			json_string_value(json_object_get(resolving->named, path_name(library)));
		if (*found)
			check_versions(resolving, facts, library, found);
		else if (elsewhere && !json_object_get(image->hosted, library))
			facts_set_miss(facts, library, elsewhere);
	}
}

static bool is_program(const json_t *facts)
{
	return facts_kind(facts) == BINARY_PROGRAM;
}

/* Loads a file and all that it needs, as the loader would. */
static void load_image(struct resolving *resolving, const char *path, const json_t *facts)
{
	auto_free char *location = location_of(path, facts);
	if (!facts_count(facts, FACT_NEEDS) || !file_at(resolving, location))
		return;
	json_t *hosted =
		json_ensure(resolving->hosted, facts_text(facts, FACT_ARCHIVE), json_object);
	auto_clear(process_image) struct process_image image = {.loaded = json_object()};
	if (!is_program(facts))
		image.hosted = hosted;
	/* NVIDIA's libraries get no RPATH: that of the file that opens them serves them too. */
	auto_clear(strvec) struct strvec inherited = STRVEC_INIT;
	if (copies_is_nvidias(path, facts))
		strvec_push_owned(&inherited, path_dir(location));

	map_file(resolving, &image, location, &inherited);
	for (size_t index = 0; index < image.count; index++)
		load_needs(resolving, &image, index);
	if (is_program(facts))
		json_object_update(hosted, image.loaded);
}

/* A thin archive holds only the paths of its members. */
static void check_members(const struct resolving *resolving, const char *path, json_t *facts)
{
	auto_clear(strvec) struct strvec members = STRVEC_INIT;
	auto_free char *dir = path_dir(path);
	facts_list(facts, FACT_THIN_MEMBERS, &members);
	strvec_each (member, &members) {
		auto_free char *location = path_join(dir, member);
		if (!file_at(resolving, location) && !facts_has_text(facts, FACT_LACKS_MEMBER))
			facts_set_text(facts, FACT_LACKS_MEMBER, member);
	}
}

/* Whether one of the locations is the group's essential part, in `dir` and under its SONAME. */
static bool has_part(const struct resolving *resolving, const json_t *locations, const char *dir,
		     const struct ini_section *group)
{
	const char *location;
	json_t *unused;
	json_each (locations, location, unused) {
		auto_free char *its_dir = path_dir(location);
		if (!same(its_dir, dir) ||
		    !profile_matches(group, "essential", path_name(location)))
			continue;
		const char *path = file_at(resolving, location);
		if (path && same(facts_text(json_object_get(resolving->audit, path), FACT_SONAME),
				 path_name(location)))
			return true;
	}
	return false;
}

/*
 * Some of NVIDIA's libraries open parts at run time, as NVRTC does its builtins. Loose files and
 * wheels have been given their parts by now, but a tarball is never changed.
 */
static void check_parts(const struct resolving *resolving, const char *path, json_t *facts)
{
	const char *archive = facts_text(facts, FACT_ARCHIVE);
	const char *soname = facts_text(facts, FACT_SONAME);
	if (!*archive || text_ends_with(archive, ".whl") ||
	    !profile_matches(profile("audit", "copies"), "in_parts", soname))
		return;
	const struct ini_section *group = groups_find_nvidias(soname);
	auto_free char *location = location_of(path, facts);
	auto_free char *dir = path_dir(location);
	if (!has_part(resolving, resolving->locations, dir, group) &&
	    !has_part(resolving, resolving->links, dir, group))
		facts_set_text(facts, FACT_LACKS_PART, profile_value(group, "essential"));
}

static void index_file(struct resolving *resolving, const char *path, const json_t *facts)
{
	auto_free char *location = location_of(path, facts);
	json_set_text(resolving->locations, location, path);
	json_set_text(resolving->named, path_name(path), path);
	if (facts_has_text(facts, FACT_SONAME))
		json_set_text(resolving->named, facts_text(facts, FACT_SONAME), path);
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs)
		json_object_set_new(resolving->needed, path_name(library), json_true());
}

enum role { ROLE_PROGRAM, ROLE_UNNEEDED_LIBRARY, ROLE_NEEDED_LIBRARY };

static enum role role_of(const struct resolving *resolving, const char *path, const json_t *facts)
{
	if (is_program(facts))
		return ROLE_PROGRAM;
	bool is_needed = json_object_get(resolving->needed, path_name(path)) ||
			 json_object_get(resolving->needed, facts_text(facts, FACT_SONAME));
	return is_needed ? ROLE_NEEDED_LIBRARY : ROLE_UNNEEDED_LIBRARY;
}

/* Loads each file of that role that no other file has led to. */
static void load_images(struct resolving *resolving, const struct strvec *paths, enum role role)
{
	strvec_each (path, paths) {
		const json_t *facts = json_object_get(resolving->audit, path);
		if (role_of(resolving, path, facts) == role &&
		    !json_object_get(resolving->visited, path))
			load_image(resolving, path, facts);
	}
}

void resolve_files_on(const struct platform *platform, json_t *audit, const json_t *links)
{
	auto_clear(resolving) struct resolving resolving = {
		.system_dirs = platform_expand(platform, SYSTEM_DIRS),
		.audit = audit,
		.links = links,
		.locations = json_object(),
		.named = json_object(),
		.needed = json_object(),
		.visited = json_object(),
		.hosted = json_object(),
	};
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(audit, &paths);
	strvec_each (path, &paths)
		index_file(&resolving, path, json_object_get(audit, path));
	/* A library inherits RPATHs from the files that load it, so those files go first. */
	load_images(&resolving, &paths, ROLE_PROGRAM);
	load_images(&resolving, &paths, ROLE_UNNEEDED_LIBRARY);
	load_images(&resolving, &paths, ROLE_NEEDED_LIBRARY);

	strvec_each (path, &paths) {
		check_parts(&resolving, path, json_object_get(audit, path));
		check_members(&resolving, path, json_object_get(audit, path));
		facts_drop_linking(json_object_get(audit, path));
	}
}
