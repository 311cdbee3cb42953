#include "install/turn.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "install/kept.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

/* Any other failure is a file system without locks. */
static bool is_held_by_another(int fd)
{
	return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

int turn_take(struct turn *turn, const struct target *target, struct error *err)
{
	auto_free char *dir = kept_environment_dir(target, err);
	if (!dir || path_make_dirs(dir, err) < 0)
		return -1;
	auto_free char *path = path_join(dir, ".turn");
	turn->kept_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	/* A recipe holds its source's URL as the user gave it, with any password. */
	if (turn->kept_fd < 0 || chmod(dir, 0700) < 0)
		return fail_errno(err, "cannot write to %s", dir);
	turn->prefix_fd = open(target->prefix, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (turn->prefix_fd < 0)
		return fail_errno(err, "cannot read %s", target->prefix);
	bool has_said = false;
	while (is_held_by_another(turn->kept_fd) || is_held_by_another(turn->prefix_fd)) {
		if (!has_said)
			console_line("  wait       for another install into %s", target->prefix);
		has_said = true;
		usleep(INTERRUPT_POLL_MS * 1000);
		if (interrupt_check(err) < 0)
			return -1;
	}
	return 0;
}

json_t *turn_install(const struct turn *turn, const struct target *target, json_t *arguments,
		     struct error *err)
{
	/*
	 * A lock lasts for as long as any process has its file open. The scratch folder has the
	 * copies to put back, and without its lock, the next cudabox would sweep it.
	 */
	const int locks[] = {turn->kept_fd, turn->prefix_fd, target->store->scratch.lock_fd};
	for (size_t i = 0; i < COUNT(locks); i++)
		fcntl(locks[i], F_SETFD, 0);
	json_t *answer = target_ask(target, "install", arguments, err);
	for (size_t i = 0; i < COUNT(locks); i++)
		fcntl(locks[i], F_SETFD, FD_CLOEXEC);
	return answer;
}

void turn_clear(struct turn *turn)
{
	cleanup_close(&turn->prefix_fd);
	cleanup_close(&turn->kept_fd);
}
