#include "inspect/fatbin.h"

#include <string.h>
#include <sys/param.h>

#include "inspect/decompress.h"
#include "inspect/ptx.h"
#include "util/interrupt.h"
#include "util/text.h"

/* The header of one fat binary. Its images follow. */
struct container {
	uint32_t magic;
	uint16_t version, header_size;
	uint64_t size;
};

/* The header of one image. Its code follows. */
struct image {
	uint16_t kind, version;
	uint32_t header_size;
	uint64_t size;
	uint32_t compressed_size, options;
	uint16_t minor, major; /* Of PTX. */
	uint32_t arch, name_offset, name_size;
	uint64_t flags, reserved, full_size;
};

enum { IMAGE_PTX = 1, IMAGE_CUBIN = 2, IMAGE_LTO = 8 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_A = 0x100000, FLAG_F = 0x200000 };
enum { OLD_FLAG_A = 0x800, ARCH_MAX = 999, IMAGES_MAX = 200, SETS_MAX = 1000 };
enum { FINGERPRINT_PIECE = 4096 };
#define IMAGE_LIMIT (8ULL << 30)

/* The magic number, with the version and the header's size that follow it. */
static const char whole_magic[] = FATBIN_MAGIC "\1\0\20\0";

/* The number or arch that follows a label, or "". */
static struct short_text word_after(struct span text, const char *label)
{
	struct span rest = span_from(text, span_find_text(text, 0, label) + strlen(label));
	struct short_text word = {""};
	if (!span_read(rest, 0, word.text, MIN(rest.length, 8)) || !strspn(word.text, DIGITS))
		return (struct short_text){""};
	word.text[strspn(word.text, DIGITS ".af")] = '\0';
	return word;
}

struct cubin {
	struct short_text arch, cuda;
	bool has_code;
};

static int examine_cubin(struct span span, struct cubin *cubin, struct error *err)
{
	auto_clear(elf_file) struct elf_file elf = {0};
	if (elf_file_open(&elf, span, err) < 0)
		return fail_wrap(err, "a cubin in it");
	if (!elf.sections)
		return fail_check(err, "a cubin in it is cut short");

	const GElf_Ehdr *header = &elf.header;
	/* The old ABI has the arch's suffix and the toolkit in the header; the new, in a note. */
	bool old = header->e_ident[EI_ABIVERSION] <= CUBIN_OLD_ABI;
	unsigned number = (old ? header->e_flags : header->e_flags >> 8) & 0xff;
	bool has_suffix_a = old && header->e_flags & OLD_FLAG_A;
	snprintf(cubin->arch.text, sizeof(cubin->arch.text), "%u%s", number,
		 has_suffix_a ? "a" : "");
	if (old && header->e_version >= 10)
		snprintf(cubin->cuda.text, sizeof(cubin->cuda.text), "%u.%u",
			 header->e_version / 10, header->e_version % 10);

	struct section section;
	for (size_t index = 1; elf_section(&elf, index, &section); index++) {
		if (text_after(section.name, ".text."))
			cubin->has_code = true;
		if (old || !same(section.name, ".note.nv.tkinfo"))
			continue;
		struct short_text arch = word_after(section.contents, "-arch sm_");
		if (*arch.text)
			cubin->arch = arch;
		cubin->cuda = word_after(section.contents, ", release ");
	}
	return 0;
}

/* Leaves `body` as it is unless it is compressed; then it becomes the spool's contents. */
static int decompress(const struct image *image, struct span *body, struct spool *spool,
		      struct error *err)
{
	struct span packed;
	if (!(image->flags & (FLAG_LZ4 | FLAG_ZSTD)))
		return 0;
	if (!span_part(*body, 0, image->compressed_size, &packed) || image->full_size > IMAGE_LIMIT)
		return fail_check(err, "its compressed device code is damaged");
	int result = image->flags & FLAG_LZ4
			     ? decompress_lz4(packed, image->full_size, spool, err)
			     : decompress_zstd(packed, image->full_size, spool, err);
	*body = spool_span(spool);
	return result;
}

