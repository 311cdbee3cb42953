#include "outputs/elf_image.h"

#include <string.h>
#include <sys/mman.h>

int elf_image_map_at(struct elf_image *image, int dir_fd, const char *path, struct error *err)
{
	*image = (struct elf_image){0};
	struct stat st;
	auto_close int fd = file_open_regular_at(dir_fd, path, &st, err);
	if (fd < 0)
		return -1;
	if (!st.st_size)
		return 0;
	char *data =
		mmap(NULL, st.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	if (data == MAP_FAILED)
		return fail_errno(err, "cannot read %s", path);
	image->data = data;
	image->length = st.st_size;
	return 0;
}

void elf_image_clear(struct elf_image *image)
{
	if (image->data)
		munmap(image->data, image->length);
	*image = (struct elf_image){0};
}

/* Kernels for Grace, and RHEL 8's for any Arm machine, have pages of 64 KB. */
uint64_t elf_image_page(const struct elf_image *image)
{
	return image->header->e_machine == EM_AARCH64 ? 65536 : 4096;
}

void *elf_image_view(const struct elf_image *image, uint64_t offset, uint64_t size,
		     size_t alignment)
{
	bool fits = offset <= image->length && size <= image->length - offset;
	return fits && offset % alignment == 0 ? image->data + offset : NULL;
}

void *elf_image_view_address(const struct elf_image *image, uint64_t address, uint64_t size,
			     size_t alignment)
{
	for (size_t i = 0; i < image->header->e_phnum; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
		    address - segment->p_vaddr < segment->p_filesz)
			return elf_image_view(image,
					      segment->p_offset + (address - segment->p_vaddr),
					      size, alignment);
	}
	return NULL;
}

Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type)
{
	for (size_t i = 0; i < image->header->e_phnum; i++)
		if (image->segments[i].p_type == type)
			return &image->segments[i];
	return NULL;
}

Elf64_Dyn *elf_image_entry(const struct elf_image *image, int64_t tag)
{
	for (size_t i = 0; i < image->dynamic_count; i++)
		if (image->dynamic[i].d_tag == tag)
			return &image->dynamic[i];
	return NULL;
}

const char *elf_image_string(const struct elf_image *image, uint64_t offset)
{
	return offset < image->strings_size ? image->strings + offset : "";
}

static bool find_headers(struct elf_image *image, const struct platform *platform)
{
	image->header = elf_image_view(image, 0, sizeof(Elf64_Ehdr), 8);
	const Elf64_Ehdr *header = image->header;
	if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != platform->elf_machine ||
	    header->e_phentsize != sizeof(Elf64_Phdr))
		return false;
	image->segments =
		elf_image_view(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), 8);
	image->sections =
		elf_image_view(image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), 8);
	image->section_count = image->sections ? header->e_shnum : 0;
	return image->segments != NULL;
}

bool elf_image_find_tables(struct elf_image *image, const struct platform *platform)
{
	if (!find_headers(image, platform))
		return false;
	image->dynamic_segment = elf_image_segment(image, PT_DYNAMIC);
	if (!image->dynamic_segment)
		return false;
	uint64_t size = image->dynamic_segment->p_filesz;
	image->dynamic = elf_image_view(image, image->dynamic_segment->p_offset, size, 8);
	if (!image->dynamic)
		return false;
	while (image->dynamic_count < size / sizeof(Elf64_Dyn) &&
	       image->dynamic[image->dynamic_count].d_tag != DT_NULL)
		image->dynamic_count++;

	const Elf64_Dyn *table = elf_image_entry(image, DT_STRTAB);
	const Elf64_Dyn *table_size = elf_image_entry(image, DT_STRSZ);
	if (!table || !table_size || !table_size->d_un.d_val)
		return false;
	image->strings_size = table_size->d_un.d_val;
	image->strings = elf_image_view_address(image, table->d_un.d_ptr, image->strings_size, 1);
	return image->strings && image->strings[image->strings_size - 1] == '\0';
}

/* Where a file has both, the loader reads only the RUNPATH. */
Elf64_Dyn *elf_image_rpath(const struct elf_image *image)
{
	Elf64_Dyn *runpath = elf_image_entry(image, DT_RUNPATH);
	return runpath ? runpath : elf_image_entry(image, DT_RPATH);
}
