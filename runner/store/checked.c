#include "store/checked.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/unpack.h"
#include "util/file.h"
#include "util/text.h"

int checked_copy(const char *path, const char *sha256, int fd, struct error *err)
{
	struct stat st;
	auto_close int archive = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (archive < 0 || fstat(archive, &st) < 0)
		return fail_check(err, "it cannot be read: %s", strerror(errno));
	if (!S_ISREG(st.st_mode))
		return fail_check(err, "it is not a file");
	auto_clear(digest) struct digest digest = DIGEST_INIT;
	if (file_pump(archive, fd, &digest, err) < 0) {
		if (err->errnum == EIO)
			err->status = EXIT_FAILED;
		return -1;
	}
	if (!same(digest_finish(&digest).hex, sha256))
		return fail_check(err, "its contents have changed");
	return 0;
}

bool checked_matches(const char *path, const char *sha256)
{
	struct error ignored = ERROR_INIT;
	return checked_copy(path, sha256, -1, &ignored) == 0;
}

int checked_unpack(const struct store *store, const char *sha256, const char *name,
		   const char *folder, struct error *err)
{
	auto_free char *archive = store_path(store, STORE_ARCHIVES, sha256);
	auto_free char *copy = path_join(store->scratch.path, "checked-XXXXXX");
	auto_close int fd = mkostemp(copy, O_CLOEXEC);
	if (fd < 0)
		return fail_errno(err, "cannot unpack %s in %s", name, store->scratch.path);
	int result = checked_copy(archive, sha256, fd, err);
	/* NFS may report a full quota only now. */
	if (close(take_fd(&fd)) < 0 && result == 0)
		result = fail_errno(err, "write");
	if (result == 0)
		result = unpack_archive(copy, name, folder, UNPACK_LIMITS, err);
	else
		error_prepend(err, "cannot unpack %s from %s", name, archive);
	unlink(copy);
	return result;
}
