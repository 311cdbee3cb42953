#include "store/hold.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"
#include "util/interrupt.h"
#include "util/replace.h"
#include "util/text.h"
#include "util/tree.h"

/* In a home. */
#define CELL_LINK "cell" /* To the cell's folder. It also proves that cudabox made the home. */
#define LOCK_FILE "lock"
#define CONTENTS "links-" /* A digest follows. A hold is a link to such a folder. */
/* In such a folder. */
#define ENTRIES_FILE "entries"
/* After a hold's name and a dot. */
#define NAMED "named"
#define RAN_ON "ran-on-" /* A host's name follows. */

enum { NAME_DIGITS = 16, TEXT_LIMIT = 1 << 24, DAY = 24 * 3600 };
/* Whether a program still runs on another host cannot be seen from here. */
enum { OTHER_HOST_SECONDS = 14 * DAY };
/* A cell's folder that was removed may be built again, while a shell still has its hold. */
enum { DORMANT_SECONDS = 90 * DAY };

void hold_links_put(struct hold_links *links, const char *name, const char *target)
{
	array_each (link, links)
		if (same(link->name, name))
			return;
	*array_push(links) = (struct hold_link){xstrdup(name), xstrdup(target)};
}

void hold_links_put_file(struct hold_links *links, const char *name, const char *text)
{
	strvec_set(&links->files, name, text);
}

void hold_links_extend(struct hold_links *links, const struct hold_links *more)
{
	array_each (link, more)
		hold_links_put(links, link->name, link->target);
	strvec_extend(&links->files, &more->files);
}

bool hold_links_are_empty(const struct hold_links *links)
{
	return !links->count && !links->files.count;
}

void hold_links_clear(struct hold_links *links)
{
	strvec_clear(&links->files);
	array_each (link, links) {
		cleanup_free(&link->name);
		cleanup_free(&link->target);
	}
	cleanup_free(&links->items);
	links->count = 0;
}

static struct short_text short_name(struct sha256 digest)
{
	struct short_text name = {""};
	memcpy(name.text, digest.hex, NAME_DIGITS);
	return name;
}

static bool is_short_name(const char *name)
{
	return strlen(name) == NAME_DIGITS && text_is_made_of(name, HEX_DIGITS);
}

static struct short_text name_of(const struct hold_links *links)
{
	struct digest digest = DIGEST_INIT;
	array_each (link, links) {
		digest_add_field(&digest, link->name);
		digest_add_field(&digest, link->target);
	}
	strvec_each (file, &links->files)
		digest_add_field(&digest, file);
	return short_name(digest_finish(&digest));
}

char *hold_home(const struct settings *settings, const char *folder)
{
	return store_own_path(settings, STORE_RUNTIMES,
			      short_name(digest_of(folder, strlen(folder))).text);
}

static int open_lock(const char *home)
{
	auto_free char *path = path_join(home, LOCK_FILE);
	return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
}

static bool try_lock(int fd)
{
	return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

int hold_lock_home(const struct settings *settings, const char *folder, struct error *err)
{
	auto_free char *home = hold_home(settings, folder);
	auto_free char *cell = path_join(home, CELL_LINK);
	for (;;) {
		if (path_make_own_dir(settings->store, err) < 0 || path_make_dirs(home, err) < 0)
			return -1;
		auto_close int fd = open_lock(home);
		if (fd < 0 && errno != ENOENT)
			return fail_errno(err, "cannot write in %s", home);
		/* gc may have removed the home meanwhile, and with it this lock. */
		struct stat st;
		if (fd >= 0 && try_lock(fd) && fstat(fd, &st) == 0 && st.st_nlink) {
			if (symlink(folder, cell) < 0 && errno != EEXIST)
				return fail_errno(err, "cannot write in %s", home);
			return take_fd(&fd);
		}
		if (interrupt_check(err) < 0)
			return -1;
		usleep(10 * 1000);
	}
}

char *hold_path(const char *home, const struct hold_links *links)
{
	return path_join(home, name_of(links).text);
}

bool hold_has(const char *hold, const struct hold_links *links)
{
	auto_free char *target = path_read_link_at(AT_FDCWD, hold);
	if (!target || !same(text_after(target, CONTENTS), name_of(links).text))
		return false;
	array_each (link, links) {
		auto_free char *path = path_join(hold, link->name);
		if (access(path, F_OK) < 0)
			return false;
	}
	return true;
}

static int write_file(struct tree *tree, const char *file, struct error *err)
{
	auto_free char *name = xstrndup(file, strcspn(file, "="));
	const char *text = file + strlen(name) + 1;
	const struct stat like = {.st_mode = text_after(text, "#!") ? 0755 : 0644,
				  .st_mtime = TREE_EPOCH};
	return tree_put_bytes(tree, name, text, strlen(text), &like, err);
}

static int write_contents(const char *dir, const struct hold_links *links,
			  const struct strvec *entries, struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_create(&tree, dir, err) < 0)
		return -1;
	array_each (link, links)
		if (tree_put_symlink(&tree, link->name, link->target, err) < 0)
			return -1;
	strvec_each (file, &links->files)
		if (write_file(&tree, file, err) < 0)
			return -1;
	auto_free char *text = strvec_join(entries, "\n");
	return tree_put_text(&tree, ENTRIES_FILE, text, err);
}

