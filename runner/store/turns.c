#include "store/turns.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/text.h"

#define TURNS ".cudabox-turns"
#define TOUCH_SECONDS 0.25
#define UNSAID_SECONDS 1.0 /* A shorter wait is not worth a line. */

/* A program that hangs may look busy, so there is an end to waiting even for a busy holder. */
enum { LONGEST_WAIT_SECONDS = 3600, HOLDER_LIMIT = 256 };

static char *path_of(const struct turns *turns, const char *name)
{
	return xasprintf("%s/" TURNS "/%s", turns->store->settings->store, name);
}

struct turns turns_open(const struct store *store)
{
	struct error ignored = ERROR_INIT;
	struct turns turns = {.store = store, .fd = -1};
	struct utsname host;
	uname(&host);
	auto_free char *who = xasprintf("process %d on %s", (int)getpid(), host.nodename);
	auto_free char *dir = path_of(&turns, "");
	turns.path = path_join(store->scratch.path, "turns-XXXXXX");
	auto_close int fd = mkostemp(turns.path, O_CLOEXEC);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && path_make_dirs(dir, &ignored) == 0 &&
	    file_write_fd(fd, who, strlen(who), &ignored) == 0)
		turns.fd = take_fd(&fd);
	return turns;
}

static bool is_link_to(const char *path, int fd)
{
	struct stat named, opened;
	return lstat(path, &named) == 0 && fstat(fd, &opened) == 0 &&
	       named.st_ino == opened.st_ino && named.st_dev == opened.st_dev;
}

static bool has_stalled(const struct turns *turns, int holder_fd)
{
	struct stat st;
	if (turns->waiting_since && clock_now() - turns->waiting_since > LONGEST_WAIT_SECONDS)
		return true;
	return fstat(holder_fd, &st) < 0 ||
	       labs(time(NULL) - st.st_mtime) > turns->store->settings->timeout;
}

enum holder { HOLDER_AT_WORK, HOLDER_GONE, HOLDER_UNKNOWN };

/* Removes the turn if its holder has died or stalls. */
static enum holder check_holder(struct turns *turns, const char *path)
{
	auto_close int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? HOLDER_GONE : HOLDER_UNKNOWN;
	/* Having a dead holder's lock also keeps a second waiter from removing our new turn. */
	bool is_alive = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	if (is_alive && !has_stalled(turns, fd)) {
		char who[HOLDER_LIMIT];
		ssize_t length = read(fd, who, sizeof(who));
		replace_text(&turns->holder, xstrndup(who, length > 0 ? length : 0));
		return HOLDER_AT_WORK;
	}
	if (is_link_to(path, fd) && unlink(path) < 0 && errno != ENOENT)
		return HOLDER_UNKNOWN;
	return HOLDER_GONE;
}

bool turns_take(struct turns *turns, const char *name)
{
	auto_free char *path = path_of(turns, name);
	if (turns->fd < 0 || is_link_to(path, turns->fd))
		return true;
	enum holder holder;
	while ((holder = check_holder(turns, path)) == HOLDER_GONE) {
		turns_keep(turns);
		if (link(turns->path, path) == 0 || errno != EEXIST)
			return true;
	}
	return holder == HOLDER_UNKNOWN;
}

void turns_give_back(const struct turns *turns, const char *name)
{
	auto_free char *path = path_of(turns, name);
	if (is_link_to(path, turns->fd))
		unlink(path);
}

void turns_keep(struct turns *turns)
{
	if (turns->fd < 0 || clock_now() - turns->touched < TOUCH_SECONDS)
		return;
	turns->touched = clock_now();
	futimens(turns->fd, NULL);
}

void turns_clear(struct turns *turns)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_of(turns, "");
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (turns->fd >= 0)
		path_list_at(AT_FDCWD, dir, &names, &ignored);
	/* What killed runs have left goes too. */
	strvec_each (name, &names) {
		auto_free char *path = path_of(turns, name);
		turns_give_back(turns, name);
		check_holder(turns, path);
	}
	cleanup_close(&turns->fd);
	unlink(turns->path);
	cleanup_free(&turns->path);
	cleanup_free(&turns->holder);
}

void turns_say_waiting(struct turns *turns, const char *what)
{
	if (!turns->holder)
		return;
	if (!turns->waiting_since)
		turns->waiting_since = clock_now();
	auto_free char *text = xasprintf("  wait       for another cudabox (%s), which is %s",
					 turns->holder, what);
	if (turns->has_said) {
		console_progress("%s", text);
	} else if (clock_now() - turns->waiting_since >= UNSAID_SECONDS) {
		console_line("%s", text);
		turns->has_said = true;
	}
}

int turns_run(const struct store *store, const struct strvec *names, const char *what,
	      worker_main *run, void *argument, struct error *err)
{
	auto_clear(turns) struct turns turns = turns_open(store);
	strvec_each (name, names) {
		while (!turns_take(&turns, name)) {
			if (interrupt_check(err) < 0)
				return -1;
			turns_keep(&turns);
			turns_say_waiting(&turns, what);
			usleep(INTERRUPT_POLL_MS * 1000);
		}
	}
	auto_clear(workers) struct workers workers = WORKERS_INIT;
	if (workers_start(&workers, run, argument, NULL, err) < 0)
		return -1;
	while (workers.count) {
		struct worker_event event;
		turns_keep(&turns);
		if (workers_attend(&workers, &event, err) < 0)
			return -1;
	}
	return 0;
}
