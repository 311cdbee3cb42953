/*
 * Folders whose contents are not trusted: archives, sources, whatever a build left.
 * Nothing here follows a link, and no path can lead outside the folder.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "util/digest.h"
#include "util/error.h"
#include "util/strvec.h"

/* The mtime of all that cudabox makes, and the box's SOURCE_DATE_EPOCH: 2000-01-01. */
#define TREE_EPOCH 946684800
#define TREE_MAX_DEPTH 200

struct tree {
	int fd;
	char *parent; /* The folder last resolved, since paths mostly come in order. */
	int parent_fd;
};

#define TREE_INIT            \
	{                    \
		-1, NULL, -1 \
	}

int tree_open(struct tree *tree, const char *path, struct error *err);
int tree_create(struct tree *tree, const char *path, struct error *err);
void tree_clear(struct tree *tree);

/*
 * The folder that holds `path`, as a descriptor that stays valid until the next call on this tree.
 * Refuses absolute paths, "..", and links on the way (errnum ENOTDIR).
 */
int tree_parent(struct tree *tree, const char *path, bool create, struct error *err);
bool tree_has(struct tree *tree, const char *path);

struct tree_entry {
	const char *path; /* From the top of the tree. */
	int dir_fd;
	const char *name; /* In dir_fd. */
	struct stat st;
};

/* Fills entry, which borrows `path` and the tree's descriptor. */
int tree_find(struct tree *tree, const char *path, struct tree_entry *entry, struct error *err);

/* Appends the contents of a regular file. False if it is none, or has more than `limit` bytes. */
bool tree_read_file(struct tree *tree, const char *path, size_t limit, struct strbuf *text);

/* These make missing folders, and replace a file or link that is there. Modes are 644 or 755. */
int tree_put_dir(struct tree *tree, const char *path, struct error *err);
int tree_put_symlink(struct tree *tree, const char *path, const char *target, struct error *err);
/* Returns a descriptor, to be passed to tree_close_file(). */
int tree_put_file(struct tree *tree, const char *path, mode_t mode, struct error *err);
int tree_close_file(int fd, time_t mtime, struct error *err);
int tree_put_text(struct tree *tree, const char *path, const char *text, struct error *err);
/* Writes new contents for a file, with the mode and mtime of `like`. */
int tree_put_bytes(struct tree *tree, const char *path, const void *bytes, size_t length,
		   const struct stat *like, struct error *err);
/* Copies a regular file, adding its bytes to digest unless that is NULL. */
int tree_put_copy(struct tree *tree, const char *path, const struct tree_entry *from, time_t mtime,
		  struct digest *digest, struct error *err);
/* Copies a regular file with all of its mode, and its time to the nanosecond. */
int tree_put_same(struct tree *tree, const char *path, const struct tree_entry *from,
		  struct error *err);
/* A hard link where the file system has them, else a copy. Neither side may change afterwards. */
int tree_put_shared(struct tree *tree, const char *path, const struct tree_entry *from,
		    struct error *err);

/* Returns -1, 0, or TREE_SKIP to leave a folder unentered. */
enum { TREE_SKIP = 1 };
typedef int tree_visitor(const struct tree_entry *entry, void *context, struct error *err);
/* Visits everything below root in sorted order, a folder before what it holds. */
int tree_walk(const char *root, tree_visitor *visit, void *context, struct error *err);

/* Pushes the path of everything below root. */
int tree_list(const char *root, struct strvec *paths, struct error *err);

/* Gives every folder and link the mtime TREE_EPOCH. */
int tree_settle(const char *root, struct error *err);
/* Copies all that `from` holds to below `path`, with every file's mtime TREE_EPOCH. */
int tree_put_all(struct tree *tree, const char *path, const char *from, struct error *err);
/* Renames a folder, or copies it when `to` is on another file system. */
int tree_move(const char *from, const char *to, struct error *err);
/* Removes a file or folder of any depth and mode. One that is not there is no error. */
int tree_remove(const char *path, struct error *err);
