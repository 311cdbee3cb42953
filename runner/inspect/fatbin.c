#include "inspect/fatbin.h"

#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "inspect/elf.h"
#include "util/text.h"

struct container {
	uint32_t magic;
	uint16_t version, header_size;
	uint64_t size;
};

struct image {
	uint16_t kind, version;
	uint32_t header_size;
	uint64_t size;
	uint32_t compressed_size, options;
	uint16_t minor, major; /* Of PTX. */
	uint32_t arch, name_offset, name_size;
	uint64_t flags, reserved, full_size;
};

enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_A = 0x100000, FLAG_F = 0x200000 };
enum { OLD_ABI = 7, OLD_FLAG_A = 0x800, ARCH_MAX = 999, IMAGES_MAX = 200, SETS_MAX = 200 };
enum { IMAGE_LIMIT = 1 << 30 };

static void raise_version(json_t *device, const char *key, const char *version)
{
	if (*version && version_compare(version, json_get_text(device, key)) > 0)
		json_set_text(device, key, version);
}

static void add_size(json_t *device, const char *name, json_int_t size)
{
	json_t *images = json_ensure(device, "images", json_object);
	json_object_set_new(images, name,
			    json_integer(json_integer_value(json_object_get(images, name)) + size));
}

static void add_set(json_t *device, const char *set)
{
	json_t *sets = json_ensure(device, "sets", json_array);
	if (json_array_size(sets) < SETS_MAX)
		json_add_new_text(sets, set);
}

/* The number or arch that follows a label. */
static struct short_text word_after(struct bytes text, const char *label)
{
	struct short_text word = {""};
	const char *at = memmem(text.data, text.length, label, strlen(label));
	size_t start = at ? at - text.data + strlen(label) : text.length;
	for (size_t i = 0; i < 8 && start + i < text.length && text.data[start + i] &&
			   strchr(i ? DIGITS ".af" : DIGITS, text.data[start + i]);
	     i++)
		word.text[i] = text.data[start + i];
	return word;
}

struct cubin {
	struct short_text arch, cuda;
	bool has_code;
};

static int examine_cubin(struct bytes bytes, struct cubin *cubin, struct error *err)
{
	auto_clear(elf) Elf *elf = elf_open(bytes);
	GElf_Ehdr header;
	if (!elf || !gelf_getehdr(elf, &header))
		return fail_check(err, "a cubin in it is damaged");

	bool old = header.e_ident[EI_ABIVERSION] <= OLD_ABI;
	snprintf(cubin->arch.text, sizeof(cubin->arch.text), "%u%s",
		 header.e_flags >> (old ? 0 : 8) & 0xff,
		 old && header.e_flags & OLD_FLAG_A ? "a" : "");
	if (old && header.e_version >= 10)
		snprintf(cubin->cuda.text, sizeof(cubin->cuda.text), "%u.%u", header.e_version / 10,
			 header.e_version % 10);

	struct bytes contents;
	const char *name;
	for (size_t index = 1; (name = elf_section(elf, index, &contents)); index++) {
		cubin->has_code |= text_after(name, ".text.") != NULL;
		if (old || !same(name, ".note.nv.tkinfo"))
			continue;
		struct short_text arch = word_after(contents, "-arch sm_");
		cubin->arch = *arch.text ? arch : cubin->arch;
		cubin->cuda = word_after(contents, ", release ");
	}
	return 0;
}

static int expand(const struct image *image, struct bytes *bytes, char **buffer, struct error *err)
{
	if (!(image->flags & (FLAG_LZ4 | FLAG_ZSTD)))
		return 0;
	if (image->compressed_size > bytes->length || image->full_size > IMAGE_LIMIT)
		return fail_check(err, "its compressed device code is damaged");
	*buffer = xmalloc(image->full_size + 1);
	ssize_t got =
		image->flags & FLAG_LZ4
			? LZ4_decompress_safe(bytes->data, *buffer, (int)image->compressed_size,
					      (int)image->full_size)
			: (ssize_t)ZSTD_decompress(*buffer, image->full_size, bytes->data,
						   image->compressed_size);
	*bytes = (struct bytes){*buffer, got};
	return got < 0 ? fail_check(err, "its compressed device code is damaged") : 0;
}

static bool ptx_has_code(struct bytes text)
{
	return memmem(text.data, text.length, ".entry", 6) ||
	       memmem(text.data, text.length, ".func", 5);
}

/* What one fat binary has shown so far. */
struct findings {
	struct strvec images;
	bool has_code, knows_cuda;
};

/* Unpacking is slow, so an image is opened only while it may still tell us something. */
static int look_inside(const struct image *image, struct bytes bytes, struct findings *findings,
		       json_t *device, struct error *err)
{
	findings->has_code |= image->kind == KIND_LTO;
	if (findings->has_code && (image->kind != KIND_CUBIN || findings->knows_cuda))
		return 0;
	auto_free char *buffer = NULL;
	struct cubin cubin = {0};
	if (expand(image, &bytes, &buffer, err) < 0 ||
	    (image->kind == KIND_CUBIN && examine_cubin(bytes, &cubin, err) < 0))
		return -1;
	findings->has_code |= image->kind == KIND_CUBIN ? cubin.has_code : ptx_has_code(bytes);
	findings->knows_cuda |= image->kind == KIND_CUBIN;
	raise_version(device, "cuda", cubin.cuda.text);
	return 0;
}

