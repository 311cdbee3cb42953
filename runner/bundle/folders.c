#include "bundle/folders.h"

#include <fcntl.h>

#include "bundle/nvidia.h"
#include "outputs/box_paths.h"
#include "util/file.h"

struct carrying {
	struct staging *staging;
	struct strvec displaced, barred; /* Paths in the bundle. */
};

static void carrying_clear(struct carrying *carrying)
{
	strvec_clear(&carrying->displaced);
	strvec_clear(&carrying->barred);
}

static bool has_same_bytes(const struct staging *staging, const char *path, const char *original)
{
	struct error unreadable = ERROR_INIT;
	struct sha256 ours, theirs;
	return file_hash_at(staging->tree.fd, path, &ours, &unreadable) == 0 &&
	       file_hash_at(AT_FDCWD, original, &theirs, &unreadable) == 0 &&
	       same(ours.hex, theirs.hex);
}

static int put_file(struct staging *staging, const struct runtime_file *file, const char *path,
		    struct error *err)
{
	auto_free char *dir = path_dir(path);
	pathset_add(&staging->carried, dir);
	pathset_add(&staging->carried, path);
	if (file->target)
		return tree_put_symlink(&staging->tree, path, *file->target ? file->target : ".",
					err);
	/* Two copies of a library would be loaded apart, each with a state of its own. */
	const char *staged = file->is_binary ? staging_find_copy(staging, file->path) : NULL;
	if (staged)
		return staging_put_link(staging, path, staged, err);
	if (file->is_binary) {
		staging_note_copy(staging, path, file->path, file->layer);
		pathset_add(&staging->optional, path);
	}
	return staging_put_from_box(staging, path, file->path, file->layer, err);
}

static int add_file(struct carrying *carrying, const struct runtime_file *file, struct error *err)
{
	struct staging *staging = carrying->staging;
	auto_free char *joined = path_join(staging->lib_dir, file->way);
	auto_free char *path = path_normalize(joined);
	if (nvidia_bars(staging->box, file->layer, file->path)) {
		strvec_push_new(&carrying->barred, path);
		return 0;
	}
	struct error problem = ERROR_INIT;
	bool has_folder = tree_parent(&staging->tree, path, true, &problem) >= 0;
	if (!has_folder && problem.errnum != ENOTDIR) {
		*err = problem;
		return -1;
	}
	if (has_folder && !tree_has(&staging->tree, path))
		return put_file(staging, file, path, err);
	bool is_there = file->target ? pathset_has(&staging->carried, path)
				     : has_same_bytes(staging, path, file->path);
	if (!is_there)
		strvec_push_new(&carrying->displaced, path);
	return 0;
}

static void note_lack(const struct staging *staging, const struct strvec *paths, const char *reason)
{
	auto_free char *names = box_paths_name_files(paths);
	if (paths->count)
		step_runner_note(staging->runner, "a bundled library may open %s,\nbut %s", names,
				 reason);
}

/* Files come before what may be a link to them, so that each lies where it did. */
int folders_add_with_libraries(struct staging *staging, const struct runtime *runtime,
			       struct error *err)
{
	auto_clear(carrying) struct carrying carrying = {.staging = staging};
	staging_choose_lib_dir(staging, runtime);
	array_each (file, &runtime->files)
		if (!file->is_link && add_file(&carrying, file, err) < 0)
			return -1;
	if (staging_add_libraries(staging, runtime, err) < 0)
		return -1;
	array_each (file, &runtime->files)
		if (file->is_link && add_file(&carrying, file, err) < 0)
			return -1;
	note_lack(staging, &carrying.displaced,
		  "the bundle has another file there; rename one of the two");
	note_lack(staging, &carrying.barred, "NVIDIA's licence does not let you pass that on");
	return 0;
}
