#include "store/pack.h"

#include <fcntl.h>
#include <unistd.h>

#include "util/file.h"
#include "util/interrupt.h"
#include "util/libarchive.h"

static int pack_contents(const struct tree_entry *entry, struct archive *tar, struct error *err)
{
	char chunk[64 * 1024];
	auto_close int fd =
		openat(entry->dir_fd, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return fail_errno(err, "cannot read %s", entry->path);
	for (ssize_t got; (got = read(fd, chunk, sizeof(chunk)));) {
		if (got < 0 || libarchive.archive_write_data(tar, chunk, got) < 0)
			return fail_errno(err, "%s", entry->path);
		if (interrupt_check(err) < 0)
			return -1;
	}
	return 0;
}

int pack_entry(const struct tree_entry *entry, void *tar, struct error *err)
{
	bool is_file = S_ISREG(entry->st.st_mode);
	auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
	struct archive_entry *header = libarchive.archive_entry_new();
	libarchive.archive_entry_set_pathname(header, entry->path);
	libarchive.archive_entry_set_mode(header, entry->st.st_mode);
	libarchive.archive_entry_set_size(header, is_file ? entry->st.st_size : 0);
	libarchive.archive_entry_set_symlink(header, target);
	bool failed = libarchive.archive_write_header(tar, header) < ARCHIVE_WARN;
	libarchive.archive_entry_free(header);
	if (failed)
		return fail_errno(err, "%s", entry->path);
	return is_file ? pack_contents(entry, tar, err) : 0;
}

int pack_tar(int fd, enum pack_form form, pack_filler *fill, const void *context, struct error *err)
{
	if (libarchive_load(err) < 0)
		return -1;
	struct archive *tar = libarchive.archive_write_new();
	libarchive.archive_write_set_format_gnutar(tar);
	int result;
	if (form == PACK_ZSTD && libarchive.archive_write_add_filter_zstd(tar) != ARCHIVE_OK)
		result = fail(err, "this libarchive was built without zstd");
	else if (libarchive.archive_write_open_fd(tar, fd) != ARCHIVE_OK)
		result = fail_errno(err, "tar");
	else
		result = fill(tar, context, err);
	if (libarchive.archive_write_close(tar) != ARCHIVE_OK && result == 0)
		result = fail_errno(err, "tar");
	libarchive.archive_write_free(tar);
	return result;
}