int hold_set(const char *hold, const struct hold_links *links, const struct strvec *entries,
	     struct error *err)
{
	auto_free char *home = path_dir(hold);
	auto_clear(scratch) struct scratch scratch = SCRATCH_INIT;
	if (scratch_open(&scratch, home, NULL, err) < 0)
		return -1;
	auto_free char *name = xasprintf(CONTENTS "%s", name_of(links).text);
	auto_free char *staged = path_join(scratch.path, name);
	auto_free char *contents = path_join(home, name);
	auto_free char *staged_hold = path_join(scratch.path, "hold");
	if (write_contents(staged, links, entries, err) < 0)
		return fail_wrap(err, "%s", staged);
	bool is_there = rename(staged, contents) == 0 || path_is_dir(contents);
	if (!is_there || symlink(name, staged_hold) < 0 || rename(staged_hold, hold) < 0)
		return fail_errno(err, "cannot write in %s", home);
	return 0;
}

char *hold_companion(const char *hold, const char *suffix)
{
	return xasprintf("%s.%s", hold, suffix);
}

static char *own_host(void)
{
	struct utsname host;
	uname(&host);
	return xstrndup(host.nodename, strcspn(host.nodename, "/"));
}

int hold_mark_running(const char *hold)
{
	auto_free char *host = own_host();
	auto_free char *mark = xasprintf("%s." RAN_ON "%s", hold, host);
	int fd = open(mark, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
	if (fd < 0)
		return -1;
	/* The lock ends with the exec. From then on, gc finds the program by its environment. */
	flock(fd, LOCK_SH);
	futimens(fd, NULL);
	return fd;
}

int hold_name(const char *hold, const char *text, struct error *err)
{
	auto_free char *mark = hold_companion(hold, NAMED);
	return file_replace(mark, text, strlen(text), err);
}

static char *read_text(const char *path)
{
	struct error ignored = ERROR_INIT;
	struct strbuf text = STRBUF_INIT;
	file_read(path, TEXT_LIMIT, &text, &ignored);
	return strbuf_take(&text);
}

char *hold_read_name(const char *hold)
{
	auto_free char *mark = hold_companion(hold, NAMED);
	return read_text(mark);
}

static void list_names(const char *dir, struct strvec *names)
{
	struct error ignored = ERROR_INIT;
	path_list_at(AT_FDCWD, dir, names, &ignored);
}

/* The hold that a file in a home is or belongs to; NULL for any other file. */
static char *hold_of(const char *home, const char *name)
{
	auto_free char *stem = xstrndup(name, strcspn(name, "."));
	return is_short_name(stem) ? path_join(home, stem) : NULL;
}

void hold_list_named(const char *home, struct strvec *holds)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_names(home, &names);
	strvec_each (name, &names) {
		auto_free char *hold = hold_of(home, name);
		if (hold && same(name + NAME_DIGITS, "." NAMED))
			strvec_push(holds, hold);
	}
}

static bool is_younger(const char *path, time_t seconds)
{
	struct stat st;
	return lstat(path, &st) == 0 && time(NULL) - st.st_mtime < seconds;
}

/* Its path up to the home is left out, since the store may be reached by several. */
static bool is_in_some_environment(const char *hold)
{
	auto_free char *home = path_dir(hold);
	auto_free char *end = xasprintf("/%s/%s/", path_name(home), path_name(hold));
	auto_clear(strvec) struct strvec pids = STRVEC_INIT;
	list_names("/proc", &pids);
	strvec_each (pid, &pids) {
		struct error ignored = ERROR_INIT;
		auto_free char *path = xasprintf("/proc/%s/environ", pid);
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		if (text_is_made_of(pid, DIGITS) &&
		    file_read(path, TEXT_LIMIT, &text, &ignored) == 0 &&
		    memmem(text.data, text.len, end, strlen(end)))
			return true;
	}
	return false;
}

static bool may_be_running(const char *hold, const char *mark, const char *host)
{
	auto_free char *own = own_host();
	if (!same(host, own))
		return is_younger(mark, OTHER_HOST_SECONDS);
	auto_close int fd = open(mark, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	bool is_starting = fd >= 0 && !try_lock(fd);
	cleanup_close(&fd);
	return is_starting || is_in_some_environment(hold);
}

/* A run takes the folder away for a moment when it swaps a new build in, so this looks twice. */
static bool cell_exists(const char *folder)
{
	if (path_is_dir(folder))
		return true;
	auto_free char *parent = path_dir(folder);
	if (path_is_dir(parent))
		usleep(50 * 1000);
	return path_is_dir(folder);
}

static void list_entries(const char *hold, struct strvec *entries)
{
	auto_free char *path = path_join(hold, ENTRIES_FILE);
	auto_free char *text = read_text(path);
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, text, "\n");
	strvec_each (line, &lines)
		strvec_push_owned(entries, xstrndup(line, strcspn(line, " ")));
}

