#include "dev/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "dev/files.h"
#include "util/file.h"
#include "util/text.h"

#define NOTE "watched.json"

/* Events gather in between, which spares the worker a wakeup for each. */
enum { PAUSE_MS = 5, BUFFER_BYTES = 1 << 16 };

struct watcher {
	const char *dir, *spool;
	int fd;
	int stop_fds[2];
	json_t *folders; /* The number of a watch -> its path. */
	json_t *uses;
};

static int add_watch(const struct watcher *watcher, const char *path, struct error *err)
{
	auto_free char *full = path_join(watcher->dir, path);
	int number = inotify_add_watch(watcher->fd, full, IN_OPEN | IN_MOVED_FROM | IN_DONT_FOLLOW);
	if (number < 0)
		return fail_errno(err, "cannot watch %s", full);
	auto_free char *key = xasprintf("%d", number);
	json_object_set_new(watcher->folders, key, json_string_nocheck(path));
	return 0;
}

static int list_folder(const struct tree_entry *entry, void *paths, struct error *err)
{
	(void)err;
	if (!S_ISDIR(entry->st.st_mode) || files_is_build_tree(entry))
		return TREE_SKIP;
	strvec_push(paths, entry->path);
	return same(entry->name, ".git") ? TREE_SKIP : 0;
}

static int note_event(const struct watcher *watcher, const struct inotify_event *event,
		      struct error *err)
{
	if (event->mask & IN_Q_OVERFLOW)
		return fail(err, "too many files were opened at once");
	auto_free char *key = xasprintf("%d", event->wd);
	const char *dir = json_get_text(watcher->folders, key);
	auto_free char *path = event->len ? path_join(dir, event->name) : xstrdup(dir);
	auto_free char *name = json_name(path);
	if (event->mask & IN_MOVED_FROM)
		json_set_text(watcher->uses, name, WATCH_MOVED);
	else if ((event->mask & IN_OPEN) && !json_object_get(watcher->uses, name))
		json_set_text(watcher->uses, name, WATCH_OPENED);
	return 0;
}

static int read_events(const struct watcher *watcher, struct error *err)
{
	_Alignas(struct inotify_event) char buffer[BUFFER_BYTES];
	for (ssize_t got; (got = read(watcher->fd, buffer, sizeof(buffer))) > 0;) {
		for (const char *at = buffer; at < buffer + got;) {
			const struct inotify_event *event = (const struct inotify_event *)at;
			if (note_event(watcher, event, err) < 0)
				return -1;
			at += sizeof(*event) + event->len;
		}
	}
	return errno == EAGAIN ? 0 : fail_errno(err, "cannot watch %s", watcher->dir);
}

static int reader_main(void *argument, struct error *err)
{
	struct watcher *watcher = argument;
	cleanup_close(&watcher->stop_fds[1]);
	struct pollfd polls[] = {{.fd = watcher->stop_fds[0]},
				 {.fd = watcher->fd, .events = POLLIN}};
	for (bool is_last = false; !is_last;) {
		poll(polls, COUNT(polls), -1);
		is_last = poll(polls, 1, PAUSE_MS) > 0;
		if (read_events(watcher, err) < 0)
			return -1;
	}
	return files_put_json(watcher->spool, NOTE, watcher->uses, err);
}

static int start_reader(struct watch *watch, struct watcher *watcher, struct error *err)
{
	/* They are listed first, or the listing itself would be seen. */
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	strvec_push(&paths, ".");
	if (files_walk(watcher->dir, list_folder, &paths, err) < 0)
		return -1;
	strvec_each (path, &paths)
		if (add_watch(watcher, path, err) < 0)
			return -1;
	if (pipe2(watcher->stop_fds, O_CLOEXEC) < 0)
		return fail_errno(err, "cannot make a pipe");
	auto_close int stop_reader = watcher->stop_fds[0];
	watch->stop_fd = watcher->stop_fds[1];
	return workers_start(&watch->reader, reader_main, watcher, NULL, err);
}

void watch_start(struct watch *watch, const char *dir, const char *spool)
{
	struct error unwatchable = ERROR_INIT;
	auto_close int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	auto_json json_t *folders = json_object();
	auto_json json_t *uses = json_object();
	struct watcher watcher = {
		.dir = dir, .spool = spool, .fd = fd, .folders = folders, .uses = uses};
	watch->note = path_join(spool, NOTE);
	if (fd >= 0)
		start_reader(watch, &watcher, &unwatchable);
}

json_t *watch_finish(struct watch *watch)
{
	struct error ignored = ERROR_INIT;
	struct worker_event event = {0};
	cleanup_close(&watch->stop_fd);
	while (watch->reader.count)
		if (workers_wait(&watch->reader, &event, &ignored) < 0)
			return NULL;
	return event.news == WORKER_DONE ? json_read(watch->note, &ignored) : NULL;
}

void watch_clear(struct watch *watch)
{
	cleanup_close(&watch->stop_fd);
	workers_clear(&watch->reader);
	if (watch->note)
		unlink(watch->note);
	cleanup_free(&watch->note);
}
