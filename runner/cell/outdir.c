#include "cell/outdir.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "cell/user_files.h"
#include "record/folder.h"
#include "record/run_record.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/text.h"
#include "util/tree.h"

enum { SWAP_TRIES = 20 };

static int put_file(const char *dir, const char *name, const char *text, struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, dir, err) < 0 || tree_put_text(&tree, name, text, err) < 0)
		return fail_wrap(err, "%s", dir);
	return 0;
}

/* The lock only saves two runs from redoing each other's work; each swap is whole without it. */
static int wait_for_others(struct outdir *outdir, struct error *err)
{
	auto_free char *lock = path_join(outdir->path, ".cudabox-lock");
	outdir->lock_fd = open(lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (outdir->lock_fd < 0)
		return fail_errno(err, "cannot write in %s", outdir->path);
	for (int tries = 0; flock(outdir->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	     tries++) {
		if (tries == 0)
			console_line("  waiting for another run that is using %s", outdir->path);
		usleep(INTERRUPT_POLL_MS * 1000);
		if (interrupt_check(err) < 0)
			return -1;
	}
	return 0;
}

int outdir_mark(const char *path, struct error *err)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (path_list_at(AT_FDCWD, path, &names, err) < 0)
		return -1;
	/* A folder with only the mark counts as empty: a kill may have cut this function short. */
	if (names.count > 1 || (names.count && !same(names.items[0], OUTDIR_MARK)))
		return 0;
	if (put_file(path, OUTDIR_MARK, OUTDIR_MARK_TEXT, err) < 0)
		return -1;
	return put_file(path, ".gitignore", "*\n", err);
}

char *outdir_default(const char *dir, struct error *err)
{
	struct stat st;
	auto_free char *path = path_join(dir, OUTDIR_DEFAULT);
	/* A checkout could bring a link of that name, which could lead anywhere. */
	if (lstat(path, &st) < 0 || !S_ISLNK(st.st_mode))
		return take_ptr(&path);
	auto_free char *quoted = text_quoted(path);
	fail_usage(err,
		   "%s is a link, which cudabox does not follow by itself\n"
		   "If you made it, give '--out %s'. Otherwise remove it.",
		   path, quoted);
	return NULL;
}

int outdir_make(const char *path, struct error *err)
{
	if (path_make_own_dir(path, err) == 0 && outdir_mark(path, err) == 0)
		return 0;
	if (err->kind == ERROR_DISK_FULL)
		return -1;
	return fail_advise(err, "Choose another folder with --out.");
}

int outdir_open(struct outdir *outdir, const char *path, struct error *err)
{
	outdir->path = xstrdup(path);
	if (outdir_make(path, err) < 0 || wait_for_others(outdir, err) < 0)
		return -1;
	return scratch_open(&outdir->scratch, path, NULL, err);
}

void outdir_clear(struct outdir *outdir)
{
	scratch_clear(&outdir->scratch);
	cleanup_close(&outdir->lock_fd);
	cleanup_free(&outdir->path);
}

static char *old_path(const struct outdir *outdir, const char *name)
{
	return xasprintf("%s/.cudabox-old-%s", outdir->path, name);
}

static bool has_passed(const char *dir)
{
	auto_clear(run_record) struct run_record record = {0};
	return run_record_read(&record, dir) && record.passed;
}

static int move(const char *from, const char *to, struct error *err)
{
	return rename(from, to) < 0 ? fail_errno(err, "cannot move %s to %s", from, to) : 0;
}

static bool lost_race(const struct error *err)
{
	return err->errnum == ENOENT || err->errnum == ENOTEMPTY || err->errnum == EEXIST;
}

/* Makes the last good build `current`'s previous/: that is `old`, or else `old`'s previous/. */
static int keep_last_good(const char *old, const char *current, struct error *err)
{
	auto_free char *previous = path_join(current, PREVIOUS_DIR);
	auto_free char *older = path_join(old, PREVIOUS_DIR);
	if (!has_passed(old))
		return path_exists(older) ? move(older, previous, err) : 0;
	if (user_files_carry_all(older, old, err) < 0 || tree_remove(older, err) < 0 ||
	    user_files_carry_top(old, current, err) < 0)
		return -1;
	return move(old, previous, err);
}

/* The folder goes out of sight first, so that no other run can put half of it back. */
static int discard(const struct outdir *outdir, const char *old, struct error *err)
{
	if (!path_exists(old))
		return 0;
	auto_free char *bin = scratch_make_dir(&outdir->scratch, "old", err);
	if (!bin)
		return path_exists(old) ? -1 : 0; /* Another run may have removed it meanwhile. */
	if (move(old, bin, err) < 0 && err->errnum != ENOENT)
		return -1;
	return tree_remove(bin, err);
}

/*
 * A swap renames the cell's folder to old_path(), renames the staged folder in, and then empties
 * the old one. This does that last part, or undoes the first if a kill came before the second.
 */
static int finish_swap(const struct outdir *outdir, const char *name, struct error *err)
{
	auto_free char *current = path_join(outdir->path, name);
	auto_free char *old = old_path(outdir, name);
	if (path_exists(old) && !path_exists(current)) {
		if (move(old, current, err) < 0 && !lost_race(err))
			return -1;
		return 0;
	}
	auto_free char *keep_mark = path_join(current, KEEP_PREVIOUS_MARK);
	auto_free char *previous = path_join(current, PREVIOUS_DIR);
	bool lacks_previous = path_exists(keep_mark) && !path_exists(previous);
	if (lacks_previous && keep_last_good(old, current, err) < 0)
		return -1;
	if (user_files_carry_all(old, current, err) < 0 && err->errnum != ENOENT)
		return -1;
	if (discard(outdir, old, err) < 0)
		return -1;
	return tree_remove(keep_mark, err);
}

static bool is_foreign(const char *path)
{
	struct stat st;
	return lstat(path, &st) == 0 && (!S_ISDIR(st.st_mode) || !outdir_is_ours(path));
}

int outdir_claim(const struct outdir *outdir, const char *name, struct error *err)
{
	auto_free char *path = path_join(outdir->path, name);
	/* Another run may move its folder in the middle of a look, so look twice. */
	bool seems_foreign = is_foreign(path);
	if (seems_foreign && is_foreign(path))
		return fail_usage(err,
				  "%s is not cudabox's, so it will not be replaced; move it, or "
				  "choose another --out",
				  path);
	return finish_swap(outdir, name, err);
}

char *outdir_stage(const struct outdir *outdir, struct error *err)
{
	auto_free char *staged = scratch_make_dir(&outdir->scratch, "cell", err);
	if (!staged || put_file(staged, OUTDIR_MARK, OUTDIR_MARK_TEXT, err) < 0)
		return NULL;
	return take_ptr(&staged);
}

static int start_swap(const struct outdir *outdir, const char *staged, const char *name,
		      struct error *err)
{
	auto_free char *current = path_join(outdir->path, name);
	auto_free char *old = old_path(outdir, name);
	if (outdir_claim(outdir, name, err) < 0)
		return -1;
	if (path_exists(current) && move(current, old, err) < 0)
		return -1;
	return move(staged, current, err);
}

int outdir_publish(const struct outdir *outdir, const char *staged, const char *name,
		   bool keep_previous, struct error *err)
{
	if (keep_previous && put_file(staged, KEEP_PREVIOUS_MARK, "", err) < 0)
		return -1;
	/* On a file system without locks, another run may be swapping too. */
	for (int tries = 1;; tries++) {
		if (start_swap(outdir, staged, name, err) == 0)
			return finish_swap(outdir, name, err);
		if (!lost_race(err) || tries == SWAP_TRIES)
			return -1;
	}
}

int outdir_remove(const struct outdir *outdir, const char *name, struct error *err)
{
	auto_free char *path = path_join(outdir->path, name);
	if (!outdir_is_ours(path))
		return 0;
	/* An empty folder is swapped in, which gets the user's files. */
	auto_free char *staged = outdir_stage(outdir, err);
	if (!staged)
		return -1;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (outdir_publish(outdir, staged, name, false, err) < 0 ||
	    path_list_at(AT_FDCWD, path, &names, err) < 0)
		return -1;
	bool holds_only_mark = names.count == 1;
	return holds_only_mark ? tree_remove(path, err) : 0;
}
