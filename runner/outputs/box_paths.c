#include "outputs/box_paths.h"

#include "inspect/copies.h"
#include "inspect/facts.h"
#include "inspect/format.h"
#include "inspect/members.h"
#include "outputs/copied.h"
#include "outputs/path_search.h"
#include "store/unpack.h"

enum { DEPTH_MAX = 3, FILES_NAMED = 3, LINES_SHOWN = 6 };

struct finding {
	const struct attempt *attempt;
	struct places places;
	struct copied copied;
	json_t *found;
	struct unpack_limits left; /* How much more may be unpacked. */
};

static void finding_clear(struct finding *finding)
{
	places_clear(&finding->places);
	copied_clear(&finding->copied);
	json_decref(finding->found);
}

static void add(struct finding *finding, const char *name, const char *path)
{
	json_t *paths = json_ensure(finding->found, name, json_array);
	if (json_array_size(paths) < PATH_SEARCH_MAX)
		json_add_new_text(paths, path);
}

/* The loader follows these whoever wrote them. */
static void add_linkage(struct finding *finding, const char *name, const json_t *facts)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	facts_list(facts, FACT_RPATH, &paths);
	facts_list(facts, FACT_NEEDS, &paths);
	strvec_each (path, &paths) {
		auto_clear(place) struct place place = places_identify(&finding->places, path);
		if (place.path && !(place.kind == PLACE_SYSTEM && place.has_usual_spelling))
			add(finding, name, place.path);
	}
}

/* A file, or a member of an archive. */
struct subject {
	const char *name; /* That findings go under. */
	const char *own;  /* The same, except for a member of a static library. */
	struct span span;
	int depth;
};

static int search(struct finding *finding, const struct subject *subject, struct error *err);

static int search_member(struct finding *finding, const struct subject *archive, bool is_library,
			 struct members *members, struct error *err)
{
	const char *inside = text_after(members->name, "./");
	auto_free char *own = xasprintf("%s/%s", archive->name, inside ? inside : members->name);
	if (members->symlink) {
		auto_clear(place) struct place place =
			places_identify(&finding->places, members->symlink);
		auto_free char *name = json_name(own);
		if (place.path && !place.has_usual_spelling)
			add(finding, name, place.path);
		return 0;
	}
	if (copies_is_nvidias(own, NULL))
		return 0;
	if (members_spool(members, finding->left.bytes + 1, err) < 0)
		return -1;
	if (members->spool.length > finding->left.bytes) {
		finding->left.entries = 0;
		return 0;
	}
	finding->left.bytes -= members->spool.length;
	const struct subject member = {.name = is_library ? archive->name : own,
				       .own = own,
				       .span = spool_span(&members->spool),
				       .depth = archive->depth + 1};
	return search(finding, &member, err);
}

static int search_members(struct finding *finding, const struct subject *archive, bool is_library,
			  struct error *err)
{
	auto_clear(members) struct members members = members_open(archive->span);
	while (finding->left.entries) {
		finding->left.entries--;
		if (members_next(&members, err) < 0)
			return -1;
		if (!members.name)
			return 0;
		if (search_member(finding, archive, is_library, &members, err) < 0)
			return -1;
	}
	return 0;
}

/* The audit reports an archive that is damaged or cannot be read. */
static int search_archive(struct finding *finding, const struct subject *archive, bool is_library,
			  struct error *err)
{
	struct error problem = ERROR_INIT;
	if (archive->depth > DEPTH_MAX ||
	    search_members(finding, archive, is_library, &problem) == 0 ||
	    problem.status == EXIT_FAILED)
		return 0;
	*err = problem;
	return -1;
}

