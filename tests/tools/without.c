/* without ERRNO CALL,CALL,... PROGRAM...: runs a program on a kernel that fails those calls. */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 4)
		return 125;
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	uint32_t answer = SCMP_ACT_ERRNO(strtol(argv[1], NULL, 10));
	for (char *call = strtok(argv[2], ","); call; call = strtok(NULL, ",")) {
		int number = (int)strtol(call, NULL, 10);
		if (seccomp_rule_add(filter, answer,
				     number ? number : seccomp_syscall_resolve_name(call), 0)) {
			fprintf(stderr, "without: unknown call %s\n", call);
			return 125;
		}
	}
	/* OpenSSL, for one, falls back only on a kernel that says that it is old. */
	if (answer == SCMP_ACT_ERRNO(ENOSYS))
		personality(UNAME26);
	if (seccomp_load(filter) == 0)
		execvp(argv[3], argv + 3);
	perror("without");
	return 125;
}
