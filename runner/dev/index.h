/*
 * The index of a lasting tree: the files of the live source that its copy was given, and what has
 * become of each. Whatever else the copy holds was fetched, or made by a patch or a step.
 */
#pragma once

#include <stdint.h>

#include "util/json.h"
#include "util/tree.h"

/* All zero for a file that is not there. Of a folder it has only the mode. */
struct file_stamp {
	int64_t mode, size, mtime;
	int64_t inode, ctime; /* Only of a live file. */
};

struct index_facts {
	struct file_stamp live, copy;
	struct sha256 text;	 /* Of the live file, as a box is to see it. */
	struct sha256 copy_text; /* Of the copy; "" if that is gone, or for a product. */
	int64_t time;		 /* That the copy was given. */
	unsigned altered_by;	 /* The steps that have changed the copy. */
	bool is_young;		 /* The live file could change again and keep its stamp. */
	bool is_patched;
	bool is_product;  /* A compiler or a rule has made the live file; see source/backdate.h. */
	bool is_prebuilt; /* A product that a build has taken as it is. */
	/* The copy has a new text and an old time, which is right only if a step rewrites it. */
	bool awaits_step;
};

struct index_entry {
	char *path; /* NULL once it is removed. */
	struct index_facts facts;
};

struct index {
	struct index_entry *items; /* Sorted by path, after index_read() or index_write(). */
	size_t count;
	bool is_changed; /* Whoever changes an entry sets this. */
};

/* False if the tree has none that can be read. */
bool index_read(struct index *index, const char *tree);
/* Does nothing unless it has changed. Entries may move. */
int index_write(struct index *index, const char *tree, struct error *err);
void index_clear(struct index *index);

struct index_entry *index_find(const struct index *index, const char *path);
/* As `files` of struct source, for the regular files. */
json_t *index_list_files(const struct index *index);

struct file_stamp file_stamp_of_live(const struct stat *st);
struct file_stamp file_stamp_of_copy(const struct stat *st);
bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b);
/* The digest of a file's bytes or a link's target; "" for a folder. */
int index_hash(const struct tree_entry *file, struct sha256 *text, struct error *err);
