#include "outputs/relink.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "outputs/dynamic_strings.h"
#include "util/text.h"

enum { BLOCK_ALIGNMENT = 64, BLOCK_MAX = 64 << 20, ANNEX_ALIGNMENT = 4096 };

/*
 * The offset of a need's string, or of its plain name if the need is among `paths`. The plain name
 * is the end of the path, so no string has to be added.
 */
static uint64_t shortened(const struct elf_image *image, uint64_t string,
			  const struct strvec *paths)
{
	const char *text = elf_image_string(image, string);
	return strvec_has(paths, text) ? string + (path_name(text) - text) : string;
}

static void shorten_needs(struct elf_image *image, const struct strvec *paths)
{
	for (size_t i = 0; i < image->dynamic_count; i++) {
		Elf64_Dyn *entry = &image->dynamic[i];
		if (entry->d_tag == DT_NEEDED)
			entry->d_un.d_val = shortened(image, entry->d_un.d_val, paths);
	}
	/* The loader insists that the table of symbol versions name each library the same way. */
	const Elf64_Dyn *table = elf_image_entry(image, DT_VERNEED);
	uint64_t address = table ? table->d_un.d_ptr : 0;
	while (address) {
		Elf64_Verneed *need = elf_image_view_address(image, address, sizeof(*need), 4);
		if (!need)
			break;
		need->vn_file = shortened(image, need->vn_file, paths);
		address = need->vn_next ? address + need->vn_next : 0;
	}
}

/* A new segment at the end of the file, and of its memory. */
struct annex {
	uint64_t offset, address;
	struct strbuf contents;
	bool writable;
};

static void annex_clear(struct annex *annex)
{
	strbuf_clear(&annex->contents);
}

static uint64_t round_up(uint64_t value, uint64_t step)
{
	return (value + step - 1) / step * step;
}

/* Returns where in the annex the bytes went: `remainder` past a multiple of BLOCK_ALIGNMENT. */
static uint64_t annex_add(struct annex *annex, const void *bytes, size_t length, size_t remainder)
{
	while (annex->contents.len % BLOCK_ALIGNMENT != remainder)
		strbuf_addc(&annex->contents, '\0');
	uint64_t at = annex->contents.len;
	strbuf_add(&annex->contents, bytes, length);
	return at;
}

/* Part of the file, from `start` up to `end`. */
struct block {
	uint64_t start, end;
};

static bool block_holds(struct block block, uint64_t offset)
{
	return offset >= block.start && offset < block.end;
}

/* Whether the table of segments would still be loaded with the file, if it took up the block. */
static bool is_loaded_with_table(const struct elf_image *image, struct block block)
{
	for (size_t i = 0; i < image->header->e_phnum; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		if (segment->p_type == PT_LOAD && segment->p_offset <= image->header->e_phoff &&
		    block.end - segment->p_offset <= segment->p_filesz)
			return true;
	}
	return false;
}

/* A section can move if only the loader's own tables point at it. */
static bool can_move(const struct elf_image *image, const Elf64_Shdr *section)
{
	static const uint32_t kinds[] = {SHT_NOTE,	 SHT_HASH,	 SHT_GNU_HASH,
					 SHT_DYNSYM,	 SHT_STRTAB,	 SHT_GNU_versym,
					 SHT_GNU_verdef, SHT_GNU_verneed};
	const Elf64_Phdr *loader = elf_image_segment(image, PT_INTERP);
	bool can = loader && loader->p_offset == section->sh_offset;
	for (size_t i = 0; i < COUNT(kinds); i++)
		if (section->sh_type == kinds[i])
			can = true;
	return can && (section->sh_flags & SHF_ALLOC);
}

/* Widens the block to whole sections and segments. False if one of them cannot move. */
static bool widen(const struct elf_image *image, struct block *block)
{
	for (uint64_t before = 0; before != block->end;) {
		before = block->end;
		for (size_t i = 1; i < image->section_count; i++) {
			const Elf64_Shdr *section = &image->sections[i];
			if (section->sh_type == SHT_NOBITS ||
			    !block_holds(*block, section->sh_offset))
				continue;
			if (!can_move(image, section) || section->sh_size > BLOCK_MAX)
				return false;
			if (section->sh_offset + section->sh_size > block->end)
				block->end = section->sh_offset + section->sh_size;
		}
		for (size_t i = 0; i < image->header->e_phnum; i++) {
			const Elf64_Phdr *segment = &image->segments[i];
			if (!segment->p_filesz || !block_holds(*block, segment->p_offset))
				continue;
			if (segment->p_type == PT_LOAD || segment->p_filesz > BLOCK_MAX)
				return false;
			if (segment->p_offset + segment->p_filesz > block->end)
				block->end = segment->p_offset + segment->p_filesz;
		}
	}
	return elf_image_view(image, block->start, block->end - block->start, 1);
}