static bool ptx_has_code(struct span text)
{
	return span_find_text(text, 0, ".entry") < text.length ||
	       span_find_text(text, 0, ".func") < text.length;
}

/* What one fat binary has shown so far. */
struct findings {
	struct strvec images;
	bool has_code, knows_cuda;
};

static void findings_clear(struct findings *findings)
{
	strvec_clear(&findings->images);
}

/* Unpacking is slow, so an image is opened only while it may still tell us something. */
static int look_inside(const struct image *image, struct span body, struct findings *findings,
		       json_t *facts, struct error *err)
{
	if (image->kind == IMAGE_LTO)
		findings->has_code = true;
	bool is_cubin = image->kind == IMAGE_CUBIN;
	bool may_tell_cuda = is_cubin && !findings->knows_cuda;
	if (findings->has_code && !may_tell_cuda)
		return 0;

	auto_clear(spool) struct spool spool = spool_for(body);
	if (decompress(image, &body, &spool, err) < 0)
		return -1;
	if (!is_cubin) {
		findings->has_code = ptx_has_code(body);
		return 0;
	}
	struct cubin cubin = {0};
	if (examine_cubin(body, &cubin, err) < 0)
		return -1;
	if (cubin.has_code)
		findings->has_code = true;
	findings->knows_cuda = true;
	device_code_raise_version(facts, FACT_CUDA_VERSION, cubin.cuda.text);
	return 0;
}

/* Takes a header of at least `least` bytes, and a body of `size`, off the start of `rest`. */
static bool cut(struct span *rest, size_t least, size_t header_size, uint64_t size,
		struct span *body)
{
	if (header_size < least || !span_part(*rest, header_size, size, body))
		return false;
	*rest = span_from(*rest, header_size + size);
	return true;
}

static bool next_image(struct span *rest, struct image *image, struct span *body)
{
	*image = (struct image){0};
	return span_read(*rest, 0, image, MIN(rest->length, sizeof(*image))) &&
	       cut(rest, offsetof(struct image, reserved), image->header_size, image->size, body) &&
	       image->arch <= ARCH_MAX;
}

/* NULL for what is not code. */
static const char *image_prefix(const struct image *image)
{
	if (image->kind == IMAGE_PTX)
		return "compute";
	if (image->kind == IMAGE_CUBIN)
		return "sm";
	return image->kind == IMAGE_LTO ? "lto" : NULL;
}

static const char *image_suffix(const struct image *image)
{
	if (image->flags & FLAG_A)
		return "a";
	return image->flags & FLAG_F ? "f" : "";
}

static int list_images(struct span rest, struct strvec *names, json_t *facts, struct error *err)
{
	while (rest.length) {
		struct image image;
		struct span body;
		if (!next_image(&rest, &image, &body) || facts_count_images(facts) > IMAGES_MAX)
			return fail_check(err, "a fat binary in it is damaged");
		if (!image_prefix(&image))
			continue;
		auto_free char *name = xasprintf("%s_%u%s", image_prefix(&image), image.arch,
						 image_suffix(&image));
		auto_free char *ptx = xasprintf("%u.%u", image.major, image.minor);
		if (image.kind == IMAGE_PTX)
			device_code_raise_version(facts, FACT_PTX_VERSION, ptx);
		facts_add_image(facts, name, (json_int_t)image.size);
		strvec_push_new(names, name);
	}
	strvec_sort(names);
	return 0;
}

/* The linker copies a fat binary as it is, so its size and its two ends tell it from others. */
static struct sha256 fingerprint(struct span span)
{
	char piece[FINGERPRINT_PIECE];
	size_t length = MIN(sizeof(piece), span.length);
	struct digest digest = DIGEST_INIT;
	digest_add(&digest, &span.length, sizeof(span.length));
	if (span_read(span, 0, piece, length))
		digest_add(&digest, piece, length);
	if (span_read(span, span.length - length, piece, length))
		digest_add(&digest, piece, length);
	return digest_finish(&digest);
}

