#include "store/unpack.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "recipe/profile.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/libarchive.h"
#include "util/text.h"
#include "util/tree.h"

enum { BLOCK = 256 * 1024, WRITE_BEHIND = 1024 * 1024, SMALL_MEMBER = 1024 * 1024 };

struct unpacking {
	struct tree tree;
	struct tree link_targets; /* The same folder, so that two paths can be open at once. */
	struct unpack_limits limits, used;
	char *block;
	struct strvec skip;
};

static void archive_clear(struct archive **archive)
{
	archive_read_free(take_ptr(archive));
}

static int refuse_damage(struct archive *archive, struct error *err)
{
	const char *reason = archive_error_string(archive);
	return fail(err, "damaged archive: %s", reason ? reason : "it ends early");
}

/* Returns 1 with an entry, or 0 at the end. */
static int next_entry(struct archive *archive, struct archive_entry **entry, struct error *err)
{
	int result = archive_read_next_header(archive, entry);
	if (result == ARCHIVE_EOF)
		return 0;
	/* A warning is about a name that the locale cannot spell. Its bytes are all that we need.
	 */
	if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || !archive_entry_pathname(*entry))
		return refuse_damage(archive, err);
	return interrupt_check(err) < 0 ? -1 : 1;
}

static int write_file(struct unpacking *unpacking, struct archive *archive,
		      struct archive_entry *entry, const char *path, struct error *err)
{
	auto_close int fd = tree_put_file(&unpacking->tree, path, archive_entry_perm(entry), err);
	if (fd < 0)
		return -1;
	for (ssize_t got; (got = archive_read_data(archive, unpacking->block, BLOCK));) {
		if (got < 0)
			return refuse_damage(archive, err);
		if (interrupt_check(err) < 0 || file_write_fd(fd, unpacking->block, got, err) < 0)
			return fail_wrap(err, "%s", path);
	}
	/* The disk can work while we decompress, which shortens the sync before publishing. */
	if (archive_entry_size(entry) > WRITE_BEHIND)
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return tree_close_file(take_fd(&fd), archive_entry_mtime(entry), err);
}

static int write_hard_link(struct unpacking *unpacking, const char *path, const char *target,
			   struct error *err)
{
	struct tree_entry original;
	if (tree_find(&unpacking->link_targets, target, &original, err) < 0)
		return fail_wrap(err, "the hard link %s", path);
	if (!S_ISREG(original.st.st_mode))
		return fail(err, "the hard link %s is not to a file", path);
	return tree_put_shared(&unpacking->tree, path, &original, err);
}

static int count_entry(struct unpacking *unpacking, struct archive_entry *entry, struct error *err)
{
	struct unpack_limits *used = &unpacking->used, *limits = &unpacking->limits;
	if (++used->entries > limits->entries)
		return fail(err, "more than the limit of %" PRIu64 " entries", limits->entries);
	uint64_t size = archive_entry_size(entry);
	if (size > limits->bytes - used->bytes)
		return fail(err, "it unpacks to more than the limit of %s",
			    text_size(limits->bytes).text);
	used->bytes += size;
	return 0;
}

static int write_entry(struct unpacking *unpacking, struct archive *archive,
		       struct archive_entry *entry, struct error *err)
{
	const char *path = archive_entry_pathname(entry), *target = archive_entry_hardlink(entry);
	if (count_entry(unpacking, entry, err) < 0)
		return -1;
	if (strvec_matches(&unpacking->skip, path))
		return 0;
	if (target)
		return write_hard_link(unpacking, path, target, err);
	switch (archive_entry_filetype(entry)) {
	case AE_IFREG:
		return write_file(unpacking, archive, entry, path, err);
	case AE_IFDIR:
		return tree_put_dir(&unpacking->tree, path, err);
	case AE_IFLNK:
		target = archive_entry_symlink(entry);
		return tree_put_symlink(&unpacking->tree, path, target ? target : "", err);
	default:
		return fail(err, "%s is a device or other special file", path);
	}
}

/* For a filter that it lacks, libarchive would run a program of the host instead. */
static struct archive *new_tar_reader(struct error *err)
{
	struct archive *archive = archive_read_new();
	if (archive_read_support_format_tar(archive) || archive_read_support_filter_gzip(archive) ||
	    archive_read_support_filter_bzip2(archive) || archive_read_support_filter_xz(archive) ||
	    archive_read_support_filter_zstd(archive)) {
		archive_clear(&archive);
		fail(err, "this libarchive was built without gzip, bzip2, xz or zstd");
	}
	return archive;
}

static int write_tar(struct unpacking *unpacking, struct archive *archive, struct error *err)
{
	struct archive_entry *entry;
	int more;
	while ((more = next_entry(archive, &entry, err)) > 0)
		if (write_entry(unpacking, archive, entry, err) < 0)
			return -1;
	return more;
}

struct member {
	struct archive *outer;
	char block[BLOCK];
};

static la_ssize_t read_member(struct archive *inner, void *context, const void **bytes)
{
	(void)inner;
	struct member *member = context;
	*bytes = member->block;
	return archive_read_data(member->outer, member->block, BLOCK);
}

