#include "inspect/members.h"

#include "util/interrupt.h"
#include "util/libarchive.h"
#include "util/text.h"

struct members members_open(struct bytes bytes)
{
	struct members members = {.archive = archive_read_new(), .contents = STRBUF_INIT};
	archive_read_support_format_ar(members.archive);
	archive_read_support_format_tar(members.archive);
	archive_read_support_format_zip_seekable(members.archive);
	archive_read_support_filter_gzip(members.archive);
	archive_read_support_filter_bzip2(members.archive);
	archive_read_support_filter_xz(members.archive);
	archive_read_support_filter_zstd(members.archive);
	if (archive_read_open_memory(members.archive, bytes.data, bytes.length) != ARCHIVE_OK)
		archive_read_free(take_ptr(&members.archive));
	return members;
}

static int refuse(const struct members *members, struct error *err)
{
	const char *reason = members->archive ? archive_error_string(members->archive) : NULL;
	return fail_check(err, "%s", reason ? reason : "it is not a whole archive");
}

int members_next(struct members *members, struct error *err)
{
	struct archive_entry *entry = NULL;
	strbuf_truncate(&members->contents, 0);
	do {
		int result = members->archive ? archive_read_next_header(members->archive, &entry)
					      : ARCHIVE_FATAL;
		bool found = result == ARCHIVE_OK || result == ARCHIVE_WARN;
		members->name = found ? archive_entry_pathname(entry) : NULL;
		if (result == ARCHIVE_EOF)
			return 0;
		if (!found)
			return refuse(members, err);
		/* libarchive gives no name that the locale cannot spell. */
		members->name = members->name ? members->name : "(a name that is not UTF-8)";
	} while (same(members->name, "/") || same(members->name, "//"));
	members->mtime = archive_entry_mtime(entry);
	members->mode = archive_entry_mode(entry);
	return interrupt_check(err) < 0 ? -1 : 1;
}

int members_read(struct members *members, size_t least, struct error *err)
{
	char chunk[65536];
	while (members->contents.len < least) {
		ssize_t got = archive_read_data(members->archive, chunk, sizeof(chunk));
		if (got <= 0)
			return got ? refuse(members, err) : 0;
		if (members->contents.len + got > MEMBER_LIMIT)
			return fail_check(err, "%s is over the limit of %s", members->name,
					  text_size(MEMBER_LIMIT).text);
		strbuf_add(&members->contents, chunk, got);
	}
	return 0;
}

struct bytes members_bytes(const struct members *members)
{
	return (struct bytes){members->contents.data, members->contents.len};
}

void members_clear(struct members *members)
{
	archive_read_free(take_ptr(&members->archive));
	strbuf_clear(&members->contents);
}
