#include "util/replace.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "util/file.h"

int replacement_open(struct replacement *replacement, const char *target, struct error *err)
{
	auto_free char *dir = path_dir(target);
	if (access(dir, F_OK) < 0)
		return fail_errno(err, "cannot write %s", target);
	if (scratch_open(&replacement->scratch, dir, NULL, err) < 0) {
		errno = err->errnum;
		return fail_errno(err, "cannot write %s", target);
	}
	replacement->path = path_join(replacement->scratch.path, "new");
	replacement->fd = open(replacement->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return replacement->fd < 0 ? fail_errno(err, "cannot write %s", target) : 0;
}

int replacement_commit(struct replacement *replacement, const char *target, mode_t mode,
		       struct error *err)
{
	if (fchmod(replacement->fd, mode) < 0 || fsync(replacement->fd) < 0 ||
	    rename(replacement->path, target) < 0)
		return fail_errno(err, "cannot write %s", target);
	return 0;
}

void replacement_clear(struct replacement *replacement)
{
	cleanup_close(&replacement->fd);
	cleanup_free(&replacement->path);
	scratch_clear(&replacement->scratch);
}

int file_replace(const char *path, const void *bytes, size_t length, struct error *err)
{
	auto_clear(replacement) struct replacement replacement = REPLACEMENT_INIT;
	if (replacement_open(&replacement, path, err) < 0)
		return -1;
	if (file_write_fd(replacement.fd, bytes, length, err) < 0)
		return fail_wrap(err, "%s", path);
	return replacement_commit(&replacement, path, file_own_mode(), err);
}

int file_replace_by_copy(const char *path, const char *from, struct error *err)
{
	auto_close int fd = open(from, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fail_errno(err, "cannot read %s", from);
	auto_clear(replacement) struct replacement replacement = REPLACEMENT_INIT;
	if (replacement_open(&replacement, path, err) < 0)
		return -1;
	if (file_pump(fd, replacement.fd, NULL, err) < 0)
		return fail_wrap(err, "%s", path);
	return replacement_commit(&replacement, path, file_own_mode(), err);
}