static void move_section(Elf64_Shdr *section, const struct annex *annex, uint64_t at)
{
	section->sh_offset = annex->offset + at;
	section->sh_addr = annex->address + at;
}

static void move_segment(Elf64_Phdr *segment, const struct annex *annex, uint64_t at)
{
	segment->p_offset = annex->offset + at;
	segment->p_vaddr = segment->p_paddr = annex->address + at;
}

/*
 * The table of segments must grow by one, and stay where it is: kernels before 5.18 would not find
 * it elsewhere. So what follows it moves to the annex.
 */
static bool make_room_for_segment(struct elf_image *image, struct annex *annex)
{
	static const int64_t pointers[] = {DT_HASH,   DT_GNU_HASH, DT_SYMTAB,
					   DT_VERSYM, DT_VERDEF,   DT_VERNEED};
	uint64_t table_end = image->header->e_phoff + image->header->e_phnum * sizeof(Elf64_Phdr);
	struct block block = {table_end, table_end + sizeof(Elf64_Phdr)};
	if (!is_loaded_with_table(image, block) || !widen(image, &block))
		return false;
	uint64_t at = annex_add(annex, image->data + block.start, block.end - block.start,
				block.start % BLOCK_ALIGNMENT);

	for (size_t i = 0; i < COUNT(pointers); i++) {
		Elf64_Dyn *entry = elf_image_entry(image, pointers[i]);
		const char *table =
			entry ? elf_image_view_address(image, entry->d_un.d_ptr, 1, 1) : NULL;
		if (table && block_holds(block, table - image->data))
			entry->d_un.d_ptr =
				annex->address + at + (table - image->data - block.start);
	}
	for (size_t i = 1; i < image->section_count; i++) {
		Elf64_Shdr *section = &image->sections[i];
		if (section->sh_type != SHT_NOBITS && block_holds(block, section->sh_offset))
			move_section(section, annex, at + (section->sh_offset - block.start));
	}
	for (size_t i = 0; i < image->header->e_phnum; i++) {
		Elf64_Phdr *segment = &image->segments[i];
		if (segment->p_filesz && block_holds(block, segment->p_offset))
			move_segment(segment, annex, at + (segment->p_offset - block.start));
	}
	return true;
}

/* The loader wants loadable segments in the order of their addresses. */
static void add_segment(struct elf_image *image, const struct annex *annex)
{
	size_t count = image->header->e_phnum, index = count;
	image->header->e_phnum++;
	while (index > 0 && image->segments[index - 1].p_type != PT_LOAD)
		index--;
	Elf64_Phdr *added = &image->segments[index];
	memmove(added + 1, added, (count - index) * sizeof(*added));
	*added = (Elf64_Phdr){.p_type = PT_LOAD,
			      .p_flags = annex->writable ? PF_R | PF_W : PF_R,
			      .p_filesz = annex->contents.len,
			      .p_memsz = annex->contents.len,
			      .p_align = elf_image_page(image)};
	move_segment(added, annex, 0);
	Elf64_Phdr *table = elf_image_segment(image, PT_PHDR);
	if (table)
		table->p_filesz = table->p_memsz = (count + 1) * sizeof(*added);
}

static Elf64_Shdr *find_dynamic_section(const struct elf_image *image)
{
	for (size_t i = 1; i < image->section_count; i++)
		if (image->sections[i].sh_type == SHT_DYNAMIC)
			return &image->sections[i];
	return NULL;
}

/* GNU ld leaves spare entries. After another linker the whole table moves, and must be writable. */
static void add_entry(struct elf_image *image, struct annex *annex, Elf64_Shdr *section,
		      Elf64_Dyn entry)
{
	const Elf64_Dyn ending[] = {entry, {.d_tag = DT_NULL}};
	size_t used = image->dynamic_count * sizeof(Elf64_Dyn);
	if (used + sizeof(ending) <= image->dynamic_segment->p_filesz) {
		memcpy(&image->dynamic[image->dynamic_count], ending, sizeof(ending));
		return;
	}
	uint64_t at = annex_add(annex, image->dynamic, used, 0);
	strbuf_add(&annex->contents, ending, sizeof(ending));
	annex->writable = true;
	move_section(section, annex, at);
	move_segment(image->dynamic_segment, annex, at);
	section->sh_size = used + sizeof(ending);
	image->dynamic_segment->p_filesz = image->dynamic_segment->p_memsz = section->sh_size;
}

