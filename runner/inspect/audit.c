#include "inspect/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "inspect/elf.h"
#include "inspect/fatbin.h"
#include "inspect/members.h"
#include "store/unpack.h"
#include "util/text.h"
#include "util/tree.h"

/* The headers of old glibcs lack it. */
#ifndef EM_CUDA
#define EM_CUDA 190
#endif

enum { DEPTH_MAX = 3, MAGIC_LENGTH = 8 };
enum format { FORMAT_OTHER, FORMAT_ELF, FORMAT_FATBIN, FORMAT_PTX, FORMAT_AR, FORMAT_BUNDLE };

static bool starts(struct bytes bytes, const char *magic)
{
	return bytes.length >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

static enum format format_of(const char *name, struct bytes bytes)
{
	static const char *const bundles[] = {".whl",	 ".zip",    ".tar",	".tgz",
					      ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst"};
	if (starts(bytes, ELFMAG))
		return FORMAT_ELF;
	if (starts(bytes, FATBIN_MAGIC))
		return FORMAT_FATBIN;
	if (starts(bytes, "!<arch>\n"))
		return text_ends_with(name, ".deb") ? FORMAT_BUNDLE : FORMAT_AR;
	for (size_t i = 0; i < COUNT(bundles); i++)
		if (text_ends_with(name, bundles[i]))
			return FORMAT_BUNDLE;
	return text_ends_with(name, ".ptx") ? FORMAT_PTX : FORMAT_OTHER;
}

static const char *kind_of(Elf *elf, const GElf_Ehdr *header, const json_t *facts)
{
	GElf_Phdr segment;
	bool has_loader = false;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		has_loader |= segment.p_type == PT_INTERP;
	if (header->e_type == ET_REL)
		return "object";
	return header->e_type == ET_EXEC || (has_loader && !json_object_get(facts, "soname"))
		       ? "program"
		       : "library";
}

static int read_elf(struct bytes bytes, json_t *facts, struct error *err)
{
	auto_clear(elf) Elf *elf = elf_open(bytes);
	GElf_Ehdr header;
	size_t sections = 0;
	if (!elf || !gelf_getehdr(elf, &header) || elf_getshdrnum(elf, &sections) < 0)
		return fail_check(err, "its ELF header is damaged");
	json_set_text(facts, "kind", header.e_machine == EM_CUDA ? "cubin" : "foreign");
	if (header.e_machine != EM_CUDA && header.e_machine != EM_X86_64)
		return 0;
	if (!sections)
		return fail_check(err, "it is cut short, or has no section headers");
	if (header.e_machine == EM_CUDA)
		return fatbin_read_cubin(bytes, facts, err);

	for (size_t index = 1; index < sections; index++) {
		struct bytes contents;
		const char *name = elf_section(elf, index, &contents);
		if (!name)
			return fail_check(err, "its section %zu is damaged", index);
		/* What is linked keeps the relocatable code too, but never loads it. */
		if ((same(name, ".nv_fatbin") ||
		     (header.e_type == ET_REL && same(name, "__nv_relfatbin"))) &&
		    fatbin_read(contents, facts, err) < 0)
			return -1;
	}
	if (elf_read_needs(elf, facts, err) < 0)
		return -1;
	json_set_text(facts, "kind", kind_of(elf, &header, facts));
	return 0;
}

struct auditing {
	json_t *audit;
	struct unpack_limits left;
	const char *name; /* Of the folder being walked. */
};

static int add(struct auditing *auditing, const char *name, struct bytes bytes, int depth,
	       struct error *err);

static int read_members(struct auditing *auditing, const char *name, struct bytes bytes, int depth,
			json_t *library, struct error *err)
{
	auto_clear(members) struct members members = members_open(bytes);
	int more;
	while ((more = members_next(&members, err)) > 0) {
		if (members_read(&members, MAGIC_LENGTH, err) < 0)
			return -1;
		enum format format = S_ISDIR(members.mode)
					     ? FORMAT_OTHER
					     : format_of(members.name, members_bytes(&members));
		if (format != FORMAT_OTHER && members_read(&members, SIZE_MAX, err) < 0)
			return -1;
		if (!auditing->left.entries || members.contents.len > auditing->left.bytes)
			return fail_check(err, "it holds more than the limit of %s or %llu members",
					  text_size(UNPACK_LIMITS.bytes).text,
					  (unsigned long long)UNPACK_LIMITS.entries);
		auditing->left.entries--;
		auditing->left.bytes -= members.contents.len;

		auto_free char *path = xasprintf("%s/%s", name, members.name);
		auto_json json_t *facts = json_object();
		if (library && format == FORMAT_ELF &&
		    read_elf(members_bytes(&members), facts, err) < 0)
			return fail_wrap(err, "member %s", members.name);
		if (library)
			fatbin_merge(library, facts);
		else if (format != FORMAT_OTHER &&
			 add(auditing, path, members_bytes(&members), depth + 1, err) < 0)
			return -1;
	}
	return more;
}

static int read_facts(struct auditing *auditing, const char *name, struct bytes bytes, int depth,
		      json_t *facts, struct error *err)
{
	switch (format_of(name, bytes)) {
	case FORMAT_ELF:
		return read_elf(bytes, facts, err);
	case FORMAT_FATBIN:
		json_set_text(facts, "kind", "fat binary");
		return fatbin_read(bytes, facts, err);
	case FORMAT_PTX:
		json_set_text(facts, "kind", "PTX");
		return fatbin_read_ptx(bytes, facts, err);
	case FORMAT_AR:
		json_set_text(facts, "kind", "static library");
		return read_members(auditing, name, bytes, depth, facts, err);
	case FORMAT_BUNDLE:
		return depth < DEPTH_MAX ? read_members(auditing, name, bytes, depth, NULL, err)
					 : 0;
	default:
		return 0;
	}
}

static int add(struct auditing *auditing, const char *name, struct bytes bytes, int depth,
	       struct error *err)
{
	auto_json json_t *facts = json_object();
	struct error damage = ERROR_INIT;
	if (read_facts(auditing, name, bytes, depth, facts, &damage) < 0) {
		if (damage.errnum == EINTR) {
			*err = damage;
			return -1;
		}
		json_object_clear(facts);
		json_set_text(facts, "kind", "damaged");
		json_set_text(facts, "error", damage.message);
	}
	if (json_object_size(facts))
		json_put(auditing->audit, name, json_incref(facts));
	return 0;
}

int audit_bytes(json_t *audit, const char *name, struct bytes bytes, struct error *err)
{
	return add(&(struct auditing){audit, UNPACK_LIMITS, NULL}, name, bytes, 0, err);
}

static int add_file(json_t *audit, const char *name, int dir_fd, const char *path,
		    struct error *err)
{
	auto_clear(mapping) struct bytes bytes = {0};
	return file_map_at(dir_fd, path, &bytes, err) < 0 ? -1
							  : audit_bytes(audit, name, bytes, err);
}

static int visit(const struct tree_entry *entry, void *context, struct error *err)
{
	const struct auditing *auditing = context;
	auto_free char *name = path_join(auditing->name, entry->path);
	return S_ISREG(entry->st.st_mode)
		       ? add_file(auditing->audit, name, entry->dir_fd, entry->name, err)
		       : 0;
}

int audit_path(json_t *audit, const char *name, const char *path, struct error *err)
{
	return path_is_dir(path) ? tree_walk(path, visit,
					     &(struct auditing){.audit = audit, .name = name}, err)
				 : add_file(audit, name, AT_FDCWD, path, err);
}

json_t *audit_total(const json_t *audit)
{
	json_t *total = json_object(), *facts, *need;
	const char *path, *family;
	json_object_foreach ((json_t *)audit, path, facts) {
		fatbin_merge(total, facts);
		json_object_foreach (json_object_get(facts, "versions"), family, need)
			elf_note_version(total, family, json_get_text(need, "version"),
					 json_string_value(json_array_get(
						 json_object_get(need, "symbols"), 0)));
	}
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	audit_list_needs(audit, &needs);
	json_object_set_new(total, "needs", json_texts(&needs));
	return total;
}

void audit_list_needs(const json_t *audit, struct strvec *libraries)
{
	auto_json json_t *included = json_object();
	const char *path;
	json_t *facts;
	json_object_foreach ((json_t *)audit, path, facts) {
		json_object_set_new(included, path_name(path), json_true());
		json_object_set_new(included, json_get_text(facts, "soname"), json_true());
	}
	json_object_foreach ((json_t *)audit, path, facts) {
		auto_clear(strvec) struct strvec needs = STRVEC_INIT;
		json_get_texts(json_object_get(facts, "needs"), &needs);
		strvec_each (library, &needs)
			if (!json_object_get(included, library))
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
