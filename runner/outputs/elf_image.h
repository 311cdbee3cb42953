/*
 * The loader's tables of a linked 64-bit ELF file, as pointers into a private mapping of the file.
 * Unlike inspect/elf.h, this lets them be changed. Every pointer is checked to lie within the file.
 */
#pragma once

#include <elf.h>

#include "config/platform.h"
#include "util/file.h"

struct elf_image {
	char *data; /* The image owns this mapping. NULL for an empty file. */
	size_t length;
	Elf64_Ehdr *header;
	Elf64_Phdr *segments;
	Elf64_Shdr *sections;
	size_t section_count;
	Elf64_Phdr *dynamic_segment;
	Elf64_Dyn *dynamic;
	size_t dynamic_count; /* Up to the first DT_NULL. */
	const char *strings;
	size_t strings_size;
};

/* Maps any regular file, and sets only `data` and `length`. No change reaches the file. */
int elf_image_map_at(struct elf_image *image, int dir_fd, const char *path, struct error *err);
/* Sets the other members. False unless the image is a whole dynamic file for the platform. */
bool elf_image_find_tables(struct elf_image *image, const struct platform *platform);
void elf_image_clear(struct elf_image *image);

/* The largest page of memory that a kernel for the file's processor may have. */
uint64_t elf_image_page(const struct elf_image *image);

/* By offset, or by address once loaded. NULL unless the file holds all of it, suitably aligned. */
void *elf_image_view(const struct elf_image *image, uint64_t offset, uint64_t size,
		     size_t alignment);
void *elf_image_view_address(const struct elf_image *image, uint64_t address, uint64_t size,
			     size_t alignment);
/* The first segment of a type, or the first dynamic entry with a tag; NULL if there is none. */
Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type);
Elf64_Dyn *elf_image_entry(const struct elf_image *image, int64_t tag);
/* The entry for the RUNPATH, or else for the RPATH; NULL if it has neither. */
Elf64_Dyn *elf_image_rpath(const struct elf_image *image);
/* From the table of dynamic strings; "" if the offset is outside it. */
const char *elf_image_string(const struct elf_image *image, uint64_t offset);
