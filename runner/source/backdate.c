#include "source/backdate.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "source/cmakelists.h"
#include "util/file.h"
#include "util/text.h"

/*
 * How many hours older than the source each kind of file is made. make rebuilds a file that is
 * older than its inputs, so each kind is older than the kinds that it is made from: main.c is 0
 * hours old, main.o 5, and the program 8. Device code counts as an input of generated files, since
 * a kernel.ptx may be written by hand and is often turned into a header, such as kernel_ptx.h.
 */
enum age {
	AGE_SOURCE = 0,
	AGE_UNTRACKED = 1, /* In a checkout. Anything may have made it from the tracked files. */
	AGE_SUSPECTED = 2, /* It is named like something that a rule makes. */
	AGE_DEVICE_CODE = 3,
	AGE_GENERATED = 4,
	AGE_OBJECT = 5,
	AGE_ARCHIVE = 6,
	AGE_LIBRARY = 7,
	AGE_PROGRAM = 8,
};
enum { HOUR = 3600 };

static enum age age_by_name(const char *name)
{
	static const struct {
		const char *ending;
		enum age age;
	} kinds[] = {{".ptx", AGE_DEVICE_CODE},	    {".cubin", AGE_DEVICE_CODE},
		     {".optixir", AGE_DEVICE_CODE}, {".gch", AGE_GENERATED},
		     {".pch", AGE_GENERATED},	    {".d", AGE_GENERATED},
		     {".fatbin", AGE_GENERATED},    {".o", AGE_OBJECT},
		     {".lo", AGE_OBJECT},	    {".bc", AGE_OBJECT},
		     {".mod", AGE_OBJECT},	    {".smod", AGE_OBJECT},
		     {".a", AGE_ARCHIVE},	    {".la", AGE_LIBRARY},
		     {".so", AGE_LIBRARY}};
	const char *ending = strrchr(name, '.');
	for (size_t i = 0; ending && i < COUNT(kinds); i++)
		if (same(ending, kinds[i].ending))
			return kinds[i].age;
	if (same(name, "config.status"))
		return AGE_GENERATED;
	return strstr(name, ".so.") ? AGE_LIBRARY : AGE_SOURCE;
}

