#include "outputs/linkage.h"

#include "outputs/dynamic_strings.h"
#include "util/text.h"

static void extend(uint64_t *end, uint64_t offset, uint64_t size)
{
	if (offset + size > *end)
		*end = offset + size;
}

static bool has_trailer(const struct elf_image *image)
{
	uint64_t end = 0;
	extend(&end, image->header->e_shoff, image->section_count * sizeof(Elf64_Shdr));
	for (size_t i = 0; i < image->header->e_phnum; i++)
		extend(&end, image->segments[i].p_offset, image->segments[i].p_filesz);
	for (size_t i = 0; i < image->section_count; i++)
		if (image->sections[i].sh_type != SHT_NOBITS)
			extend(&end, image->sections[i].sh_offset, image->sections[i].sh_size);
	/* Up to a page of zeros is only padding. */
	if (end < image->length && image->length - end > elf_image_page(image))
		return true;
	while (end < image->length && !image->data[end])
		end++;
	return end < image->length;
}

struct linkage linkage_of(const struct elf_image *image)
{
	struct linkage linkage = {0};
	for (size_t i = 0; i < image->dynamic_count; i++) {
		const Elf64_Dyn *entry = &image->dynamic[i];
		if (entry->d_tag == DT_NEEDED)
			strvec_push(&linkage.needs, elf_image_string(image, entry->d_un.d_val));
		else if (entry->d_tag == DT_SONAME)
			replace_text(&linkage.soname,
				     xstrdup(elf_image_string(image, entry->d_un.d_val)));
	}
	const Elf64_Dyn *rpath = elf_image_rpath(image);
	if (rpath)
		strvec_split(&linkage.rpath, elf_image_string(image, rpath->d_un.d_val), ":");
	linkage.is_runpath = rpath && rpath->d_tag == DT_RUNPATH;
	dynamic_strings_list_dead(image, &linkage.dead_paths);
	linkage.has_trailer = has_trailer(image);
	linkage.is_program = elf_image_segment(image, PT_INTERP) && !linkage.soname;
	return linkage;
}

void linkage_clear(struct linkage *linkage)
{
	cleanup_free(&linkage->soname);
	strvec_clear(&linkage->needs);
	strvec_clear(&linkage->rpath);
	strvec_clear(&linkage->dead_paths);
}

const char *linkage_after_origin(const char *entry)
{
	const char *rest = text_after(entry, "$ORIGIN");
	return rest ? rest : text_after(entry, "${ORIGIN}");
}
