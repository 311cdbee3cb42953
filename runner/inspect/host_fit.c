#include "inspect/host_fit.h"

#include <fcntl.h>
#include <gnu/libc-version.h>

#include "box/loader.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/lookup.h"
#include "inspect/needs.h"
#include "inspect/soname.h"
#include "recipe/sections.h"

/*
 * Whether the host's library has the version of a family that the facts need. A library holds the
 * name of each version that it defines, so a search for that text is enough. A library that the
 * host lacks altogether is reported elsewhere.
 */
static bool host_serves(const json_t *facts, const struct family *family)
{
	const char *version = facts_version(facts, family->name);
	if (!*version)
		return true;
	auto_free char *path = loader_find(family->library);
	if (!path)
		return true;
	struct error ignored = ERROR_INIT;
	struct span span;
	auto_close int fd = span_open_at(&span, AT_FDCWD, path, &ignored);
	if (fd < 0)
		return true;
	auto_free char *name = xasprintf("%s_%s", family->name, version);
	return span_find(span, 0, (struct bytes){name, strlen(name) + 1}) < span.length;
}

/* Pushes the files that need more of a family than the host has. */
static void list_unserved(const json_t *files, const struct family *family, struct strvec *unserved)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(files, &paths);
	strvec_each (path, &paths)
		if (!host_serves(json_object_get(files, path), family))
			strvec_push(unserved, path);
}

static char *objection_to(const struct box *box, const struct family *family, const json_t *facts,
			  const char *name, const char *cure)
{
	const char *with_exec = box->cell->wheel.dir ? "" : ";\nor start them with 'cudabox exec'";
	return xasprintf("its %.*s lacks %s_%s, which %s needs;\n%s%s",
			 (int)strcspn(family->library, "."), family->library, family->name,
			 facts_version(facts, family->name), name, cure, with_exec);
}

static bool is_needed_by_output(const json_t *audit, const char *library)
{
	const char *path;
	json_t *facts;
	json_each (audit, path, facts)
		if (facts_contain(facts, FACT_NEEDS, library))
			return true;
	return false;
}

/* A copy of the runtime in /out serves a prebuilt library only once an output has loaded it. */
static char *prebuilt_cure(const json_t *audit, const struct cell *cell, const char *runtime)
{
	struct strbuf cure = STRBUF_INIT;
	strbuf_adds(&cure, "that comes prebuilt, so choose an older release of its package");
	if (cell->wheel.dir)
		return strbuf_take(&cure);
	bool has_copy = audit_includes(audit, runtime);
	if (!has_copy)
		strbuf_addf(&cure, ", or add\n'cp -L /usr/lib64/%s /out' to the build", runtime);
	if (!is_needed_by_output(audit, runtime))
		strbuf_addf(&cure,
			    ", %s link with\n'-Xlinker --no-as-needed -Xlinker /usr/lib64/%s', so "
			    "that the copy in /out is loaded",
			    has_copy ? "or" : "and", runtime);
	return strbuf_take(&cure);
}

/* No setting of the compiler changes what a prebuilt library needs, so it is blamed first. */
static char *runtime_objection(const json_t *audit, const json_t *loads, const struct box *box,
			       const struct family *family)
{
	auto_free char *for_prebuilt = prebuilt_cure(audit, box->cell, family->library);
	auto_clear(strvec) struct strvec loaded = STRVEC_INIT;
	list_unserved(loads, family, &loaded);
	if (loaded.count) {
		auto_free char *name = xasprintf("the box's %s", loaded.items[0]);
		return objection_to(box, family, json_object_get(loads, loaded.items[0]), name,
				    for_prebuilt);
	}

	auto_clear(lookup) struct lookup lookup = {.box = box};
	auto_clear(strvec) struct strvec outputs = STRVEC_INIT;
	list_unserved(audit, family, &outputs);
	strvec_each (path, &outputs) {
		const json_t *facts = json_object_get(audit, path);
		const char *soname = facts_text(facts, FACT_SONAME);
		auto_free char *original = *soname ? lookup_shared(&lookup, soname) : NULL;
		if (original)
			return objection_to(box, family, facts, path, for_prebuilt);
	}
	if (!outputs.count)
		return NULL;
	/* A package of C++ does not link with the baseline, and the cure for that is `full`. */
	const struct pinset *packages = box->pins.of[LAYER_PACKAGES];
	bool needs_full = packages && packages->has_cxx;
	return objection_to(box, family, json_object_get(audit, outputs.items[0]), outputs.items[0],
			    family->is_optional || box->cxx_runtime == CXX_BASELINE || needs_full
				    ? "an older compiler avoids that"
				    : "'cxx_runtime = baseline' or an older compiler avoids that");
}

