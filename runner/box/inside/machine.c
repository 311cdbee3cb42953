/*
 * Preloaded into the builder's programs in a cross cell. Makefiles, config.guess, CMake and Meson
 * ask uname() what to build for, so it names the target. build.sh defines MACHINE.
 */
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifndef MACHINE
#define MACHINE "unknown"
#endif

int uname(struct utsname *name)
{
	if (syscall(SYS_uname, name) < 0)
		return -1;
	memcpy(name->machine, MACHINE, sizeof(MACHINE));
	return 0;
}
