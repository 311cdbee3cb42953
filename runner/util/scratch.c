#include "util/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

#define PREFIX ".cudabox-scratch-"
#define LOCK_NAME ".lock"

enum { HOST_DIGITS = 8, RANDOM_LETTERS = 6 };
enum { SETUP_SECONDS = 60, FOREIGN_SECONDS = 14 * 24 * 3600 };

/* Locks on a shared file system may bind one node only, so names say whose locks count. */
static char *own_prefix(void)
{
	struct utsname host;
	uname(&host);
	return xasprintf(PREFIX "%.*s-", HOST_DIGITS,
			 digest_of(host.nodename, strlen(host.nodename)).hex);
}

bool scratch_is_name(const char *name)
{
	const char *host = text_after(name, PREFIX);
	if (!host || strspn(host, HEX_DIGITS) != HOST_DIGITS || host[HOST_DIGITS] != '-')
		return false;
	const char *random = host + HOST_DIGITS + 1;
	return strlen(random) == RANDOM_LETTERS && text_is_made_of(random, LETTERS DIGITS);
}

static bool is_abandoned(const char *path, bool from_this_host)
{
	struct stat st;
	if (lstat(path, &st) < 0 || !S_ISDIR(st.st_mode) || st.st_uid != getuid())
		return false;
	time_t age = time(NULL) - st.st_mtime;
	auto_free char *lock = path_join(path, LOCK_NAME);
	auto_close int fd = open(lock, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return age > SETUP_SECONDS;
	bool unlocked = flock(fd, LOCK_SH | LOCK_NB) == 0;
	if (!unlocked && errno == EWOULDBLOCK)
		return false;
	bool was_locked = fstat(fd, &st) == 0 && st.st_size == 0;
	return (unlocked && was_locked && from_this_host) || age > FOREIGN_SECONDS;
}

bool scratch_is_abandoned(const char *path)
{
	auto_free char *prefix = own_prefix();
	return is_abandoned(path, text_after(path_name(path), prefix));
}

static void discard(const char *path, scratch_rescue *rescue)
{
	struct error ignored = ERROR_INIT;
	if (rescue)
		rescue(path);
	tree_remove(path, &ignored);
}

static void sweep(const char *parent, const char *prefix, scratch_rescue *rescue)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, parent, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(parent, name);
		if (scratch_is_name(name) && is_abandoned(path, text_after(name, prefix)))
			discard(path, rescue);
	}
}

int scratch_open(struct scratch *scratch, const char *parent, scratch_rescue *rescue,
		 struct error *err)
{
	if (path_make_dirs(parent, err) < 0)
		return -1;
	auto_free char *prefix = own_prefix();
	sweep(parent, prefix, rescue);

	auto_free char *path = xasprintf("%s/%sXXXXXX", parent, prefix);
	if (!mkdtemp(path))
		return fail_errno(err, "cannot write in %s", parent);
	*scratch = (struct scratch){take_ptr(&path), -1, rescue};

	/* The lock gets its name only once it is held, or a sweep could take the folder first. */
	auto_free char *unnamed = path_join(scratch->path, LOCK_NAME "-new");
	auto_free char *lock = path_join(scratch->path, LOCK_NAME);
	scratch->lock_fd = open(unnamed, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (scratch->lock_fd < 0)
		return fail_errno(err, "cannot write in %s", parent);
	/* Otherwise a run whose locks do work would take this one for dead, and sweep it. */
	static const char unlockable[] = "This could not be locked.\n";
	if (flock(scratch->lock_fd, LOCK_EX) < 0 &&
	    file_write_fd(scratch->lock_fd, unlockable, strlen(unlockable), err) < 0)
		return fail_wrap(err, "%s", unnamed);
	return tree_move(unnamed, lock, err);
}

void scratch_clear(struct scratch *scratch)
{
	/* NFS cannot remove a folder that holds an open file. */
	cleanup_close(&scratch->lock_fd);
	if (scratch->path)
		discard(scratch->path, scratch->rescue);
	cleanup_free(&scratch->path);
}

char *scratch_make_dir(const struct scratch *scratch, const char *label, struct error *err)
{
	auto_free char *path = xasprintf("%s/%s-XXXXXX", scratch->path, label);
	if (!mkdtemp(path) || chmod(path, 0755) < 0) {
		fail_errno(err, "cannot make a folder in %s", scratch->path);
		return NULL;
	}
	return take_ptr(&path);
}