static int write_member(struct unpacking *unpacking, struct archive *outer, struct error *err)
{
	auto_free struct member *member = xmalloc(sizeof(*member));
	member->outer = outer;
	auto_clear(archive) struct archive *inner = new_tar_reader(err);
	if (!inner)
		return -1;
	if (archive_read_open(inner, member, NULL, read_member, NULL) != ARCHIVE_OK)
		return refuse_damage(inner, err);
	return write_tar(unpacking, inner, err);
}

/* A .conda is a zip of two tar archives; a .deb is an ar whose data.tar holds the files. */
static int write_members(struct unpacking *unpacking, struct archive *outer, struct error *err)
{
	struct archive_entry *entry;
	int more, found = 0;
	while ((more = next_entry(outer, &entry, err)) > 0) {
		const char *name = archive_entry_pathname(entry);
		if (!text_after(name, "pkg-") && !text_after(name, "info-") &&
		    !text_after(name, "data.tar"))
			continue;
		if (write_member(unpacking, outer, err) < 0)
			return -1;
		found++;
	}
	return more == 0 && !found ? fail(err, "it holds no files") : more;
}

static struct archive *open_any(const char *path, struct error *err)
{
	auto_clear(archive) struct archive *archive = new_tar_reader(err);
	if (!archive)
		return NULL;
	archive_read_support_format_zip_seekable(archive);
	archive_read_support_format_ar(archive);
	if (archive_read_open_filename(archive, path, BLOCK) == ARCHIVE_OK)
		return take_ptr(&archive);
	refuse_damage(archive, err);
	return NULL;
}

/* Whether it is a .conda or a .deb, which hold the real archives. Each starts with one of these. */
static int is_wrapper(struct unpacking *unpacking, const char *path, struct error *err)
{
	auto_clear(archive) struct archive *archive = open_any(path, err);
	struct archive_entry *entry;
	int more = archive ? next_entry(archive, &entry, err) : -1;
	if (more <= 0 || (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR)
		return more < 0 ? -1 : 0;
	if (same(archive_entry_pathname(entry), "metadata.json"))
		more = next_entry(archive, &entry, err);
	const char *name = more > 0 ? archive_entry_pathname(entry) : "";
	bool is_conda = (text_after(name, "pkg-") || text_after(name, "info-")) &&
			text_ends_with(name, ".tar.zst");
	if (is_conda)
		profile_list(&unpacking->skip, profile("layers", "unpack"), "skip");
	return more < 0 ? -1 : is_conda || same(name, "debian-binary");
}

static int read_archive(struct unpacking *unpacking, const char *path, struct error *err)
{
	int wrapper = is_wrapper(unpacking, path, err);
	auto_clear(archive) struct archive *archive = wrapper < 0 ? NULL : open_any(path, err);
	return !archive	 ? -1
	       : wrapper ? write_members(unpacking, archive, err)
			 : write_tar(unpacking, archive, err);
}

int unpack_archive(const char *path, const char *name, const char *folder,
		   struct unpack_limits limits, struct error *err)
{
	auto_free char *block = xmalloc(BLOCK);
	struct unpacking unpacking = {TREE_INIT, TREE_INIT, limits, {0, 0}, block, STRVEC_INIT};
	bool failed = tree_create(&unpacking.tree, folder, err) < 0 ||
		      tree_open(&unpacking.link_targets, folder, err) < 0 ||
		      read_archive(&unpacking, path, err) < 0;
	tree_clear(&unpacking.tree);
	tree_clear(&unpacking.link_targets);
	strvec_clear(&unpacking.skip);
	if (!failed)
		return 0;
	struct error ignored = ERROR_INIT;
	tree_remove(folder, &ignored);
	return fail_wrap(err, "cannot unpack %s", name);
}

void unpack_warm_up(void)
{
	archive_read_free(NULL);
}

static int read_text(struct archive *archive, size_t limit, struct strbuf *text, struct error *err)
{
	auto_free char *block = xmalloc(BLOCK);
	for (ssize_t got; (got = archive_read_data(archive, block, BLOCK));) {
		if (got < 0)
			return refuse_damage(archive, err);
		if (text->len + got > limit)
			return fail(err, "it unpacks to more than the limit of %s",
				    text_size(limit).text);
		strbuf_add(text, block, got);
	}
	return 0;
}

int unpack_gzip(const char *path, size_t limit, struct strbuf *text, struct error *err)
{
	auto_clear(archive) struct archive *archive = archive_read_new();
	archive_read_support_filter_gzip(archive);
	archive_read_support_format_raw(archive);
	struct archive_entry *entry;
	if (archive_read_open_filename(archive, path, BLOCK) != ARCHIVE_OK ||
	    archive_read_next_header(archive, &entry) != ARCHIVE_OK)
		return refuse_damage(archive, err);
	return read_text(archive, limit, text, err);
}

int unpack_member(const char *path, const char *member, struct strbuf *text, struct error *err)
{
	auto_clear(archive) struct archive *archive = open_any(path, err);
	struct archive_entry *entry;
	int more = archive ? 1 : -1;
	while (more > 0 && (more = next_entry(archive, &entry, err)) > 0)
		if (same(archive_entry_pathname(entry), member))
			return read_text(archive, SMALL_MEMBER, text, err);
	return more;
}

int unpack_check(const char *path, struct error *err)
{
	auto_clear(archive) struct archive *archive = open_any(path, err);
	struct archive_entry *entry;
	return !archive || next_entry(archive, &entry, err) < 0 ? -1 : 0;
}
