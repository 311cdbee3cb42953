/*
 * What the box of a cross cell has beyond any other. To a build it looks like a machine of the
 * target: /usr/include and /usr/lib64 are the target's, and so are gcc and uname's answer. The
 * builder's libraries are in /lib64. Each loader searches both, and skips the other's files.
 */
#pragma once

#include "box/merge.h"

/* In the root layer. */
#define CROSS_BUILDER_LIBRARIES "usr/builder/lib64"
#define CROSS_NO_EMULATION \
	"this kernel gives a box no binfmt_misc of its own (Linux 6.7 and newer do)"

/* Does nothing to the root of a native cell. */
int cross_add_to_root(struct assembly *root, struct error *err);
/* The words that start qemu in any sandbox that has its layer. No kernel is too old for that. */
char *cross_emulator_command(const struct cell *cell);
/*
 * Has the kernel start the target's programs with qemu, where it can, and shows a /proc/cpuinfo of
 * the cell's processor, which is kept in `work`.
 */
int cross_plan(const struct box *box, const char *work, struct sandbox_plan *plan,
	       struct error *err);
/* Whether this host can run the cell's programs in a box, itself or with qemu. */
bool cross_can_run(const struct cell *cell);
/* Whether this host skips the cell's test, since qemu cannot be started or has no GPU. */
bool cross_skips_test(const struct cell *cell);
