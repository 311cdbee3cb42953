#include "inspect/elf.h"

#include <string.h>

#include "util/text.h"

enum { SYMBOLS_KEPT = 5, VERSIONS_MAX = 0x8000, NEEDS_MAX = 1000 };

Elf *elf_open(struct bytes bytes)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)bytes.data, bytes.length);
	if (elf_kind(elf) != ELF_K_ELF)
		elf_clear(&elf);
	return elf;
}

void elf_clear(Elf **elf)
{
	elf_end(take_ptr(elf));
}

const char *elf_section(Elf *elf, size_t index, struct bytes *contents)
{
	size_t names;
	GElf_Shdr header;
	Elf_Scn *section = elf_getscn(elf, index);
	if (!section || !gelf_getshdr(section, &header) || elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	const Elf_Data *data = elf_rawdata(section, NULL);
	*contents = data && data->d_buf ? (struct bytes){data->d_buf, data->d_size}
					: (struct bytes){"", 0};
	/* NVIDIA's own kinds of section may claim a size that is not in the file. */
	return data || header.sh_type >= SHT_LOPROC ? elf_strptr(elf, names, header.sh_name) : NULL;
}

struct table {
	Elf_Data *data; /* NULL if the file has no such section. */
	size_t strings;
};

static struct table find_table(Elf *elf, unsigned type)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return (struct table){elf_getdata(section, NULL), header.sh_link};
	return (struct table){NULL, 0};
}

static int read_dynamic(Elf *elf, json_t *facts, struct error *err)
{
	struct table table = find_table(elf, SHT_DYNAMIC);
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(table.data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		bool is_rpath = entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH;
		if (!is_rpath && entry.d_tag != DT_NEEDED && entry.d_tag != DT_SONAME)
			continue;
		const char *text = elf_strptr(elf, table.strings, entry.d_un.d_val);
		auto_clear(strvec) struct strvec items = STRVEC_INIT;
		strvec_split(&items, text, is_rpath ? ":" : "");
		if (!text || i > NEEDS_MAX || items.count > NEEDS_MAX)
			return fail_check(err, "its dynamic section is damaged");
		if (entry.d_tag == DT_SONAME)
			json_set_text(facts, "soname", text);
		for (size_t n = 0; entry.d_tag != DT_SONAME && n < items.count; n++)
			json_add_new_text(
				json_ensure(facts, is_rpath ? "rpath" : "needs", json_array),
				items.items[n]);
	}
	return 0;
}

void elf_note_version(json_t *facts, const char *family, const char *version, const char *symbol)
{
	json_t *known =
		json_ensure(json_ensure(facts, "versions", json_object), family, json_object);
	int order = version_compare(version, json_get_text(known, "version"));
	if (order > 0) {
		json_set_text(known, "version", version);
		json_object_set_new(known, "symbols", json_array());
	}
	json_t *symbols = json_object_get(known, "symbols");
	if (order >= 0 && symbol && symbols && json_array_size(symbols) < SYMBOLS_KEPT)
		json_add_new_text(symbols, symbol);
}

static void note_name(json_t *facts, const char *name, const char *symbol)
{
	static const char *const families[] = {"GLIBC", "GLIBCXX", "CXXABI", "GCC"};
	if (same(name, "GLIBC_ABI_DT_RELR"))
		elf_note_version(facts, "GLIBC", "2.36", "packed relocations");
	for (size_t i = 0; name && i < COUNT(families); i++) {
		const char *rest = text_after(name, families[i]);
		if (rest && *rest == '_' && version_is_valid(rest + 1, 1, 4))
			elf_note_version(facts, families[i], rest + 1, symbol);
	}
}

/* Fills names[] by the number that symbols refer to each version by. */
static int read_versions(Elf *elf, const char **names, json_t *facts, struct error *err)
{
	struct table table = find_table(elf, SHT_GNU_verneed);
	GElf_Verneed library = {.vn_next = table.data != NULL};
	size_t seen = 0;
	for (size_t at = 0; library.vn_next; at += library.vn_next) {
		if (at >= table.data->d_size || !gelf_getverneed(table.data, (int)at, &library))
			return fail_check(err, "its table of versions is damaged");
		GElf_Vernaux version = {.vna_next = 1};
		for (size_t in = at + library.vn_aux; version.vna_next; in += version.vna_next) {
			if (in >= table.data->d_size || ++seen > VERSIONS_MAX ||
			    !gelf_getvernaux(table.data, (int)in, &version))
				return fail_check(err, "its table of versions is damaged");
			const char *name = elf_strptr(elf, table.strings, version.vna_name);
			names[version.vna_other % VERSIONS_MAX] =
				version.vna_flags & VER_FLG_WEAK ? NULL : name;
			note_name(facts, names[version.vna_other % VERSIONS_MAX], NULL);
		}
	}
	return 0;
}

int elf_read_needs(Elf *elf, json_t *facts, struct error *err)
{
	auto_free const char **names = xmalloc(VERSIONS_MAX * sizeof(char *));
	if (read_dynamic(elf, facts, err) < 0 || read_versions(elf, names, facts, err) < 0)
		return -1;
	struct table symbols = find_table(elf, SHT_DYNSYM),
		     numbers = find_table(elf, SHT_GNU_versym);
	GElf_Sym symbol;
	GElf_Versym number;
	for (int i = 0;
	     gelf_getsym(symbols.data, i, &symbol) && gelf_getversym(numbers.data, i, &number); i++)
		note_name(facts, names[number % VERSIONS_MAX],
			  elf_strptr(elf, symbols.strings, symbol.st_name));
	return 0;
}
