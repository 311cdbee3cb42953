#include "inspect/audit.h"

#include <fnmatch.h>
#include <string.h>

#include "config/profile.h"
#include "inspect/binaries.h"
#include "inspect/copies.h"
#include "inspect/device_code.h"
#include "inspect/fatbin.h"
#include "inspect/needs.h"
#include "inspect/soname.h"
#include "inspect/thin_archive.h"
#include "util/text.h"

struct auditing {
	json_t *audit;
	const struct audit_options *options;
	json_t *links;	 /* Gets the links that are found; may be NULL. */
	json_t *current; /* The facts of the file last visited, which the audit owns. */
	const struct platform *of_members; /* Of its objects so far, if it is a static library. */
};

static void mark_foreign(json_t *facts, const char *platform)
{
	json_object_clear(facts);
	facts_set_kind(facts, BINARY_FOREIGN);
	facts_set_text(facts, FACT_PLATFORM, platform);
}

static enum binary_kind kind_of(const struct elf_file *elf, const json_t *facts)
{
	if (elf->header.e_type == ET_REL)
		return BINARY_OBJECT;
	GElf_Phdr loader;
	bool starts_itself =
		elf_find_segment(elf, PT_INTERP, &loader) && !facts_has_text(facts, FACT_SONAME);
	return elf->header.e_type == ET_EXEC || starts_itself ? BINARY_PROGRAM : BINARY_LIBRARY;
}

/* A file for another C library names no GLIBC version, and so would seem to fit any glibc. */
static bool needs_another_libc(const json_t *facts)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs)
		if (profile_matches(profile("audit", "system"), "other_libc", library))
			return true;
	return false;
}

static bool is_cut_short(const struct elf_file *elf)
{
	/* The section headers come last, and a program or library may do without them. */
	if (elf->sections)
		return false;
	GElf_Phdr segment;
	if (elf->header.e_shoff || !elf_find_segment(elf, PT_LOAD, &segment))
		return true;
	struct span part;
	for (int i = 0; i < elf->header.e_phnum; i++)
		if (!libelf.gelf_getphdr(elf->handle, i, &segment) ||
		    !span_part(elf->span, segment.p_offset, segment.p_filesz, &part))
			return true;
	return false;
}

static int read_elf(struct span span, struct fatbin_reading reading, struct error *err)
{
	json_t *facts = reading.facts;
	auto_clear(elf_file) struct elf_file elf = {0};
	if (elf_file_open(&elf, span, err) < 0)
		return -1;
	if (is_cut_short(&elf))
		return fail_check(err, "it is cut short");
	if (elf.header.e_machine == EM_CUDA) {
		facts_set_kind(facts, BINARY_CUBIN);
		return fatbin_read_cubin(span, facts, err);
	}
	if (!format_platform_of(elf.header.e_machine))
		return fail_check(err, "its header is damaged");
	if (needs_read(&elf, facts, err) < 0)
		return -1;
	if (needs_another_libc(facts)) {
		mark_foreign(facts, "another C library than glibc");
		return 0;
	}
	facts_set_kind(facts, kind_of(&elf, facts));
	facts_set_platform(facts, format_platform_of(elf.header.e_machine));
	reading.is_library_code = soname_picks_kernels(facts_text(facts, FACT_SONAME));
	return fatbin_read_elf(&elf, &reading, err);
}

static int read_ptx(struct span span, json_t *facts, struct error *err)
{
	if (!fatbin_ptx_names_arch(span)) {
		facts_set_kind(facts, BINARY_UNREAD);
		facts_set_text(facts, FACT_ERROR, "it has no .target that names an arch");
		return 0;
	}
	facts_set_kind(facts, BINARY_PTX);
	return fatbin_read_ptx(span, facts, err);
}

static int read_thin_archive(struct span span, json_t *facts, struct error *err)
{
	auto_clear(strvec) struct strvec members = STRVEC_INIT;
	if (thin_archive_list_members(span, &members, err) < 0)
		return -1;
	facts_set_kind(facts, BINARY_THIN_ARCHIVE);
	facts_set_list(facts, FACT_THIN_MEMBERS, &members);
	return 0;
}

