#include "inspect/cuda_use.h"

#include <fcntl.h>
#include <sys/param.h>

#include "inspect/binaries.h"
#include "inspect/compat.h"
#include "inspect/lookup.h"
#include "inspect/needs.h"
#include "inspect/references.h"
#include "inspect/soname.h"

/* How far back the start of a string is sought, such as the folder before a library's name. */
enum { PREFIX_MAX = 512, TARGETS_MAX = 100000 };
/*
 * In gcc's table for -flto, a symbol's name and group are followed by its kind and 13 bytes more.
 */
enum { LTO_UNDEFINED = 2, LTO_TAIL = 14 };

struct search {
	const struct cuda_use_query *query;
	struct lookup lookup;
	struct strvec symbols, texts;
	struct cudart cudart;
	json_t *imported, *defined; /* The functions with CUDA's names, in all the binaries. */
	bool found;
};

static void search_clear(struct search *search)
{
	lookup_clear(&search->lookup);
	strvec_clear(&search->symbols);
	strvec_clear(&search->texts);
	cudart_clear(&search->cudart);
	json_decref(search->imported);
	json_decref(search->defined);
}

static void note_symbol(const struct search *search, json_t *set, const char *name)
{
	if (strvec_matches(&search->symbols, name))
		json_object_set_new(set, name, json_true());
}

/* An object compiled with -flto has its symbols only in gcc's own table. */
static void note_lto_symbols(struct search *search, struct span table)
{
	for (uint64_t at = 0; at < table.length; at += LTO_TAIL) {
		auto_free char *name = span_text(table, at);
		auto_free char *group = name ? span_text(table, at + strlen(name) + 1) : NULL;
		if (!group)
			return;
		at += strlen(name) + 1 + strlen(group) + 1;
		unsigned char kind;
		if (span_read(table, at, &kind, sizeof(kind)))
			note_symbol(search,
				    kind < LTO_UNDEFINED ? search->defined : search->imported,
				    name);
	}
}

static void note_symbols(struct search *search, const struct elf_file *elf, bool has_runtime)
{
	struct symbols symbols;
	for (symbols_open(&symbols, elf); symbols_next_undefined(&symbols);) {
		auto_free char *name = symbols_name(&symbols);
		note_symbol(search, search->imported, name);
	}
	/* A binary with the static runtime in it defines CUDA's functions, but not as stand-ins. */
	for (symbols_open(&symbols, elf); !has_runtime && symbols_next_defined(&symbols);) {
		auto_free char *name = symbols_name(&symbols);
		note_symbol(search, search->defined, name);
	}
	struct section section;
	for (size_t index = 1; elf_section(elf, index, &section); index++)
		if (text_after(section.name, ".gnu.lto_.symtab"))
			note_lto_symbols(search, section.contents);
}

/* A CPU build may define functions with CUDA's names itself, as stand-ins. */
static bool imports_cuda(const struct search *search)
{
	const char *name;
	json_t *unused;
	json_object_foreach (search->imported, name, unused)
		if (!json_object_get(search->defined, name))
			return true;
	return false;
}

static bool imports_from(const struct elf_file *elf, const char *library_path)
{
	struct error ignored = ERROR_INIT;
	struct span span;
	auto_close int fd = span_open_at(&span, AT_FDCWD, library_path, &ignored);
	auto_clear(elf_file) struct elf_file library = {0};
	if (fd < 0 || elf_file_open(&library, span, &ignored) < 0)
		return false;

	auto_json json_t *wanted = json_object();
	struct symbols symbols;
	for (symbols_open(&symbols, elf); symbols_next_undefined(&symbols);) {
		auto_free char *name = symbols_name(&symbols);
		json_object_set_new(wanted, name, json_true());
	}
	for (symbols_open(&symbols, &library); symbols_next_defined(&symbols);) {
		auto_free char *name = symbols_name(&symbols);
		/* A weak symbol is a copy of a C++ template, which any library may have. */
		if (GELF_ST_BIND(symbols.symbol.st_info) == STB_GLOBAL &&
		    json_object_get(wanted, name))
			return true;
	}
	return false;
}

/* Whether it calls a function through which a library that it needs is told to use the GPU. */
static bool calls_for_library(const struct elf_file *elf, const char *library)
{
	auto_free char *heading = xasprintf("use with %s", library);
	const struct ini_section *section = profile("audit", heading);
	struct symbols symbols;
	for (symbols_open(&symbols, elf); section && symbols_next_undefined(&symbols);) {
		auto_free char *name = symbols_name(&symbols);
		if (profile_matches(section, "symbols", name))
			return true;
	}
	return false;
}

/*
 * Being linked to such a library is not enough, since build systems link to all that they have
 * found.
 */
