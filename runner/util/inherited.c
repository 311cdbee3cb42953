#include "util/inherited.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/strvec.h"

/* Those that interrupt_catch() sets. */
static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD};

static struct {
	struct strvec variables;
	mode_t umask;
	struct sigaction actions[COUNT(signals)];
	bool is_closed[STDERR_FILENO + 1];
} saved;

void inherited_save(void)
{
	for (char **variable = environ; *variable; variable++)
		strvec_push(&saved.variables, *variable);
	saved.umask = umask(0);
	umask(saved.umask);
	for (size_t i = 0; i < COUNT(signals); i++)
		sigaction(signals[i], NULL, &saved.actions[i]);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		saved.is_closed[fd] = fcntl(fd, F_GETFD) < 0;
}

void inherited_restore(void)
{
	clearenv();
	for (size_t i = 0; i < saved.variables.count; i++)
		putenv(saved.variables.items[i]);
	umask(saved.umask);
	for (size_t i = 0; i < COUNT(signals); i++)
		sigaction(signals[i], &saved.actions[i], NULL);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (saved.is_closed[fd])
			fcntl(fd, F_SETFD, FD_CLOEXEC);
}
