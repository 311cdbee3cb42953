/*
 * A new header may be found before the one that a file was compiled with. No build tool notices,
 * since it knows only the files that the compiler did open.
 */
#pragma once

#include "dev/changes.h"
#include "dev/dev.h"

/*
 * Gives the files whose #include may now find a new file the time of that file, and says so. So
 * what a shell has compiled since it came is not compiled again. The index must be sorted.
 */
int shadows_follow(struct dev *dev, const struct changes *changes, struct error *err);