static int visit_cubins(struct span rest, const struct fatbin_reading *reading, struct error *err)
{
	while (rest.length) {
		struct image image;
		struct span body;
		if (!next_image(&rest, &image, &body))
			return fail_check(err, "a fat binary in it is damaged");
		if (image.kind != IMAGE_CUBIN)
			continue;
		auto_free char *arch = xasprintf("sm_%u%s", image.arch, image_suffix(&image));
		auto_clear(spool) struct spool spool = spool_for(body);
		if (decompress(&image, &body, &spool, err) < 0 ||
		    reading->visit_cubin(body, arch, reading->context, err) < 0)
			return -1;
	}
	return 0;
}

static int read_container(struct span rest, const struct fatbin_reading *reading, struct error *err)
{
	if (reading->fingerprints)
		return json_object_set_new(reading->fingerprints, fingerprint(rest).hex,
					   json_true());
	bool is_library_code =
		reading->is_library_code ||
		(reading->library_fingerprints &&
		 json_object_get(reading->library_fingerprints, fingerprint(rest).hex));
	if (reading->visit_cubin)
		return is_library_code ? 0 : visit_cubins(rest, reading, err);
	enum list_fact list = is_library_code ? FACT_LIBRARY_SETS : FACT_SETS;

	json_t *facts = reading->facts;
	facts_ensure_device(facts);
	auto_clear(findings) struct findings findings = {0};
	if (list_images(rest, &findings.images, facts, err) < 0)
		return -1;
	if (facts_count(facts, list) > SETS_MAX)
		return fail_check(err, "it has more than %d sets of archs", SETS_MAX);
	auto_free char *set = strvec_join(&findings.images, " ");
	/* A library has thousands of fat binaries with the same set, and one is enough to open. */
	if (is_library_code && facts_contain(facts, list, set))
		return 0;

	struct image image;
	struct span body;
	while (rest.length && next_image(&rest, &image, &body))
		if (image_prefix(&image) && look_inside(&image, body, &findings, facts, err) < 0)
			return -1;
	/*
	 * nvcc adds a fat binary without kernels to all that it links; that need not fit the GPU.
	 */
	if (findings.has_code)
		facts_add_new(facts, list, set);
	return 0;
}

static bool next_container(struct span *rest, struct span *body)
{
	struct container container;
	return span_read(*rest, 0, &container, sizeof(container)) &&
	       memcmp(&container.magic, FATBIN_MAGIC, sizeof(container.magic)) == 0 &&
	       cut(rest, sizeof(container), container.header_size, container.size, body);
}

static struct span after_padding(struct span span)
{
	static const char zeros[4096];
	uint64_t skipped;
	do {
		skipped = span_common_length(span, span_of((struct bytes){zeros, sizeof(zeros)}));
		span = span_from(span, skipped);
	} while (skipped == sizeof(zeros));
	return span;
}

int fatbin_read(struct span span, const struct fatbin_reading *reading, struct error *err)
{
	for (span = after_padding(span); span.length; span = after_padding(span)) {
		struct span body;
		if (!next_container(&span, &body))
			return fail_check(err, "a fat binary in it is damaged");
		if (read_container(body, reading, err) < 0 || interrupt_check(err) < 0)
			return -1;
	}
	return 0;
}

/* Finds the next fat binary anywhere in `rest`, and leaves in `rest` what follows it. */
static bool find_container(struct span *rest, struct span *body)
{
	const struct bytes magic = {whole_magic, sizeof(whole_magic) - 1};
	for (;;) {
		*rest = span_from(*rest, span_find(*rest, 0, magic));
		if (!rest->length)
			return false;
		if (next_container(rest, body))
			return true;
		*rest = span_from(*rest, magic.length);
	}
}

