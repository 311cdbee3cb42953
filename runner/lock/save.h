/* Writing a lock that other runs may be writing too. */
#pragma once

#include "lock/lock.h"

/*
 * Puts into the file what has changed in `lock` since it was `before`, and keeps what others have
 * put there meanwhile. Where another run has pinned the same new key first, `lock` takes that set,
 * unless `upgrade`.
 */
int lock_save(struct lock *lock, const json_t *before, bool upgrade, const char *path,
	      struct error *err);