/* Cuts a header and what it announces off the start of `rest`. */
static bool cut(struct bytes *rest, size_t least, size_t header_size, uint64_t size,
		struct bytes *body)
{
	if (header_size < least || header_size > rest->length || size > rest->length - header_size)
		return false;
	*body = (struct bytes){rest->data + header_size, size};
	*rest = (struct bytes){body->data + size, rest->length - header_size - size};
	return true;
}

static int read_image(struct bytes *rest, struct findings *findings, json_t *device,
		      struct error *err)
{
	struct image image = {0};
	struct bytes body;
	memcpy(&image, rest->data, rest->length < sizeof(image) ? rest->length : sizeof(image));
	if (!cut(rest, offsetof(struct image, reserved), image.header_size, image.size, &body) ||
	    image.arch > ARCH_MAX ||
	    json_object_size(json_object_get(device, "images")) > IMAGES_MAX)
		return fail_check(err, "a fat binary in it is damaged");
	if (image.kind != KIND_PTX && image.kind != KIND_CUBIN && image.kind != KIND_LTO)
		return 0;

	auto_free char *name = xasprintf("%s_%u%s",
					 image.kind == KIND_PTX	    ? "compute"
					 : image.kind == KIND_CUBIN ? "sm"
								    : "lto",
					 image.arch,
					 image.flags & FLAG_A	? "a"
					 : image.flags & FLAG_F ? "f"
								: "");
	auto_free char *ptx = xasprintf("%u.%u", image.major, image.minor);
	raise_version(device, "ptx", image.kind == KIND_PTX ? ptx : "");
	add_size(device, name, (json_int_t)image.size);
	strvec_push_new(&findings->images, name);
	return look_inside(&image, body, findings, device, err);
}

static int read_container(struct bytes rest, json_t *device, struct error *err)
{
	struct findings findings = {0};
	int result = 0;
	while (result == 0 && rest.length)
		result = read_image(&rest, &findings, device, err);
	/* nvcc adds an empty one to all that it links, which need not fit the GPU. */
	strvec_sort(&findings.images);
	auto_free char *set = strvec_join(&findings.images, " ");
	if (findings.has_code)
		add_set(device, set);
	strvec_clear(&findings.images);
	return result;
}

int fatbin_read(struct bytes bytes, json_t *facts, struct error *err)
{
	for (;;) {
		while (bytes.length && !*bytes.data)
			bytes.data++, bytes.length--;
		if (!bytes.length)
			return 0;
		struct container container = {0};
		struct bytes body;
		if (bytes.length >= sizeof(container))
			memcpy(&container, bytes.data, sizeof(container));
		if (memcmp(&container.magic, FATBIN_MAGIC, 4) != 0 ||
		    !cut(&bytes, sizeof(container), container.header_size, container.size, &body))
			return fail_check(err, "a fat binary in it is damaged");
		if (read_container(body, json_ensure(facts, "device", json_object), err) < 0)
			return -1;
	}
}

static json_t *add_lone_image(json_t *facts, const char *kind, const char *arch, size_t size,
			      bool has_code)
{
	json_t *device = json_ensure(facts, "device", json_object);
	auto_free char *name = xasprintf("%s_%s", kind, arch);
	add_size(device, name, (json_int_t)size);
	if (has_code)
		add_set(device, name);
	return device;
}

int fatbin_read_cubin(struct bytes bytes, json_t *facts, struct error *err)
{
	struct cubin cubin = {0};
	if (examine_cubin(bytes, &cubin, err) < 0)
		return -1;
	raise_version(add_lone_image(facts, "sm", cubin.arch.text, bytes.length, cubin.has_code),
		      "cuda", cubin.cuda.text);
	return 0;
}

int fatbin_read_ptx(struct bytes bytes, json_t *facts, struct error *err)
{
	struct short_text arch = word_after(bytes, ".target sm_");
	if (!*arch.text)
		return fail_check(err, "it has no .target");
	raise_version(
		add_lone_image(facts, "compute", arch.text, bytes.length, ptx_has_code(bytes)),
		"ptx", word_after(bytes, ".version ").text);
	return 0;
}

void fatbin_merge(json_t *facts, const json_t *more)
{
	const json_t *theirs = json_object_get(more, "device");
	json_t *device = theirs ? json_ensure(facts, "device", json_object) : NULL, *value;
	const char *name;
	json_object_foreach (json_object_get(theirs, "images"), name, value)
		add_size(device, name, json_integer_value(value));
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	json_get_texts(json_object_get(theirs, "sets"), &sets);
	strvec_each (set, &sets)
		add_set(device, set);
	raise_version(device, "cuda", json_get_text(theirs, "cuda"));
	raise_version(device, "ptx", json_get_text(theirs, "ptx"));
}

/* Machine code first. */
static int compare_images(const void *a, const void *b)
{
	const char *first = *(char *const *)a, *second = *(char *const *)b;
	return *first != *second ? *second - *first : strverscmp(first, second);
}

char *fatbin_sizes_text(const json_t *facts)
{
	const json_t *images = json_object_get(json_object_get(facts, "device"), "images");
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(images, &names);
	if (names.count)
		qsort(names.items, names.count, sizeof(char *), compare_images);
	struct strbuf text = STRBUF_INIT;
	strvec_each (name, &names)
		strbuf_addf(&text, "%s%s %s", text.len ? ", " : "", name,
			    text_size(json_integer_value(json_object_get(images, name))).text);
	return strbuf_take(&text);
}
