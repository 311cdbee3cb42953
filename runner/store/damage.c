#include "store/damage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/store.h"
#include "util/file.h"
#include "util/replace.h"
#include "util/text.h"

/* It holds empty files named AREA-NAME, whose times are the notes. */
#define DAMAGED ".cudabox-damaged"

static char *note_path(const char *store, const char *area, const char *name)
{
	auto_free char *entry = store_entry(area, name);
	return xasprintf("%s/" DAMAGED "/%s-%s", store, area, path_name(entry));
}

int damage_note(const struct settings *settings, const char *area, const char *name,
		struct error *err)
{
	auto_free char *path = note_path(settings->store, area, name);
	auto_free char *dir = path_dir(path);
	if (path_make_dirs(dir, err) < 0 || file_replace(path, "", 0, err) < 0)
		return -1;
	/* By our clock, since a file server's may differ from that of the builds. */
	const struct timespec now = {.tv_sec = time(NULL)};
	if (utimensat(AT_FDCWD, path, (struct timespec[]){now, now}, 0) < 0)
		return fail_errno(err, "cannot write %s", path);
	return 0;
}

void damage_await_next_second(void)
{
	for (time_t start = time(NULL); time(NULL) == start;)
		usleep(10 * 1000);
}

static bool has_notes(const char *store)
{
	auto_free char *dir = path_join(store, DAMAGED);
	return path_exists(dir);
}

bool damage_is_known(const struct settings *settings)
{
	return has_notes(settings->store) || (settings->shared && has_notes(settings->shared));
}

static time_t time_in(const char *store, const char *area, const char *name)
{
	struct stat st;
	auto_free char *path = note_path(store, area, name);
	return stat(path, &st) == 0 ? st.st_mtime : 0;
}

time_t damage_time(const struct settings *settings, const char *area, const char *name)
{
	time_t own = time_in(settings->store, area, name);
	time_t site = settings->shared ? time_in(settings->shared, area, name) : 0;
	return own > site ? own : site;
}