struct home {
	char *path;
	char *folder;
	struct strvec names;
};

static void home_clear(struct home *home)
{
	cleanup_free(&home->path);
	cleanup_free(&home->folder);
	strvec_clear(&home->names);
}

/* False if cudabox did not make it. */
static bool home_read(struct home *home, const struct settings *settings, const char *name)
{
	home->path = store_own_path(settings, STORE_RUNTIMES, name);
	auto_free char *cell = path_join(home->path, CELL_LINK);
	home->folder = path_read_link_at(AT_FDCWD, cell);
	auto_free char *expected = home->folder ? hold_home(settings, home->folder) : NULL;
	if (!same(home->path, expected))
		return false;
	list_names(home->path, &home->names);
	return true;
}

static void list_homes(const struct settings *settings, struct strvec *names)
{
	auto_free char *dir = path_join(settings->store, STORE_RUNTIMES);
	list_names(dir, names);
}

/* Whether a file in the home is a mark that holds now. `*host` is as in struct holder. */
static bool is_live_mark(const struct home *home, const char *name, const char **host)
{
	auto_free char *hold = hold_of(home->path, name);
	if (!hold)
		return false;
	auto_free char *mark = path_join(home->path, name);
	*host = text_after(name + NAME_DIGITS, "." RAN_ON);
	if (*host)
		return may_be_running(hold, mark, *host);
	return same(name + NAME_DIGITS, "." NAMED) && cell_exists(home->folder);
}

void hold_list_holders(const struct settings *settings, struct holders *holders)
{
	auto_clear(strvec) struct strvec homes = STRVEC_INIT;
	list_homes(settings, &homes);
	strvec_each (home_name, &homes) {
		auto_clear(home) struct home home = {0};
		if (!home_read(&home, settings, home_name))
			continue;
		strvec_each (name, &home.names) {
			const char *host;
			if (!is_live_mark(&home, name, &host))
				continue;
			struct holder *holder = array_push(holders);
			holder->folder = xstrdup(home.folder);
			holder->host = xstrdup(host);
			auto_free char *hold = hold_of(home.path, name);
			list_entries(hold, &holder->entries);
		}
	}
}

void holders_clear(struct holders *holders)
{
	array_each (holder, holders) {
		cleanup_free(&holder->folder);
		cleanup_free(&holder->host);
		strvec_clear(&holder->entries);
	}
	cleanup_free(&holders->items);
	holders->count = 0;
}

static int check_link(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)context;
	if (faccessat(entry->dir_fd, entry->name, F_OK, 0) < 0)
		return fail_errno(err, "%s", entry->path);
	return 0;
}

/* `exec` takes such a hold without the home's lock, so it must stay. */
static bool is_usable(const struct home *home, const char *hold)
{
	struct error dangling = ERROR_INIT;
	auto_free char *contents = path_absolute(hold);
	return tree_walk(contents, check_link, NULL, &dangling) == 0 && cell_exists(home->folder);
}

/* Pushes the holds that are to stay, and the folders that they lead to. */
static void list_kept(const struct home *home, struct strvec *kept)
{
	strvec_each (name, &home->names) {
		auto_free char *hold = hold_of(home->path, name);
		if (!hold || strvec_has(kept, hold))
			continue;
		const char *host;
		auto_free char *named = hold_companion(hold, NAMED);
		if (!is_younger(named, DORMANT_SECONDS) && !is_usable(home, hold) &&
		    !is_live_mark(home, name, &host))
			continue;
		strvec_push(kept, hold);
		auto_free char *target = path_read_link_at(AT_FDCWD, hold);
		if (target)
			strvec_push_owned(kept, path_join(home->path, target));
	}
}

static void tidy(struct home *home)
{
	auto_close int lock = open_lock(home->path);
	if (lock < 0 || !try_lock(lock))
		return;
	strvec_clear(&home->names);
	list_names(home->path, &home->names);
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec kept = STRVEC_INIT;
	list_kept(home, &kept);
	strvec_each (name, &home->names) {
		auto_free char *path = path_join(home->path, name);
		auto_free char *hold = hold_of(home->path, name);
		bool is_of_a_hold = hold || text_after(name, CONTENTS);
		bool is_proof_or_lock = same(name, CELL_LINK) || same(name, LOCK_FILE);
		bool goes = kept.count ? is_of_a_hold && !strvec_has(&kept, hold ? hold : path)
				       : !is_proof_or_lock;
		if (goes)
			tree_remove(path, &ignored);
	}
	if (kept.count)
		return;
	/* The lock goes last, so that whoever takes a new one finds an empty home. */
	auto_free char *cell = path_join(home->path, CELL_LINK);
	auto_free char *lock_path = path_join(home->path, LOCK_FILE);
	unlink(cell);
	unlink(lock_path);
	cleanup_close(&lock);
	rmdir(home->path);
}

void hold_forget(const struct settings *settings)
{
	auto_clear(strvec) struct strvec homes = STRVEC_INIT;
	list_homes(settings, &homes);
	strvec_each (name, &homes) {
		auto_clear(home) struct home home = {0};
		if (home_read(&home, settings, name))
			tidy(&home);
	}
}
