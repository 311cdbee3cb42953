/* Making the tree's copy of the source as `run` makes its own, and putting single files into it. */
#pragma once

#include "dev/changes.h"
#include "dev/dev.h"

/* Fills an empty tree and its index. */
int copy_fill(struct dev *dev, struct error *err);
/*
 * Patches and git's repositories are of the whole source, so to renew them this fills a second
 * workspace, and takes them from there. Files of the index get their patches by copy_put().
 */
int copy_renew_patched(struct dev *dev, int64_t time, struct changes *changes, struct error *err);
/* Once the files are there: a renewed repository's index has the stamps of the other workspace's.
 */
void copy_refresh_git(struct dev *dev);
/* Whether a patch has changed or made this file of the copy. */
bool copy_is_patched(const struct dev *dev, const char *path);
/* Whether the copy's repositories are no longer like the checkout's. */
bool copy_has_old_repositories(const struct dev *dev);

/* The digest of a live file, as the index has it. */
int copy_hash_live(const struct dev *dev, const struct tree_entry *live, struct sha256 *text,
		   struct error *err);
/* Gives the copy the live file, with its patches and that time, and notes that in the entry. */
int copy_put(struct dev *dev, struct index_entry *entry, int64_t time, struct error *err);
/* Gives the entry's copy, if it is there, another time. */
int copy_touch(struct dev *dev, struct index_entry *entry, int64_t time, struct error *err);
/* Whether a live file that has just been stamped may change again without a sign of it. */
bool copy_is_young(const struct file_stamp *live);