/* A wheel's users get NVIDIA's own wheels in place of the toolkit's libraries. */
static json_t *without_stand_ins(const json_t *loads, const struct cell *cell)
{
	json_t *rest = json_object(), *facts;
	const char *name;
	json_each (loads, name, facts)
		if (!cell->wheel.dir || !profile_value(groups_find_nvidias(name), "wheel"))
			json_object_set(rest, name, facts);
	return rest;
}

static bool is_in_box(const json_t *loads, const struct box *box, const char *library)
{
	const json_t *facts = json_object_get(loads, library);
	if (facts)
		return facts_kind(facts) != BINARY_MISSING;
	return soname_is_versioned(box->cell->platform, library);
}

char *host_fit_objection(const json_t *audit, const json_t *all_loads, const struct box *box)
{
	/* This host's libraries say nothing of outputs for another kind of machine. */
	if (box->cell->platform != platform_host())
		return NULL;
	auto_json json_t *loads = without_stand_ins(all_loads, box->cell);
	auto_json json_t *total = audit_total(audit, loads);
	if (version_compare(facts_version(total, "GLIBC"), gnu_get_libc_version()) > 0) {
		auto_free char *heading = sections_heading(box->cell, KEY_GLIBC);
		return xasprintf("they need glibc %s, and it has %s; lower 'glibc' in [%s]",
				 facts_version(total, "GLIBC"), gnu_get_libc_version(), heading);
	}

	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(total, FACT_NEEDS, &needs);
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++)
		if (family->library && strvec_has(&needs, family->library) &&
		    !host_serves(total, family))
			return runtime_objection(audit, loads, box, family);

	/*
	 * The libraries that a wheel leaves out come with the wheels that pip installs beside it.
	 */
	if (box->cell->wheel.dir)
		return NULL;
	auto_clear(strvec) struct strvec missing = STRVEC_INIT;
	strvec_each (library, &needs) {
		if (is_in_box(loads, box, library))
			continue;
		auto_free char *found = loader_find(library);
		if (!found)
			strvec_push(&missing, library);
	}
	auto_free char *list = strvec_join(&missing, ", ");
	return missing.count ? xasprintf("it has no %s", list) : NULL;
}

bool host_fit_is_shared(const struct platform *platform, const char *library)
{
	return soname_is_versioned(platform, library) || soname_is_drivers(library) ||
	       profile_matches(profile("running", "host"), "libraries", library);
}

enum host_copy host_fit_copy(const json_t *facts, const char *name, const char *pinned)
{
	auto_free char *found = loader_find(name);
	if (!found)
		return HOST_COPY_ABSENT;
	auto_free char *real = path_absolute(found);
	if (same(real, pinned))
		return HOST_COPY_PINNED;
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++)
		if (same(family->library, name) && !host_serves(facts, family))
			return HOST_COPY_TOO_OLD;
	return HOST_COPY_OTHER;
}

/* needs_read() would read every symbol too, which takes longer than a start of `exec` may. */
static void list_defined_versions(const char *path, struct strvec *names)
{
	struct error ignored = ERROR_INIT;
	struct span span;
	struct section table, strings;
	auto_clear(elf_file) struct elf_file elf = {0};
	auto_close int fd = span_open_at(&span, AT_FDCWD, path, &ignored);
	if (fd < 0 || elf_file_open(&elf, span, &ignored) < 0 ||
	    !elf_find_section(&elf, SHT_GNU_verdef, &table) ||
	    !elf_section(&elf, table.header.sh_link, &strings))
		return;
	GElf_Verdef version = {.vd_next = 1};
	for (uint64_t at = 0; version.vd_next; at += version.vd_next) {
		GElf_Verdaux first;
		if (!span_read(table.contents, at, &version, sizeof(version)) ||
		    !span_read(table.contents, at + version.vd_aux, &first, sizeof(first)))
			return;
		auto_free char *name = span_text(strings.contents, first.vda_name);
		if (name && !(version.vd_flags & VER_FLG_BASE))
			strvec_push(names, name);
	}
}

bool host_fit_has_newer(const char *name, const char *pinned)
{
	auto_free char *found = loader_find(name);
	if (!found)
		return false;
	auto_clear(strvec) struct strvec hosts = STRVEC_INIT;
	auto_clear(strvec) struct strvec ours = STRVEC_INIT;
	list_defined_versions(found, &hosts);
	list_defined_versions(pinned, &ours);
	strvec_each (version, &ours)
		if (!strvec_has(&hosts, version))
			return false;
	return hosts.count > ours.count;
}
