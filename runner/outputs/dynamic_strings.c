#include "outputs/dynamic_strings.h"

#include <string.h>

struct usage {
	const struct elf_image *image;
	bool *is_used; /* For each byte of the strings. */
};

static void mark(struct usage *usage, uint64_t offset)
{
	const struct elf_image *image = usage->image;
	for (; offset < image->strings_size && !usage->is_used[offset]; offset++) {
		usage->is_used[offset] = true;
		if (!image->strings[offset])
			break;
	}
}

static void mark_entries(struct usage *usage)
{
	static const int64_t tags[] = {DT_NEEDED, DT_SONAME,   DT_RPATH,  DT_RUNPATH, DT_AUXILIARY,
				       DT_FILTER, DT_DEPAUDIT, DT_CONFIG, DT_AUDIT};
	const struct elf_image *image = usage->image;
	for (size_t i = 0; i < image->dynamic_count; i++)
		for (size_t tag = 0; tag < COUNT(tags); tag++)
			if (image->dynamic[i].d_tag == tags[tag])
				mark(usage, image->dynamic[i].d_un.d_val);
}

/* These three return false if a table is damaged. */

static bool mark_symbols(struct usage *usage, const Elf64_Shdr *section)
{
	const Elf64_Sym *symbols =
		elf_image_view(usage->image, section->sh_offset, section->sh_size, 8);
	for (size_t i = 0; symbols && i < section->sh_size / sizeof(*symbols); i++)
		mark(usage, symbols[i].st_name);
	return symbols != NULL;
}

static bool mark_needed_versions(struct usage *usage, uint64_t offset)
{
	for (;;) {
		const Elf64_Verneed *need = elf_image_view(usage->image, offset, sizeof(*need), 4);
		if (!need)
			return false;
		mark(usage, need->vn_file);
		uint64_t at = offset + need->vn_aux;
		for (size_t i = 0; i < need->vn_cnt; i++) {
			const Elf64_Vernaux *name =
				elf_image_view(usage->image, at, sizeof(*name), 4);
			if (!name)
				return false;
			mark(usage, name->vna_name);
			at += name->vna_next;
		}
		if (!need->vn_next)
			return true;
		offset += need->vn_next;
	}
}

static bool mark_defined_versions(struct usage *usage, uint64_t offset)
{
	for (;;) {
		const Elf64_Verdef *version =
			elf_image_view(usage->image, offset, sizeof(*version), 4);
		if (!version)
			return false;
		uint64_t at = offset + version->vd_aux;
		for (size_t i = 0; i < version->vd_cnt; i++) {
			const Elf64_Verdaux *name =
				elf_image_view(usage->image, at, sizeof(*name), 4);
			if (!name)
				return false;
			mark(usage, name->vda_name);
			at += name->vda_next;
		}
		if (!version->vd_next)
			return true;
		offset += version->vd_next;
	}
}

/* A flag for each byte, which the caller frees. NULL if the file does not tell. */
static bool *find_used(const struct elf_image *image)
{
	auto_free bool *is_used = xmalloc(image->strings_size);
	struct usage usage = {image, is_used};
	bool has_symbols = false;
	mark(&usage, 0);
	mark_entries(&usage);
	for (size_t i = 1; i < image->section_count; i++) {
		const Elf64_Shdr *section = &image->sections[i];
		bool is_sound = true;
		if (section->sh_type == SHT_DYNSYM) {
			has_symbols = true;
			is_sound = mark_symbols(&usage, section);
		} else if (section->sh_type == SHT_GNU_verneed) {
			is_sound = mark_needed_versions(&usage, section->sh_offset);
		} else if (section->sh_type == SHT_GNU_verdef) {
			is_sound = mark_defined_versions(&usage, section->sh_offset);
		}
		if (!is_sound)
			return NULL;
	}
	return has_symbols ? take_ptr(&is_used) : NULL;
}

/* Moves *at to the next run of unused bytes, and returns its length; 0 after the last. */
static size_t next_unused(const struct elf_image *image, const bool *is_used, size_t *at)
{
	while (*at < image->strings_size && is_used[*at])
		(*at)++;
	size_t end = *at;
	while (end < image->strings_size && !is_used[end])
		end++;
	return end - *at;
}

void dynamic_strings_list_dead(const struct elf_image *image, struct strvec *strings)
{
	if (!memchr(image->strings, '/', image->strings_size))
		return;
	auto_free bool *is_used = find_used(image);
	for (size_t at = 0; is_used;) {
		size_t length = next_unused(image, is_used, &at);
		if (!length)
			return;
		auto_free char *string = xstrndup(image->strings + at, length);
		if (strchr(string, '/'))
			strvec_push(strings, string);
		at += strlen(string) + 1;
	}
}

uint64_t dynamic_strings_reuse_dead(struct elf_image *image, const char *text)
{
	auto_free bool *is_used = find_used(image);
	char *strings = image->data + (image->strings - image->data);
	uint64_t place = 0;
	for (size_t at = 0; is_used;) {
		size_t length = next_unused(image, is_used, &at);
		if (!length)
			break;
		if (memchr(strings + at, '/', length))
			memset(strings + at, 0, length);
		if (text && !place && strlen(text) < length) {
			memcpy(strings + at, text, strlen(text) + 1);
			place = at;
		}
		at += length;
	}
	return place;
}