/* For a file whose section headers have been stripped. */
static int search(struct span rest, const struct fatbin_reading *reading, struct error *err)
{
	struct span body;
	while (find_container(&rest, &body))
		if (read_container(body, reading, err) < 0)
			return -1;
	return 0;
}

/* Data may hold anything, so what is not a whole and sound fat binary is passed over. */
static int search_data(struct span rest, const struct fatbin_reading *reading, struct error *err)
{
	struct span body;
	while (find_container(&rest, &body)) {

		auto_json json_t *found = json_object();
		struct fatbin_reading apart = *reading;
		struct error damage = ERROR_INIT;
		apart.facts = found;
		if (read_container(body, &apart, &damage) == 0 && facts_count(found, FACT_SETS)) {
			json_t *embedded = facts_ensure_embedded(reading->facts);
			device_code_merge(embedded, found);
			device_code_unite_sets(embedded, FACT_SETS);
		}
		if (interrupt_check(err) < 0)
			return -1;
	}
	return 0;
}

/* Where bin2c, xxd, .incbin and `ld -b binary` put a file. */
static bool is_data(const struct section *section)
{
	return text_after(section->name, ".rodata") || text_after(section->name, ".data") ||
	       text_after(section->name, ".lrodata") || text_after(section->name, ".ldata");
}

int fatbin_read_elf(const struct elf_file *elf, const struct fatbin_reading *reading,
		    struct error *err)
{
	if (!elf->sections)
		return search(elf->span, reading, err);
	for (size_t index = 1; index < elf->sections; index++) {
		struct section section;
		if (!elf_section(elf, index, &section))
			return fail_check(err, "its section %zu is damaged", index);
		/* A program or library keeps the relocatable code too, but never loads it. */
		bool is_device_code =
			same(section.name, ".nv_fatbin") ||
			(elf->header.e_type == ET_REL && same(section.name, "__nv_relfatbin"));
		if (is_device_code && fatbin_read(section.contents, reading, err) < 0)
			return -1;
		if (is_data(&section) && !reading->is_library_code &&
		    search_data(section.contents, reading, err) < 0)
			return -1;
	}
	return 0;
}

/* A cubin or PTX file is a single image, and so a set of its own. */
static void add_lone_image(json_t *facts, const char *prefix, const char *arch, uint64_t size,
			   bool has_code)
{
	auto_free char *name = xasprintf("%s_%s", prefix, arch);
	facts_add_image(facts, name, (json_int_t)size);
	if (has_code)
		facts_add_new(facts, FACT_SETS, name);
}

int fatbin_read_cubin(struct span span, json_t *facts, struct error *err)
{
	struct cubin cubin = {0};
	if (examine_cubin(span, &cubin, err) < 0)
		return -1;
	add_lone_image(facts, "sm", cubin.arch.text, span.length, cubin.has_code);
	device_code_raise_version(facts, FACT_CUDA_VERSION, cubin.cuda.text);
	return 0;
}

int fatbin_visit_cubin(struct span span, const struct fatbin_reading *reading, struct error *err)
{
	struct cubin cubin = {0};
	if (examine_cubin(span, &cubin, err) < 0)
		return -1;
	auto_free char *arch = xasprintf("sm_%s", cubin.arch.text);
	return reading->visit_cubin(span, arch, reading->context, err);
}

static struct short_text ptx_arch(struct span span)
{
	return word_after(span, ".target sm_");
}

bool fatbin_ptx_names_arch(struct span span)
{
	return ptx_arch(span).text[0] != '\0';
}

int fatbin_read_ptx(struct span span, json_t *facts, struct error *err)
{
	if (ptx_is_cut_short(span))
		return fail_check(err, "it is cut short");
	add_lone_image(facts, "compute", ptx_arch(span).text, span.length, ptx_has_code(span));
	device_code_raise_version(facts, FACT_PTX_VERSION, word_after(span, ".version ").text);
	return 0;
}