static bool calls_library_with_kernels(struct search *search, const struct elf_file *elf,
				       const json_t *facts)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs) {
		if (calls_for_library(elf, library))
			return true;
		/* A copy among the outputs is not among the loads, so it is known by its name. */
		if (!compat_has_code(json_object_get(search->query->loads, library)) &&
		    !soname_picks_kernels(library))
			continue;
		auto_free char *path = lookup_shared(&search->lookup, library);
		if (path && imports_from(elf, path))
			return true;
	}
	return false;
}

static uint64_t start_of_string(struct span data, uint64_t at)
{
	char before[PREFIX_MAX];
	size_t length = MIN(at, sizeof(before));
	const char *end =
		span_read(data, at - length, before, length) ? memrchr(before, '\0', length) : NULL;
	return end ? at - length + (end + 1 - before) : at - length;
}

static void list_texts_in(const struct search *search, struct span data, uint64_t address,
			  struct addresses *targets)
{
	strvec_each (text, &search->texts) {
		for (uint64_t at = span_find_text(data, 0, text);
		     at < data.length && targets->count < TARGETS_MAX;
		     at = span_find_text(data, at + 1, text)) {
			*array_push(targets) = address + at;
			*array_push(targets) = address + start_of_string(data, at);
		}
	}
}

static void list_texts(const struct search *search, const struct elf_file *elf,
		       struct addresses *targets)
{
	if (!elf->sections)
		list_texts_in(search, elf->span, 0, targets);
	struct section section;
	for (size_t index = 1; elf_section(elf, index, &section); index++) {
		const GElf_Shdr *header = &section.header;
		/* nvcc gives a .cu file without kernels a fat binary too, with empty PTX. */
		bool is_data = header->sh_type == SHT_PROGBITS && header->sh_flags & SHF_ALLOC &&
			       !(header->sh_flags & SHF_EXECINSTR) &&
			       !strstr(section.name, "fatbin");
		if (is_data)
			list_texts_in(search, section.contents, header->sh_addr, targets);
	}
}

/*
 * The static runtime has some of the profile's texts itself, and all of its functions are always
 * there. So where it is linked in, the rest of the binary must refer to such a text or function.
 */
static bool refers_to_cuda(const struct search *search, const struct elf_file *elf,
			   bool has_runtime, uint64_t runtime)
{
	auto_clear(addresses) struct addresses targets = {0};
	list_texts(search, elf, &targets);
	if (!has_runtime)
		return targets.count > 0;
	if (elf->header.e_type == ET_REL)
		return false;
	/* Code that cannot be read may well use CUDA, and must not fail the build. */
	if (!references_can_read(elf))
		return true;
	array_each (entry, &search->cudart.entries)
		*array_push(&targets) = runtime + *entry;
	return references_any(elf, &targets, runtime, runtime + search->cudart.length);
}

static int examine(const struct binary *binary, void *context, struct error *err)
{
	struct search *search = context;
	auto_free char *name = json_name(binary->name);
	if (search->found || binary->format != FORMAT_ELF ||
	    !json_object_get(search->query->own, name))
		return 0;
	auto_clear(elf_file) struct elf_file elf = {0};
	auto_json json_t *facts = json_object();
	if (elf_file_open(&elf, binary->span, err) < 0 || needs_read(&elf, facts, err) < 0)
		return -1;
	uint64_t runtime = 0;
	bool has_runtime = cudart_locate(&search->cudart, &elf, &runtime);
	note_symbols(search, &elf, has_runtime);
	search->found = calls_library_with_kernels(search, &elf, facts) ||
			refers_to_cuda(search, &elf, has_runtime, runtime);
	return 0;
}

int cuda_use_find(const struct cuda_use_query *query, bool *is_used, struct error *err)
{
	const struct box *box = query->box;
	const struct platform *platform = box->cell->platform;
	auto_clear(search) struct search search = {
		.query = query,
		.lookup = {.box = box},
		.imported = json_object(),
		.defined = json_object(),
	};
	profile_list(&search.symbols, profile("audit", "use"), "symbols");
	profile_list(&search.texts, profile("audit", "use"), "texts");

	auto_clear(strvec) struct strvec name = STRVEC_INIT;
	auto_clear(strvec) struct strvec runtimes = STRVEC_INIT;
	strvec_push(&name, "libcudart_static.a");
	lookup_static(box, &name, &runtimes);
	if (runtimes.count &&
	    cudart_read(&search.cudart, platform, runtimes.items[0], query->spool_dir, err) < 0)
		return -1;

	const struct binary_visitor visitor = {
		.platform = platform,
		.visit = examine,
		.context = &search,
		.spool_dir = query->spool_dir,
	};
	if (binaries_walk(".", query->out, &visitor, err) < 0)
		return -1;
	*is_used = search.found || imports_cuda(&search);
	return 0;
}
