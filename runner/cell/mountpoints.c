#include "cell/mountpoints.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "channel/origins.h"
#include "channel/plain.h"
#include "source/listing.h"
#include "util/console.h"
#include "util/file.h"

struct held_folder {
	char *path;
	int fd;
};

static mode_t own_folder_mode(void)
{
	mode_t searchable = (file_own_mode() & 0444) >> 2;
	return file_own_mode() | searchable;
}

static int hold_folder(struct mountpoints *mountpoints, const char *path, struct error *err)
{
	array_each (folder, mountpoints)
		if (same(folder->path, path))
			return 0;
	/* By its mark, whichever shell ends last can remove it, even if this one is killed. */
	if (mkdir(path, (own_folder_mode() & 0755) | LISTING_MOUNT_POINT) < 0 && errno != EEXIST)
		return fail_errno(err, "cannot make %s", path);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 && (errno == ELOOP || errno == ENOTDIR))
		return fail(err, "%s is a link or a file", path);
	if (fd < 0)
		return fail_errno(err, "cannot open %s", path);
	/*
	 * Removing the folder would take its mount from every other shell, so each shell holds a
	 * lock on it. A failure is ignored, since not all file systems have locks.
	 */
	flock(fd, LOCK_SH);
	*array_push(mountpoints) = (struct held_folder){xstrdup(path), fd};
	return 0;
}

bool mountpoints_is_vacant(const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (path_list_at(AT_FDCWD, dir, &names, &ignored) < 0)
		return false;
	strvec_each (name, &names) {
		struct stat st;
		auto_free char *path = path_join(dir, name);
		if (lstat(path, &st) < 0 || !listing_is_mount_point(&st) ||
		    !mountpoints_is_vacant(path))
			return false;
	}
	return true;
}

static int hold_mount_point(struct mountpoints *mountpoints, const char *source, const char *inner,
			    bool may_cover, struct error *err)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_free char *path = xstrdup(source);
	strvec_split(&names, inner, "/");
	strvec_each (name, &names) {
		replace_text(&path, path_join(path, name));
		if (hold_folder(mountpoints, path, err) < 0)
			return -1;
	}
	if (may_cover || mountpoints_is_vacant(path))
		return 0;
	return fail(err, "%s has files of its own", path);
}

static bool lies_in_any(const struct strvec *dirs, const char *path)
{
	strvec_each (dir, dirs)
		if (path_below(path, dir))
			return true;
	return false;
}

static void explain(const struct origin *origin, const char *inner, const char *reason)
{
	auto_free char *text =
		xasprintf("[fetch %s] is not at %s in this shell: %s", origin->name, inner, reason);
	console_labelled("note", text);
}

void mountpoints_add(struct mountpoints *mountpoints, const struct box *box,
		     const struct box_visit *visit, struct sandbox_plan *plan)
{
	auto_clear(strvec) struct strvec mounted = STRVEC_INIT;
	array_each (origin, &box->cell->origins) {
		const struct pinset *set =
			box->pins.of[SLOT_ORIGIN + (origin - box->cell->origins.items)];
		auto_free char *in_build = origins_workspace_path(origin, set);
		const char *inner = path_below(in_build, "src");
		/* An origin that lies within another origin comes with the outer one's mount. */
		if (!inner || lies_in_any(&mounted, inner))
			continue;
		struct error why = ERROR_INIT;
		auto_free char *copy = xasprintf("%s/build/%s", visit->work, in_build);
		auto_free char *target = path_join(BOX_SOURCE, inner);
		if (!box->isolation->can_mount) {
			fail(&why, "--isolation paths has no mounts. Its files are in %s", copy);
			explain(origin, inner, why.message);
		} else if (plain_is_file(set)) {
			/* A mount point would be an empty file among the user's own. */
			fail(&why, "a plain file is not put into your source folder");
			explain(origin, inner, why.message);
		} else if (hold_mount_point(mountpoints, visit->source, inner, false, &why) < 0) {
			explain(origin, inner, why.message);
		} else {
			sandbox_add(plan, MOUNT_WRITABLE, copy, target);
			strvec_push(&mounted, inner);
		}
	}
}

void mountpoints_add_built(struct mountpoints *mountpoints, const struct box_visit *visit,
			   const char *inner, bool covers, struct sandbox_plan *plan)
{
	struct error why = ERROR_INIT;
	auto_free char *target = path_join(BOX_SOURCE, inner);
	auto_free char *built = xasprintf("%s%s", visit->work, target);
	if (hold_mount_point(mountpoints, visit->source, inner, covers, &why) < 0) {
		console_line("  note       the %s/ of 'cudabox build' is not in this shell: %s",
			     inner, why.message);
		return;
	}
	if (covers)
		console_line(
			"  note       in this shell, %s/ is the build tree of 'cudabox build', "
			"not yours",
			inner);
	sandbox_add(plan, MOUNT_WRITABLE, built, target);
}

static void release(const struct held_folder *folder)
{
	struct stat st;
	if (fstat(folder->fd, &st) < 0 || !listing_is_mount_point(&st))
		return;
	if (flock(folder->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return;
	/* The parent is not opened by its path, since the shell may have put a link on the way. */
	auto_close int parent = openat(folder->fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (unlinkat(parent, path_name(folder->path), AT_REMOVEDIR) == 0)
		return;
	/* A folder that now holds files has become the user's, and loses the sticky bit. */
	if (!mountpoints_is_vacant(folder->path))
		fchmod(folder->fd, (st.st_mode & S_ISGID) | own_folder_mode());
}

void mountpoints_clear(struct mountpoints *mountpoints)
{
	while (mountpoints->count) {
		struct held_folder *folder = &mountpoints->items[--mountpoints->count];
		release(folder);
		cleanup_close(&folder->fd);
		cleanup_free(&folder->path);
	}
	cleanup_free(&mountpoints->items);
}
