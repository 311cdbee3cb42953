#include "slots.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"
#include "timeline.h"

/* A compile is taken to reach its full size within this time. */
#define GROWING_SECONDS 20.0
/* It is never done growing: between two of its programs, such as cicc and ptxas, it is small. */
#define MOST_GROWN 0.75

/* Nobody rings the bell when a holder is killed, or when memory becomes free. */
enum { LOOK_AGAIN_MS = 200 };

/* The bytes to lock. Each slot has two: one for holding it, and one for hoping. */
enum { TRIAL, GATE, QUEUED, SHARING, FIRST_SLOT };

/* The file holds the expected memory, and then one of these for each slot. */
struct holder {
	double since;
	int64_t threads;
};

static off_t held_byte(int slot)
{
	return FIRST_SLOT + 2 * slot;
}

static off_t hope_byte(int slot)
{
	return held_byte(slot) + 1;
}

static off_t holder_offset(int slot)
{
	return (off_t)(sizeof(uint64_t) + slot * sizeof(struct holder));
}

static bool lock(const struct slots *slots, int how, short type, off_t byte)
{
	struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
	while (fcntl(slots->fd, how, &range) < 0)
		if (errno != EINTR)
			return false;
	return true;
}

/* Another process that has locked the byte: -1 if there is none, and 0 if it is in another box. */
static pid_t locker_of(const struct slots *slots, off_t byte)
{
	struct flock range = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
	if (fcntl(slots->fd, F_GETLK, &range) < 0 || range.l_type == F_UNLCK)
		return -1;
	return range.l_pid > 0 ? range.l_pid : 0;
}

bool slots_open(struct slots *slots, const char *folder, int count)
{
	const char *bell = format("%s/bell", folder);
	mkfifo(bell, 0600);
	*slots = (struct slots){
		.count = count,
		.fd = open(format("%s/slots", folder), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
		.bell = open(bell, O_RDWR | O_NONBLOCK | O_CLOEXEC),
		.is_ours = memset(allocate(count * sizeof(bool)), 0, count * sizeof(bool)),
	};
	if (lock(slots, F_SETLK, F_RDLCK, TRIAL))
		return true;
	slots_close(slots);
	return false;
}

void slots_close(struct slots *slots)
{
	if (slots->fd >= 0)
		close(slots->fd);
	if (slots->bell >= 0)
		close(slots->bell);
}

static pid_t parent_of(pid_t pid)
{
	return (pid_t)number_in(format("/proc/%d/status", pid), "PPid:");
}

bool slots_held_by_ancestor(const struct slots *slots)
{
	struct words holders = {0};
	for (int slot = 0; slot < slots->count; slot++) {
		pid_t holder = locker_of(slots, held_byte(slot));
		if (holder > 0)
			words_add(&holders, format("%d", holder));
	}
	for (pid_t pid = getppid(); holders.count && pid > 1; pid = parent_of(pid)) {
		const char *ancestor = format("%d", pid);
		for (size_t i = 0; i < holders.count; i++)
			if (strcmp(holders.items[i], ancestor) == 0)
				return true;
	}
	return false;
}

struct census slots_census(const struct slots *slots)
{
	struct census census = {0};
	double now = timeline_now();
	for (int slot = 0; slot < slots->count; slot++) {
		if (locker_of(slots, held_byte(slot)) < 0)
			continue;
		census.held++;
		if (locker_of(slots, hope_byte(slot)) >= 0)
			census.hopeful++;
		struct holder holder;
		if (pread(slots->fd, &holder, sizeof(holder), holder_offset(slot)) !=
		    sizeof(holder))
			continue;
		double grown = (now - holder.since) / GROWING_SECONDS;
		census.young += (double)holder.threads * (1 - MIN(MAX(grown, 0), MOST_GROWN));
	}
	return census;
}

void slots_queue(const struct slots *slots)
{
	lock(slots, F_SETLK, F_RDLCK, QUEUED);
	lock(slots, F_SETLKW, F_WRLCK, GATE);
}

void slots_leave_queue(const struct slots *slots)
{
	lock(slots, F_SETLK, F_UNLCK, QUEUED);
	lock(slots, F_SETLK, F_UNLCK, GATE);
}

bool slots_have_queue(const struct slots *slots)
{
	return locker_of(slots, QUEUED) >= 0;
}

void slots_await_change(const struct slots *slots)
{
	struct pollfd bell = {.fd = slots->bell, .events = POLLIN};
	char rings[4096];
	if (poll(&bell, 1, LOOK_AGAIN_MS) > 0 && read(slots->bell, rings, sizeof(rings)) <= 0)
		poll(NULL, 0, LOOK_AGAIN_MS);
}

/* What is written here only informs a guess, so a full disk is no reason to stop. */
static void put(int fd, const void *bytes, size_t length, off_t offset)
{
	ssize_t written = offset < 0 ? write(fd, bytes, length) : pwrite(fd, bytes, length, offset);
	(void)written;
}

bool slots_take(struct slots *slots, int threads)
{
	for (int slot = 0; slot < slots->count; slot++) {
		if (slots->is_ours[slot] || !lock(slots, F_SETLK, F_WRLCK, held_byte(slot)))
			continue;
		slots->is_ours[slot] = true;
		const struct holder holder = {timeline_now(), threads};
		put(slots->fd, &holder, sizeof(holder), holder_offset(slot));
		return true;
	}
	return false;
}

void slots_hope(const struct slots *slots, bool hopes)
{
	for (int slot = 0; slot < slots->count; slot++)
		if (slots->is_ours[slot])
			lock(slots, F_SETLK, hopes ? F_WRLCK : F_UNLCK, hope_byte(slot));
}

void slots_begin_sharing(const struct slots *slots)
{
	lock(slots, F_SETLKW, F_WRLCK, SHARING);
}

void slots_end_sharing(const struct slots *slots)
{
	lock(slots, F_SETLK, F_UNLCK, SHARING);
}

void slots_give_back(struct slots *slots)
{
	for (int slot = 0; slot < slots->count; slot++) {
		if (slots->is_ours[slot])
			lock(slots, F_SETLK, F_UNLCK, held_byte(slot));
		slots->is_ours[slot] = false;
	}
	if (slots_have_queue(slots))
		put(slots->bell, "", 1, -1);
}

uint64_t slots_expected_memory(const struct slots *slots)
{
	uint64_t bytes = 0;
	return pread(slots->fd, &bytes, sizeof(bytes), 0) == sizeof(bytes) ? bytes : 0;
}

void slots_expect_memory(const struct slots *slots, uint64_t bytes)
{
	put(slots->fd, &bytes, sizeof(bytes), 0);
}