static bool is_elf(const struct tree_entry *entry)
{
	/* A copy may have lost its modes, but a program's name seldom has an ending. */
	if (!(entry->st.st_mode & S_IXUSR) && strchr(entry->name, '.'))
		return false;
	char magic[SELFMAG];
	auto_close int fd =
		openat(entry->dir_fd, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static enum age age_of_compiled(const struct tree_entry *entry)
{
	enum age age = age_by_name(entry->name);
	return age == AGE_SOURCE && is_elf(entry) ? AGE_PROGRAM : age;
}

bool backdate_is_compiled(const struct tree_entry *entry)
{
	return S_ISREG(entry->st.st_mode) && age_of_compiled(entry) != AGE_SOURCE;
}

bool backdate_is_linked(const struct tree_entry *entry)
{
	return S_ISREG(entry->st.st_mode) && age_of_compiled(entry) >= AGE_LIBRARY;
}

static int set_time(const struct tree_entry *entry, time_t seconds, struct error *err)
{
	const struct timespec time = {.tv_sec = seconds};
	if (utimensat(entry->dir_fd, entry->name, (struct timespec[]){time, time},
		      AT_SYMLINK_NOFOLLOW) < 0)
		return fail_errno(err, "set the time of %s", entry->path);
	return 0;
}

/*
 * For some files, being old is not enough to be made anew. `ar r` keeps the members that it is not
 * given, `ln -s` refuses to make a link again, and a rule with no prerequisites does not run while
 * its target is there.
 */
static bool must_be_removed(const struct tree_entry *entry, const struct make_targets *targets)
{
	if (S_ISLNK(entry->st.st_mode)) {
		auto_free char *dir = path_dir(entry->path);
		auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
		return age_by_name(entry->name) == AGE_LIBRARY && target && !strchr(target, '/') &&
		       pathset_has(&targets->linked_dirs, dir);
	}
	if (!pathset_has(&targets->buildable, entry->path) || !backdate_is_compiled(entry))
		return false;
	return text_ends_with(entry->name, ".a") || !pathset_has(&targets->generated, entry->path);
}

static int remove_entry(const struct tree_entry *entry, struct error *err)
{
	const struct timespec time = {.tv_sec = TREE_EPOCH};
	if (unlinkat(entry->dir_fd, entry->name, 0) < 0 ||
	    futimens(entry->dir_fd, (struct timespec[]){time, time}) < 0)
		return fail_errno(err, "cannot remove %s", entry->path);
	return 0;
}

void backdate_evidence_clear(struct backdate_evidence *evidence)
{
	pathset_clear(&evidence->tracked_dirs);
	make_targets_clear(&evidence->targets);
	pathset_clear(&evidence->cmake_outputs);
}

static void add_folders_above(struct pathset *dirs, const char *path)
{
	auto_free char *dir = path_dir(path);
	for (; !pathset_has(dirs, dir); replace_text(&dir, path_dir(dir)))
		pathset_add(dirs, dir);
}

void backdate_gather(struct backdate_evidence *evidence, struct tree *source,
		     const struct strvec *paths, const struct leftovers *leftovers,
		     const struct pathset *tracked)
{
	*evidence = (struct backdate_evidence){.leftovers = leftovers, .tracked = tracked};
	if (!tracked)
		return;
	makefile_find_targets(&evidence->targets, source, paths);
	cmakelists_find_outputs(&evidence->cmake_outputs, source, paths, ".");
	strvec_each (path, paths)
		if (pathset_has(evidence->tracked, path))
			add_folders_above(&evidence->tracked_dirs, path);
}

/* A generated file that git tracks is shipped on purpose: its generator may be absent. */
static bool is_tracked(const struct backdate_evidence *evidence, const char *path)
{
	return !evidence->tracked || pathset_has(evidence->tracked, path) ||
	       pathset_has(&evidence->tracked_dirs, path);
}

static bool is_made_by_cython(const struct tree_entry *entry)
{
	return S_ISREG(entry->st.st_mode) &&
	       (text_ends_with(entry->name, ".c") || text_ends_with(entry->name, ".cpp")) &&
	       file_starts_with_at(entry->dir_fd, entry->name, "/* Generated by Cython");
}

static enum age age_of(const struct tree_entry *entry, const struct backdate_evidence *evidence)
{
	if (backdate_is_compiled(entry))
		return age_of_compiled(entry);
	if (S_ISREG(entry->st.st_mode) && leftovers_in_tree(evidence->leftovers, entry->path))
		return AGE_GENERATED;
	if (is_tracked(evidence, entry->path))
		return AGE_SOURCE;
	if (pathset_has(&evidence->targets.generated, entry->path) || is_made_by_cython(entry))
		return AGE_GENERATED;
	if (makefile_suspects(&evidence->targets, entry->path) ||
	    pathset_has(&evidence->cmake_outputs, entry->path))
		return AGE_SUSPECTED;
	bool is_checkout = pathset_has(&evidence->tracked_dirs, ".");
	return is_checkout ? AGE_UNTRACKED : AGE_SOURCE;
}

static time_t time_of(const struct tree_entry *entry, const struct backdate_evidence *evidence)
{
	enum age age = S_ISLNK(entry->st.st_mode) ? AGE_SOURCE : age_of(entry, evidence);
	return TREE_EPOCH - (time_t)age * HOUR;
}

struct backdating backdate_judge(const struct backdate_evidence *evidence,
				 const struct tree_entry *entry)
{
	return (struct backdating){.time = time_of(entry, evidence),
				   .is_left_out = !is_tracked(evidence, entry->path) &&
						  must_be_removed(entry, &evidence->targets)};
}

bool backdate_is_time_of_product(time_t time)
{
	return time < TREE_EPOCH - AGE_SUSPECTED * HOUR;
}

static int backdate_entry(const struct tree_entry *entry, void *evidence, struct error *err)
{
	time_t time = time_of(entry, evidence);
	return time == TREE_EPOCH ? 0 : set_time(entry, time, err);
}

int backdate_products(const char *dir, const struct strvec *paths,
		      const struct leftovers *leftovers, const struct pathset *tracked,
		      struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, dir, err) < 0)
		return -1;
	auto_clear(backdate_evidence) struct backdate_evidence evidence = {0};
	backdate_gather(&evidence, &tree, paths, leftovers, tracked);

	/* Removing comes first, since it changes the times of folders. */
	strvec_each (path, paths) {
		struct tree_entry entry;
		if (is_tracked(&evidence, path) || tree_find(&tree, path, &entry, err) != 0)
			continue;
		if (must_be_removed(&entry, &evidence.targets) && remove_entry(&entry, err) < 0)
			return -1;
	}
	return tree_walk(dir, backdate_entry, &evidence, err);
}

static int copy_folder_time(const struct tree_entry *entry, void *copy, struct error *err)
{
	struct tree_entry copied;
	if (!S_ISDIR(entry->st.st_mode) || entry->st.st_mtime >= TREE_EPOCH ||
	    tree_find(copy, entry->path, &copied, err) < 0)
		return 0;
	return set_time(&copied, entry->st.st_mtime, err);
}

int backdate_copy_folder_times(const char *from, const char *to, struct error *err)
{
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (tree_open(&copy, to, err) < 0)
		return -1;
	return tree_walk(from, copy_folder_time, &copy, err);
}

int backdate_fetched(const char *dir, struct error *err)
{
	auto_clear(strvec) struct strvec all = STRVEC_INIT;
	auto_clear(strvec) struct strvec kept = STRVEC_INIT;
	auto_clear(leftovers) struct leftovers leftovers = {0};
	if (tree_list(dir, &all, err) < 0)
		return -1;
	strvec_extend(&kept, &all);
	leftovers_remove(&leftovers, dir, &kept, NULL);
	/* Removing by path is safe here: no path that tree_list() gives leads through a link. */
	strvec_each (path, &all) {
		if (!pathset_has(&leftovers.left_out, path))
			continue;
		auto_free char *full = path_join(dir, path);
		if (tree_remove(full, err) < 0)
			return -1;
	}
	return backdate_products(dir, &kept, &leftovers, NULL, err);
}
