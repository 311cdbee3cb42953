#include "inspect/compare.h"

#include <archive.h>
#include <archive_entry.h>
#include <gelf.h>
#include <string.h>

#include "util/strbuf.h"
#include "util/text.h"

enum { DEPTH_MAX = 4, SECTIONS_SHOWN = 4, MEMBER_MAX = 1 << 30 };

struct bytes {
	const char *data;
	size_t length;
};

static char *describe(struct bytes a, struct bytes b, int depth);

static bool equal(struct bytes a, struct bytes b)
{
	return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

static void elf_clear(Elf **elf)
{
	elf_end(*elf);
}

/* Returns the section's name, or NULL if there is no such section. */
static const char *read_section(Elf *elf, size_t index, struct bytes *contents)
{
	size_t names;
	GElf_Shdr header;
	Elf_Scn *section = elf_getscn(elf, index);
	if (!section || !gelf_getshdr(section, &header) || elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	const Elf_Data *data = elf_rawdata(section, NULL);
	*contents = data && data->d_buf ? (struct bytes){data->d_buf, data->d_size}
					: (struct bytes){"", 0};
	return elf_strptr(elf, names, header.sh_name);
}

static char *describe_elf(struct bytes a, struct bytes b)
{
	elf_version(EV_CURRENT);
	auto_clear(elf) Elf *first = elf_memory((char *)a.data, a.length);
	auto_clear(elf) Elf *second = elf_memory((char *)b.data, b.length);
	if (elf_kind(first) != ELF_K_ELF || elf_kind(second) != ELF_K_ELF)
		return NULL;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	for (size_t index = 1; names.count <= SECTIONS_SHOWN; index++) {
		struct bytes ours = {0}, theirs = {0};
		const char *name = read_section(first, index, &ours),
			   *other = read_section(second, index, &theirs);
		if (!same(name, other))
			return xasprintf("section %s, which only one has", name ? name : other);
		if (!name)
			break;
		if (!equal(ours, theirs))
			strvec_push(&names, names.count < SECTIONS_SHOWN ? name : "...");
	}
	auto_free char *list = strvec_join(&names, ", ");
	return names.count ? xasprintf("section%s %s", text_plural(names.count), list) : NULL;
}

struct reader {
	struct archive *archive;
	struct archive_entry *entry;
	struct strbuf contents;
};

static void reader_clear(struct reader *reader)
{
	archive_read_free(reader->archive);
	strbuf_clear(&reader->contents);
}

static struct reader reader_open(struct bytes bytes)
{
	struct reader reader = {archive_read_new(), NULL, STRBUF_INIT};
	archive_read_support_format_ar(reader.archive);
	archive_read_support_format_tar(reader.archive);
	archive_read_support_format_zip(reader.archive);
	archive_read_support_filter_gzip(reader.archive);
	archive_read_support_filter_bzip2(reader.archive);
	archive_read_support_filter_xz(reader.archive);
	archive_read_support_filter_zstd(reader.archive);
	if (archive_read_open_memory(reader.archive, bytes.data, bytes.length) != ARCHIVE_OK)
		archive_read_free(take_ptr(&reader.archive));
	return reader;
}

/* The next member's name, or NULL. ar's own tables follow from its members, and are passed over. */
static const char *reader_next(struct reader *reader)
{
	const char *name;
	do {
		int result = reader->archive
				     ? archive_read_next_header(reader->archive, &reader->entry)
				     : ARCHIVE_EOF;
		name = result == ARCHIVE_OK || result == ARCHIVE_WARN
			       ? archive_entry_pathname(reader->entry)
			       : NULL;
	} while (same(name, "/") || same(name, "//"));
	strbuf_truncate(&reader->contents, 0);
	char chunk[65536];
	for (ssize_t got; name && reader->contents.len < MEMBER_MAX &&
			  (got = archive_read_data(reader->archive, chunk, sizeof(chunk))) > 0;)
		strbuf_add(&reader->contents, chunk, got);
	return name;
}

static char *describe_archive(struct bytes a, struct bytes b, int depth)
{
	auto_clear(reader) struct reader first = reader_open(a);
	auto_clear(reader) struct reader second = reader_open(b);
	for (;;) {
		const char *name = reader_next(&first), *other = reader_next(&second);
		if (!same(name, other))
			return xasprintf("the list of members, at %s", name ? name : other);
		if (!name)
			return NULL;
		struct bytes ours = {first.contents.data, first.contents.len};
		struct bytes theirs = {second.contents.data, second.contents.len};
		if (!equal(ours, theirs)) {
			auto_free char *inside = describe(ours, theirs, depth + 1);
			return xasprintf("member %s, %s", name, inside);
		}
		if (archive_entry_mtime(first.entry) != archive_entry_mtime(second.entry))
			return xasprintf("member %s, its time", name);
		if (archive_entry_mode(first.entry) != archive_entry_mode(second.entry))
			return xasprintf("member %s, its mode", name);
	}
}

static char *describe(struct bytes a, struct bytes b, int depth)
{
	char *where = describe_elf(a, b);
	if (!where && depth < DEPTH_MAX)
		where = describe_archive(a, b, depth);
	size_t offset = 0;
	while (!where && offset < a.length && offset < b.length && a.data[offset] == b.data[offset])
		offset++;
	return where ? where : xasprintf("from byte %zu", offset);
}

char *compare_bytes(const char *a, size_t a_length, const char *b, size_t b_length)
{
	return describe((struct bytes){a, a_length}, (struct bytes){b, b_length}, 0);
}
