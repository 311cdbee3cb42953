#include "inspect/kernels.h"

#include <stdlib.h>
#include <sys/param.h>

#include "inspect/fatbin.h"
#include "util/text.h"

/* A .nv.info section is a list of these. */
struct attribute {
	uint8_t format, kind;
	uint16_t size; /* With FORMAT_SIZED, of the bytes that follow; else the value itself. */
};

enum { FORMAT_SIZED = 4 };
/* cuobjdump -elf calls them EIATTR_MAX_THREADS and so on. */
enum {
	ATTRIBUTE_MAX_THREADS = 0x05,
	ATTRIBUTE_FRAME_SIZE = 0x11,
	ATTRIBUTE_MIN_STACK_SIZE = 0x12,
	ATTRIBUTE_REGCOUNT = 0x2f,
	ATTRIBUTE_ANNOTATIONS = 0x55,
};
enum { ANNOTATION_SPILL = 1, SYMBOL_IS_KERNEL = 0x10, FIRST_TO_MARK_SPILLS = 126 };
/* From this arch on, a linked kernel's shared memory starts with a part for the driver. */
enum { FIRST_TO_RESERVE = 90, RESERVED_BYTES = 1024 };
#define UNKNOWN_STACK UINT32_MAX /* A recursive call leaves it open. */

struct cubin {
	struct elf_file elf;
	struct window symbols;
	struct span names;
	/* For each section: the usage of the function whose code it holds. */
	struct kernel_usage *usages;
	struct window info; /* The .nv.info section at hand. */
};

static void cubin_clear(struct cubin *cubin)
{
	elf_file_clear(&cubin->elf);
	cleanup_free(&cubin->usages);
}

static bool read_symbol(struct cubin *cubin, uint64_t index, GElf_Sym *symbol)
{
	return window_read(&cubin->symbols, index * sizeof(*symbol), symbol, sizeof(*symbol));
}

static bool is_kernel(const struct cubin *cubin, const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_other & SYMBOL_IS_KERNEL &&
	       symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < cubin->elf.sections;
}

/* In the cubin's own .nv.info, each attribute names a function, and gives one number for it. */
static void read_of_cubin(struct cubin *cubin, struct attribute attribute, uint64_t at)
{
	struct {
		uint32_t symbol, number;
	} value;
	GElf_Sym symbol;
	if (attribute.size != sizeof(value) ||
	    !window_read(&cubin->info, at, &value, sizeof(value)) ||
	    !span_read(cubin->symbols.span, value.symbol * sizeof(symbol), &symbol,
		       sizeof(symbol)) ||
	    !is_kernel(cubin, &symbol))
		return;
	struct kernel_usage *usage = &cubin->usages[symbol.st_shndx];
	if (attribute.kind == ATTRIBUTE_REGCOUNT)
		usage->registers = value.number;
	/* Until it is linked, a kernel has only a frame, which leaves out what it calls. */
	bool is_stack = attribute.kind == ATTRIBUTE_FRAME_SIZE ||
			attribute.kind == ATTRIBUTE_MIN_STACK_SIZE;
	if (is_stack && value.number != UNKNOWN_STACK)
		usage->stack = MAX(usage->stack, value.number);
}

static uint32_t count_spills(struct window *info, uint64_t at, uint64_t end)
{
	struct {
		uint32_t kind, instruction;
	} annotation;
	uint32_t count = 0;
	/* The length of other kinds is not known, so they end the count. */
	while (at + sizeof(annotation) <= end &&
	       window_read(info, at, &annotation, sizeof(annotation)) &&
	       annotation.kind == ANNOTATION_SPILL) {
		at += sizeof(annotation);
		count++;
	}
	return count;
}

static void read_of_function(struct window *info, struct attribute attribute, uint64_t at,
			     struct kernel_usage *usage)
{
	uint32_t block[3];
	if (attribute.kind == ATTRIBUTE_MAX_THREADS && attribute.size == sizeof(block) &&
	    window_read(info, at, block, sizeof(block)))
		usage->threads = block[0] * block[1] * block[2];
	if (attribute.kind == ATTRIBUTE_ANNOTATIONS)
		usage->spills += count_spills(info, at, at + attribute.size);
}