static int read_facts(const struct auditing *auditing, const struct binary *binary, json_t *facts,
		      struct error *err)
{
	const struct fatbin_reading reading = {
		.facts = facts,
		.library_fingerprints = auditing->options->library_fingerprints,
	};
	switch (binary->format) {
	case FORMAT_ELF:
		return read_elf(binary->span, reading, err);
	case FORMAT_FATBIN:
		facts_set_kind(facts, BINARY_FATBIN);
		return fatbin_read(binary->span, &reading, err);
	case FORMAT_PTX:
		return read_ptx(binary->span, facts, err);
	case FORMAT_AR:
		facts_set_kind(facts, BINARY_STATIC_LIBRARY);
		return 0;
	case FORMAT_THIN_AR:
		return read_thin_archive(binary->span, facts, err);
	default:
		mark_foreign(facts, binary->foreign_platform);
		return 0;
	}
}

/*
 * Adds the facts of a member to those of its static library. One foreign member makes it foreign.
 */
static void add_member(struct auditing *auditing, const char *name, const json_t *facts)
{
	json_t *library = auditing->current;
	if (facts_kind(facts) == BINARY_OBJECT) {
		if (auditing->of_members && auditing->of_members != facts_platform(facts))
			mark_foreign(library, "several processors");
		auditing->of_members = facts_platform(facts);
	}
	if (facts_kind(facts) == BINARY_FOREIGN)
		mark_foreign(library, facts_text(facts, FACT_PLATFORM));
	if (facts_kind(library) == BINARY_FOREIGN)
		return;
	facts_set_platform(library, facts_platform(facts));
	device_code_merge(library, facts);
	if (facts_embedded(facts))
		device_code_merge(facts_ensure_embedded(library), facts_embedded(facts));
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	facts_list(facts, FACT_SETS, &sets);
	strvec_each (set, &sets)
		facts_note_member_with_set(library, set, name);
}

static int add_binary(const struct binary *binary, void *context, struct error *err)
{
	struct auditing *auditing = context;
	auto_json json_t *facts = json_object();
	if (read_facts(auditing, binary, facts, err) < 0)
		return -1;
	/* NVIDIA's libraries know which of their data serves which GPU. */
	if (copies_is_nvidias(binary->name, facts))
		facts_drop_embedded(facts);
	if (binary->bundle) {
		auto_free char *archive = json_name(binary->bundle);
		facts_set_text(facts, FACT_ARCHIVE, archive);
	}
	if (binary->member) {
		add_member(auditing, binary->member, facts);
	} else {
		json_put(auditing->audit, binary->name, json_incref(facts));
		auditing->current = facts;
		auditing->of_members = NULL;
	}
	device_code_unite_sets(auditing->current, FACT_LIBRARY_SETS);
	return 0;
}

static void add_problem(struct auditing *auditing, const char *name, enum binary_kind kind,
			const char *why)
{
	json_t *facts = json_object();
	facts_set_kind(facts, kind);
	facts_set_text(facts, FACT_ERROR, why);
	json_put(auditing->audit, name, facts);
}

static void add_damaged(const char *name, const char *why, void *auditing)
{
	add_problem(auditing, name, BINARY_DAMAGED, why);
}

static void add_unread(const char *name, const char *why, void *auditing)
{
	add_problem(auditing, name, BINARY_UNREAD, why);
}

static char *normal_name(const char *path)
{
	auto_free char *name = json_name(path);
	return path_normalize(name);
}

static void add_link(const char *name, const char *target, void *context)
{
	struct auditing *auditing = context;
	auto_free char *from = normal_name(name);
	auto_free char *to = normal_name(target);
	json_set_text(auditing->links, from, to);
}

static struct binary_visitor visitor_for(struct auditing *auditing)
{
	return (struct binary_visitor){
		.platform = auditing->options->platform,
		.visit = add_binary,
		.note_damage = add_damaged,
		.note_unread = add_unread,
		.note_link = auditing->links ? add_link : NULL,
		.context = auditing,
		.spool_dir = auditing->options->spool_dir,
	};
}

int audit_span(json_t *audit, const char *name, struct span span,
	       const struct audit_options *options, struct error *err)
{
	struct auditing auditing = {.audit = audit, .options = options};
	const struct binary_visitor visitor = visitor_for(&auditing);
	return binaries_walk_span(name, span, &visitor, err);
}

int audit_bytes(json_t *audit, const char *name, struct bytes bytes, struct error *err)
{
	const struct audit_options options = {0};
	return audit_span(audit, name, span_of(bytes), &options, err);
}

int audit_path(json_t *audit, const char *name, const char *path, struct audit_options *options,
	       struct error *err)
{
	struct auditing auditing = {.audit = audit, .options = options, .links = options->links};
	const struct binary_visitor visitor = visitor_for(&auditing);
	return binaries_walk(name, path, &visitor, err);
}