static bool set_rpath(struct elf_image *image, struct annex *annex, const char *rpath,
		      bool as_runpath)
{
	Elf64_Shdr *dynamic = find_dynamic_section(image);
	if (!dynamic || dynamic->sh_link >= image->section_count)
		return false;
	uint64_t page = elf_image_page(image);
	annex->offset = round_up(image->length, ANNEX_ALIGNMENT);
	for (size_t i = 0; i < image->header->e_phnum; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		uint64_t end = round_up(segment->p_vaddr + segment->p_memsz, page);
		if (segment->p_type == PT_LOAD && end > annex->address)
			annex->address = end;
	}
	/* A segment lies as far into a page of memory as into a page of the file. */
	annex->address += annex->offset % page;
	Elf64_Dyn *table = elf_image_entry(image, DT_STRTAB),
		  *size = elf_image_entry(image, DT_STRSZ);
	if (!table || !size || !make_room_for_segment(image, annex))
		return false;

	uint64_t at = annex_add(annex, image->strings, image->strings_size, 0);
	strbuf_add(&annex->contents, rpath, strlen(rpath) + 1);
	Elf64_Shdr *strings = &image->sections[dynamic->sh_link];
	move_section(strings, annex, at);
	table->d_un.d_ptr = strings->sh_addr;
	size->d_un.d_val = strings->sh_size = annex->contents.len - at;

	const Elf64_Dyn entry = {as_runpath ? DT_RUNPATH : DT_RPATH, {image->strings_size}};
	Elf64_Dyn *old = elf_image_rpath(image);
	if (old)
		*old = entry;
	else
		add_entry(image, annex, dynamic, entry);
	add_segment(image, annex);
	return true;
}

/* Old linkers write both kinds. */
static void remove_rpaths(struct elf_image *image)
{
	size_t kept = 0;
	for (size_t i = 0; i < image->dynamic_count; i++)
		if (image->dynamic[i].d_tag != DT_RPATH && image->dynamic[i].d_tag != DT_RUNPATH)
			image->dynamic[kept++] = image->dynamic[i];
	memset(&image->dynamic[kept], 0, (image->dynamic_count - kept) * sizeof(Elf64_Dyn));
	image->dynamic_count = kept;
}

/* `rpath` is NULL to keep the file's own, and "" for none. */
static bool erase_and_set_rpath(struct elf_image *image, struct annex *annex, const char *rpath,
				bool as_runpath)
{
	bool had_rpath = elf_image_rpath(image) != NULL;
	bool wants_rpath = rpath && *rpath;
	if (rpath)
		remove_rpaths(image);
	uint64_t place = dynamic_strings_reuse_dead(image, wants_rpath && had_rpath ? rpath : NULL);
	if (!place)
		return !wants_rpath || set_rpath(image, annex, rpath, as_runpath);
	image->dynamic[image->dynamic_count++] =
		(Elf64_Dyn){as_runpath ? DT_RUNPATH : DT_RPATH, {place}};
	return true;
}

/* Piece by piece, letting go of each, so that a large file does not fill the memory. */
static int write_image(int fd, const struct elf_image *image, struct error *err)
{
	enum { PIECE = 16 << 20 };
	for (size_t at = 0; at < image->length; at += PIECE) {
		size_t length = image->length - at < PIECE ? image->length - at : PIECE;
		if (file_write_fd(fd, image->data + at, length, err) < 0)
			return -1;
		madvise(image->data + at, length, MADV_DONTNEED);
	}
	return 0;
}

static int write_annex(int fd, const struct annex *annex, struct error *err)
{
	if (!annex->contents.len)
		return 0;
	if (lseek(fd, (off_t)annex->offset, SEEK_SET) < 0)
		return fail_errno(err, "seek");
	return file_write_fd(fd, annex->contents.data, annex->contents.len, err);
}

int relink(struct tree *tree, const char *path, const struct relinking *change, struct error *err)
{
	struct tree_entry entry;
	auto_clear(elf_image) struct elf_image image = {0};
	if (tree_find(tree, path, &entry, err) < 0 ||
	    elf_image_map_at(&image, entry.dir_fd, entry.name, err) < 0)
		return -1;
	if (!elf_image_find_tables(&image, change->platform))
		return fail_check(err, "it is not a dynamic %s file", change->platform->title);

	shorten_needs(&image, change->shortened);
	auto_clear(annex) struct annex annex = {.contents = STRBUF_INIT};
	auto_free char *rpath = change->rpath ? strvec_join(change->rpath, ":") : NULL;
	bool has_room = true;
	if (change->erases)
		has_room = erase_and_set_rpath(&image, &annex, rpath, change->as_runpath);
	else if (rpath)
		has_room = set_rpath(&image, &annex, rpath, change->as_runpath);
	if (!has_room)
		return fail_check(err, "its layout has no room for an RPATH");

	auto_close int fd = tree_put_file(tree, path, entry.st.st_mode, err);
	if (fd < 0 || write_image(fd, &image, err) < 0 || write_annex(fd, &annex, err) < 0)
		return -1;
	return tree_close_file(take_fd(&fd), entry.st.st_mtime, err);
}