static int search(struct finding *finding, const struct subject *subject, struct error *err)
{
	enum format format =
		format_of(finding->attempt->box->cell->platform, subject->own, subject->span);
	if (format == FORMAT_AR || format == FORMAT_BUNDLE) {
		if (copied_from_source(&finding->copied, subject->span))
			return 0;
		return search_archive(finding, subject, format == FORMAT_AR, err);
	}
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	if (format == FORMAT_ELF)
		path_search_elf(&finding->places, subject->span, &paths);
	else if (format == FORMAT_OTHER)
		path_search_text(&finding->places, subject->own, subject->span, &paths);
	if (!paths.count || copied_from_source(&finding->copied, subject->span))
		return 0;
	auto_free char *name = json_name(subject->name);
	strvec_each (path, &paths)
		add(finding, name, path);
	return 0;
}

static int search_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct finding *finding = context;
	if (!S_ISREG(entry->st.st_mode) || copies_is_nvidias(entry->path, NULL))
		return 0;
	struct subject file = {.name = entry->path, .own = entry->path};
	auto_close int fd = span_open_at(&file.span, entry->dir_fd, entry->name, err);
	if (fd < 0)
		return -1;
	file.span.spool_dir = finding->attempt->work;
	finding->left = UNPACK_LIMITS;
	return search(finding, &file, err);
}

json_t *box_paths_find(const struct attempt *attempt, const char *out, const json_t *audit,
		       struct error *err)
{
	auto_clear(finding) struct finding finding = {
		.attempt = attempt, .copied = {.attempt = attempt}, .found = json_object()};
	if (places_read_built(&finding.places, attempt->box, attempt->work, out, err) < 0)
		return NULL;
	const char *name;
	json_t *facts;
	json_each (audit, name, facts)
		add_linkage(&finding, name, facts);
	if (tree_walk(out, search_entry, &finding, err) < 0)
		return NULL;
	return json_incref(finding.found);
}

char *box_paths_name_files(const struct strvec *paths)
{
	struct strbuf text = STRBUF_INIT;
	for (size_t i = 0; i < paths->count && i < FILES_NAMED; i++) {
		auto_free char *shown = text_printable(paths->items[i], strlen(paths->items[i]));
		strbuf_addf(&text, "%s%s", i ? ", " : "", shown);
	}
	if (paths->count > FILES_NAMED)
		strbuf_addf(&text, " and %zu more", paths->count - FILES_NAMED);
	return strbuf_take(&text);
}

/* Pushes the files whose first path is that one. */
static void list_group(const json_t *found, const struct strvec *files, const char *path,
		       struct strvec *group)
{
	strvec_each (file, files)
		if (same(json_string_value(json_array_get(json_object_get(found, file), 0)), path))
			strvec_push(group, file);
}

const json_t *box_paths_of_use(const struct use *use)
{
	return json_object_get(json_object_get(use->record, "manifest"), "box_paths");
}

char *box_paths_describe(const json_t *found, const char *subject)
{
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	auto_clear(strvec) struct strvec shown = STRVEC_INIT;
	json_get_keys(found, &files);
	if (!files.count)
		return NULL;
	struct strbuf text = STRBUF_INIT;
	strbuf_addf(&text, "%s name a folder of the box, which other machines may lack:", subject);
	size_t left = files.count;
	strvec_each (file, &files) {
		const json_t *paths = json_object_get(found, file);
		const char *first = json_string_value(json_array_get(paths, 0));
		if (!first || strvec_has(&shown, first) || shown.count == LINES_SHOWN)
			continue;
		auto_clear(strvec) struct strvec group = STRVEC_INIT;
		list_group(found, &files, first, &group);
		auto_free char *names = box_paths_name_files(&group);
		auto_free char *list = group.count == 1 ? json_join(paths) : xstrdup(first);
		auto_free char *printable = text_printable(list, strlen(list));
		strbuf_addf(&text, "\n  %s: %s", names, printable);
		strvec_push(&shown, first);
		left -= group.count;
	}
	if (left)
		strbuf_addf(&text,
			    "\n  and %zu more; \"box_paths\" in manifest.json lists them all",
			    left);
	return strbuf_take(&text);
}