json_t *audit_without_unread(const json_t *audit)
{
	json_t *rest = json_object(), *facts;
	const char *path;
	json_each (audit, path, facts)
		if (facts_kind(facts) != BINARY_UNREAD)
			json_object_set(rest, path, facts);
	return rest;
}

bool audit_is_loose_code(const json_t *facts)
{
	enum binary_kind kind = facts_kind(facts);
	return kind == BINARY_CUBIN || kind == BINARY_PTX;
}

json_t *audit_loose_code(const json_t *audit)
{
	json_t *loose = json_object(), *facts;
	const char *path;
	json_each (audit, path, facts)
		device_code_merge(loose,
				  audit_is_loose_code(facts) ? facts : facts_embedded(facts));
	device_code_unite_sets(loose, FACT_SETS);
	return loose;
}

/* `user` is as for audit_supplies(). */
static void add_versions(json_t *total, const json_t *audit, const json_t *facts,
			 const json_t *user)
{
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++) {
		if (!facts_has_version(facts, family->name))
			continue;
		if (audit_replaces_systems(audit, user, family))
			continue;
		auto_clear(strvec) struct strvec symbols = STRVEC_INIT;
		facts_list_version_symbols(facts, family->name, &symbols);
		facts_raise_version(total, family->name, facts_version(facts, family->name),
				    symbols.count ? symbols.items[0] : NULL);
	}
}

/* `files` are the audit itself, or what it loads. */
static void add_to_total(json_t *total, const json_t *audit, const json_t *files)
{
	bool are_loads = files != audit;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(files, &paths);
	strvec_each (path, &paths) {
		const json_t *facts = json_object_get(files, path);
		if (!audit_is_loose_code(facts))
			device_code_merge(total, facts);
		facts_set_platform(total, facts_platform(facts));
		add_versions(total, audit, facts, are_loads ? NULL : facts);
	}
}

json_t *audit_total(const json_t *audit, const json_t *loads)
{
	json_t *total = audit_loose_code(audit);
	add_to_total(total, audit, audit);
	add_to_total(total, audit, loads);

	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	auto_clear(strvec) struct strvec indirect = STRVEC_INIT;
	audit_list_needs(loads, &indirect);
	strvec_each (library, &indirect)
		if (!audit_supplies(audit, NULL, library))
			strvec_push(&needs, library);
	json_get_keys(loads, &needs);
	audit_list_needs(audit, &needs);
	facts_set_list(total, FACT_NEEDS, &needs);
	return total;
}

bool audit_includes(const json_t *audit, const char *library)
{
	const char *path;
	json_t *facts;
	json_each (audit, path, facts)
		if (same(path_name(path), library) || same(facts_text(facts, FACT_SONAME), library))
			return true;
	return false;
}

bool audit_supplies(const json_t *audit, const json_t *user, const char *library)
{
	if (!audit_includes(audit, library))
		return false;
	if (user)
		return !facts_miss(user, library);
	/* A library of the box gets the copy only if one of the outputs has loaded it. */
	bool is_loaded = false;
	const char *path;
	json_t *facts;
	json_each (audit, path, facts) {
		if (facts_miss(facts, library))
			return false;
		if (facts_contain(facts, FACT_NEEDS, library))
			is_loaded = true;
	}
	return is_loaded;
}

bool audit_replaces_systems(const json_t *audit, const json_t *user, const struct family *family)
{
	/* By the time that a wheel is imported, the system's libstdc++ may be loaded. */
	bool can_bring_any = user && !text_ends_with(facts_text(user, FACT_ARCHIVE), ".whl");
	return family->library && (family->is_optional || can_bring_any) &&
	       audit_supplies(audit, user, family->library);
}

void audit_list_needs(const json_t *audit, struct strvec *libraries)
{
	auto_json json_t *included = json_object();
	const char *path;
	json_t *facts;
	json_each (audit, path, facts) {
		json_object_set_new(included, path_name(path), json_true());
		json_object_set_new(included, facts_text(facts, FACT_SONAME), json_true());
	}
	json_each (audit, path, facts) {
		auto_clear(strvec) struct strvec needs = STRVEC_INIT;
		facts_list(facts, FACT_NEEDS, &needs);
		strvec_each (library, &needs)
			if (!json_object_get(included, library) || facts_miss(facts, library))
				strvec_push_new(libraries, library);
	}
	strvec_sort(libraries);
}

bool audit_needs(const json_t *audit, const char *glob)
{
	auto_clear(strvec) struct strvec libraries = STRVEC_INIT;
	audit_list_needs(audit, &libraries);
	strvec_each (library, &libraries)
		if (fnmatch(glob, library, 0) == 0)
			return true;
	return false;
}
