#include "dev/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "box/box.h"
#include "cell/outdir.h"
#include "dev/fetched.h"
#include "record/folder.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

#define TURN_LOCK ".cudabox-lock"
#define OLD_PREFIX ".old-"
#define EDITED_PREFIX "edited-"
/* These two are in the tree. */
#define SHELL_LOCK "shell.lock"
#define SHELL_MARK "shell.visited"

enum { TURN_POLL_MS = 20 };

void dev_folder_init(struct dev_folder *folder, const char *out, const char *cell_name)
{
	auto_free char *dev = path_join(out, DEV_DIR);
	folder->path = path_join(dev, cell_name);
	auto_free char *absolute = path_absolute(folder->path);
	folder->tree = path_join(absolute, DEV_TREE_DIR);
	folder->copy = xasprintf("%s" BOX_SOURCE, folder->tree);
}

void dev_folder_clear(struct dev_folder *folder)
{
	cleanup_free(&folder->path);
	cleanup_free(&folder->tree);
	cleanup_free(&folder->copy);
	cleanup_close(&folder->turn_fd);
	cleanup_close(&folder->hold_fd);
}

static int open_lock(const char *dir, const char *name, int flags)
{
	auto_free char *path = path_join(dir, name);
	return open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0666);
}

/* On a file system without locks, every lock counts as taken at once. */
static bool try_lock(int fd, int kind)
{
	return flock(fd, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static bool is_locked(const char *dir, const char *name, int against)
{
	auto_close int fd = open_lock(dir, name, 0);
	return fd >= 0 && !try_lock(fd, against);
}

static int wait_for_lock(const struct dev_folder *folder, int fd, int kind, struct error *err)
{
	for (int tries = 0; !try_lock(fd, kind); tries++) {
		if (tries == 0)
			console_line("  waiting for another build that is using %s", folder->path);
		usleep(TURN_POLL_MS * 1000);
		if (interrupt_check(err) < 0)
			return -1;
	}
	return 0;
}

static bool is_own_folder(const char *path)
{
	struct stat st;
	return lstat(path, &st) == 0 && S_ISDIR(st.st_mode) && outdir_is_ours(path);
}

static int make_own_folder(const char *path, struct error *err)
{
	/* Another build may be in the middle of marking the folder, so look twice. */
	for (int tries = 0; tries < 2; tries++) {
		if (is_own_folder(path))
			return 0;
		struct stat st;
		if (lstat(path, &st) == 0 && !S_ISDIR(st.st_mode))
			break;
		if (path_make_own_dir(path, err) < 0 || outdir_mark(path, err) < 0)
			return -1;
	}
	if (is_own_folder(path))
		return 0;
	return fail_usage(
		err,
		"%s is not cudabox's, so it will not be used; move it, or choose another --out",
		path);
}

int dev_folder_take_turn(struct dev_folder *folder, const char *out, struct error *err)
{
	auto_free char *dev = path_dir(folder->path);
	if (outdir_make(out, err) < 0 || make_own_folder(dev, err) < 0 ||
	    make_own_folder(folder->path, err) < 0)
		return -1;
	folder->turn_fd = open_lock(folder->path, TURN_LOCK, O_CREAT);
	if (folder->turn_fd < 0)
		return fail_errno(err, "cannot write in %s", folder->path);
	return wait_for_lock(folder, folder->turn_fd, LOCK_EX, err);
}

bool dev_folder_is_busy(const struct dev_folder *folder)
{
	return is_locked(folder->path, TURN_LOCK, LOCK_SH);
}

int dev_folder_wait(const struct dev_folder *folder, struct error *err)
{
	auto_close int fd = open_lock(folder->path, TURN_LOCK, 0);
	return fd < 0 ? 0 : wait_for_lock(folder, fd, LOCK_SH, err);
}

int dev_folder_hold(struct dev_folder *folder, struct error *err)
{
	folder->hold_fd = open_lock(folder->tree, SHELL_LOCK, O_CREAT);
	if (folder->hold_fd < 0)
		return fail_errno(err, "cannot write in %s", folder->tree);
	/* A build has the lock only for as long as it takes to see that it is free. */
	flock(folder->hold_fd, LOCK_SH);
	auto_close int mark = open_lock(folder->tree, SHELL_MARK, O_CREAT);
	return mark < 0 ? fail_errno(err, "cannot write in %s", folder->tree) : 0;
}

bool dev_folder_is_held(const struct dev_folder *folder)
{
	return is_locked(folder->tree, SHELL_LOCK, LOCK_EX);
}

bool dev_folder_had_shell(const struct dev_folder *folder)
{
	auto_free char *mark = path_join(folder->tree, SHELL_MARK);
	return path_exists(mark);
}

void dev_folder_forget_shells(const struct dev_folder *folder)
{
	auto_free char *mark = path_join(folder->tree, SHELL_MARK);
	auto_close int fd = open_lock(folder->tree, SHELL_LOCK, 0);
	if (fd >= 0 && try_lock(fd, LOCK_EX))
		unlink(mark);
}

int dev_folder_renew_tree(const struct dev_folder *folder, struct error *err)
{
	if (path_exists(folder->tree)) {
		if (dev_folder_is_held(folder))
			console_labelled("note", "an open shell stays in the old tree; enter it "
						 "again for the new one");
		/* A shell's mounts follow the folder to its new name. */
		auto_free char *old = path_join(folder->path, OLD_PREFIX "XXXXXX");
		if (!mkdtemp(old) || rename(folder->tree, old) < 0)
			return fail_errno(err, "cannot move %s", folder->tree);
	}
	dev_folder_sweep(folder);
	/* Only the owner may read the tree, since the source in it may be private. */
	return mkdir(folder->tree, 0700) < 0 ? fail_errno(err, "cannot make %s", folder->tree) : 0;
}

static void discard(const struct dev_folder *folder, const char *old, const char *letters)
{
	struct error ignored = ERROR_INIT;
	if (!fetched_are_edited(old)) {
		fetched_forget(old);
		tree_remove(old, &ignored);
		return;
	}
	auto_free char *kept = xasprintf("%s/" EDITED_PREFIX "%s", folder->path, letters);
	if (rename(old, kept) == 0)
		console_line(
			"  kept       your changes to fetched sources, in %s/build; remove that "
			"tree when you are done",
			kept);
}

void dev_folder_sweep(const struct dev_folder *folder)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, folder->path, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *old = path_join(folder->path, name);
		const char *letters = text_after(name, OLD_PREFIX);
		if (letters && !is_locked(old, SHELL_LOCK, LOCK_EX))
			discard(folder, old, letters);
	}
}

int dev_folder_save(const struct dev_folder *folder, const struct tree_entry *file,
		    const char *where, struct error *err)
{
	auto_clear(tree) struct tree cell = TREE_INIT;
	if (tree_open(&cell, folder->path, err) < 0)
		return -1;
	auto_free char *path = path_join(SAVED_DIR, file->path);
	for (int number = 2; tree_has(&cell, path); number++)
		replace_text(&path, xasprintf(SAVED_DIR "-%d/%s", number, file->path));
	int dir_fd = tree_parent(&cell, path, true, err);
	if (dir_fd < 0)
		return -1;
	if (renameat(file->dir_fd, file->name, dir_fd, file->name) < 0)
		return fail_errno(err, "cannot move %s to %s/%s", file->path, folder->path, path);
	console_line("  kept       %s, which you changed in %s, as %s/%s", file->path, where,
		     folder->path, path);
	return 0;
}
