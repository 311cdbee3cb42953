/*
 * Cells that need the same object at once compile it once. The first to start holds a lock on a
 * file named for the command, and writes there what it reads. The others follow that file. They
 * stop waiting as soon as it names something that is different for them, such as another Python's
 * header.
 */
#include "cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spelling.h"

#define RUNNING_DIR RUN_DIR "/running"

enum { POLL_MICROSECONDS = 20000, PIECE = 1 << 16 };

/* The lock ends with this process, and its children do not inherit it. */
static bool try_lock(int fd)
{
	return fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

static bool is_held(int fd)
{
	struct flock lock = {.l_type = F_WRLCK};
	return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Reads on from `offset`. Each word is a state, a line break and a use. */
static bool agrees_so_far(int fd, off_t *offset)
{
	static char piece[PIECE];
	for (;;) {
		ssize_t length = pread(fd, piece, sizeof(piece), *offset);
		const char *last = length > 0 ? memrchr(piece, '\0', length) : NULL;
		if (!last)
			return true;
		for (char *word = piece; word < last; word += strlen(word) + 1) {
			const char *use = strchr(word, '\n');
			const char *state = use ? use_state(spelling_own(use + 1)) : NULL;
			if (!state || strncmp(word, state, use - word) != 0)
				return false;
		}
		*offset += last + 1 - piece;
	}
}

/* Returns whether the holder has ended, having read nothing that is different here. */
static bool follow_holder(int fd)
{
	for (off_t offset = 0;; usleep(POLL_MICROSECONDS)) {
		bool has_ended = !is_held(fd);
		if (!agrees_so_far(fd, &offset))
			return false;
		if (has_ended)
			return true;
	}
}

const char *running_join(const char *command_hash)
{
	mkdir(RUNNING_DIR, 0700);
	/* Compiles that differ from the first may yet be like one another. */
	for (int kind = 0;; kind++) {
		const char *path = format(RUNNING_DIR "/%s.%d", command_hash, kind);
		int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
		if (fd < 0)
			return NULL;
		if (try_lock(fd))
			return ftruncate(fd, 0) == 0 ? path : NULL;
		/* Without file locks, nobody seems to hold it, and so nobody waits. */
		bool has_waited = follow_holder(fd);
		close(fd);
		if (has_waited)
			return NULL;
	}
}

static void tell(const char *progress, const char *word)
{
	struct words words = {0};
	words_add(&words, word);
	if (progress)
		words_append(progress, &words);
}

void running_tell(const char *progress, const char *use, const char *state)
{
	tell(progress, format("%s\n%s", state, spelling_neutral(use)));
}

void running_give_up(const char *progress)
{
	tell(progress, "nothing");
}
