/* Prints the errno that each of some system calls gives. */
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void show(const char *name, long result)
{
	printf("%s %d\n", name, result < 0 ? errno : 0);
}

int main(void)
{
	show("unshare", syscall(SYS_unshare, 0x10000000));
	show("mount", syscall(SYS_mount, "x", "/tmp", "tmpfs", 0, 0));
	show("keyctl", syscall(SYS_keyctl, 0, -3, 0));
	show("tiocsti", syscall(SYS_ioctl, -1, TIOCSTI | 1UL << 32, "x"));
	show("io_uring", syscall(425, 0, 0));
	show("clone3", syscall(435, 0, 0));
	show("vsock", socket(40, SOCK_STREAM, 0));
	show("inet", socket(AF_INET, SOCK_STREAM, 0));
	show("memfd", syscall(319, "x", 0));
}