/* `usage` is NULL for the section that is about the whole cubin. */
static void read_info(struct cubin *cubin, struct span contents, struct kernel_usage *usage)
{
	cubin->info.span = contents;
	cubin->info.offset = 0;
	cubin->info.length = 0;
	struct attribute attribute;
	for (uint64_t at = 0; window_read(&cubin->info, at, &attribute, sizeof(attribute));) {
		at += sizeof(attribute);
		if (attribute.format != FORMAT_SIZED)
			continue;
		if (usage)
			read_of_function(&cubin->info, attribute, at, usage);
		else
			read_of_cubin(cubin, attribute, at);
		at += attribute.size;
	}
}

static void read_sections(struct cubin *cubin)
{
	struct section section;
	/* Sections that overlap would let a small file take very long. */
	uint64_t unread = cubin->elf.span.length;
	for (size_t index = 1; index < cubin->elf.sections; index++) {
		if (!elf_section(&cubin->elf, index, &section))
			continue;
		/* A section about one function points at that function's code. */
		size_t code = section.header.sh_info;
		struct kernel_usage *usage =
			code && code < cubin->elf.sections ? &cubin->usages[code] : NULL;
		if (usage && text_after(section.name, ".nv.shared."))
			usage->shared = MIN(section.header.sh_size, UINT32_MAX);
		if (text_after(section.name, ".nv.info") && section.contents.length <= unread) {
			unread -= section.contents.length;
			read_info(cubin, section.contents, usage);
		}
	}
}

static struct kernel_usage complete(struct kernel_usage usage, const GElf_Ehdr *header,
				    const char *arch)
{
	/* Only the old ABI has the toolkit in the header; the new one is younger than the marks. */
	usage.knows_spills = usage.spills || header->e_ident[EI_ABIVERSION] > CUBIN_OLD_ABI ||
			     header->e_version >= FIRST_TO_MARK_SPILLS;
	if (strtol(arch + strlen("sm_"), NULL, 10) >= FIRST_TO_RESERVE &&
	    header->e_type != ET_REL && usage.shared >= RESERVED_BYTES) {
		usage.reserved = RESERVED_BYTES;
		usage.shared -= RESERVED_BYTES;
	}
	return usage;
}

static int read_cubin(struct span span, const char *arch, const void *context, struct error *err)
{
	const struct kernel_visitor *visitor = context;
	auto_clear(cubin) struct cubin cubin = {0};
	if (elf_file_open(&cubin.elf, span, err) < 0)
		return fail_wrap(err, "a cubin in it");
	struct section table, names;
	if (!elf_find_section(&cubin.elf, SHT_SYMTAB, &table) ||
	    !elf_section(&cubin.elf, table.header.sh_link, &names))
		return 0;
	cubin.symbols.span = table.contents;
	cubin.names = names.contents;
	cubin.usages = xmalloc(cubin.elf.sections * sizeof(*cubin.usages));
	read_sections(&cubin);

	GElf_Sym symbol;
	for (uint64_t index = 1; read_symbol(&cubin, index, &symbol); index++) {
		auto_free char *name =
			is_kernel(&cubin, &symbol) ? span_text(cubin.names, symbol.st_name) : NULL;
		if (!name)
			continue;
		const struct kernel kernel = {
			.symbol = name,
			.arch = arch,
			.usage = complete(cubin.usages[symbol.st_shndx], &cubin.elf.header, arch),
		};
		visitor->visit(&kernel, visitor->context);
	}
	return 0;
}

int kernels_read(const struct binary *binary, const struct kernel_visitor *visitor,
		 struct error *err)
{
	const struct fatbin_reading reading = {
		.library_fingerprints = visitor->library_fingerprints,
		.visit_cubin = read_cubin,
		.context = visitor,
	};
	if (binary->format == FORMAT_FATBIN)
		return fatbin_read(binary->span, &reading, err);
	if (binary->format != FORMAT_ELF)
		return 0;
	auto_clear(elf_file) struct elf_file elf = {0};
	if (elf_file_open(&elf, binary->span, err) < 0)
		return -1;
	if (elf.header.e_machine == EM_CUDA)
		return fatbin_visit_cubin(binary->span, &reading, err);
	return fatbin_read_elf(&elf, &reading, err);
}
