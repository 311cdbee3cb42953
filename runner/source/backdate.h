/*
 * Making the built files in a copy of the source older than the rest of it. A build system that has
 * a rule for one then makes it anew, and one that has none takes it as it is: so a leftover is
 * rebuilt, and a prebuilt object still works.
 */
#pragma once

#include "source/leftovers.h"
#include "source/makefile.h"
#include "util/tree.h"

/* `paths` are those of the copy in `dir`; `tracked` is as for leftovers_remove(). */
int backdate_products(const char *dir, const struct strvec *paths,
		      const struct leftovers *leftovers, const struct pathset *tracked,
		      struct error *err);
/* Copying a backdated tree keeps only its files' times. This copies its folders' times too. */
int backdate_copy_folder_times(const char *from, const char *to, struct error *err);
/* As backdate_products(), for a fetched source, after removing its leftovers. */
int backdate_fetched(const char *dir, struct error *err);

/* Whether a compiler, linker or archiver made this file. */
bool backdate_is_compiled(const struct tree_entry *entry);
/* Whether it is a program or a shared library. */
bool backdate_is_linked(const struct tree_entry *entry);

/* What is known of how the files of a source came to be there. A zeroed one knows nothing. */
struct backdate_evidence {
	const struct leftovers *leftovers;
	const struct pathset *tracked;
	struct pathset tracked_dirs; /* The folders that hold a tracked file, at any depth. */
	struct make_targets targets;
	struct pathset cmake_outputs;
};

/* The arguments are as for backdate_products(). It borrows the last two. */
void backdate_gather(struct backdate_evidence *evidence, struct tree *source,
		     const struct strvec *paths, const struct leftovers *leftovers,
		     const struct pathset *tracked);
void backdate_evidence_clear(struct backdate_evidence *evidence);

/* What backdate_products() would do with one file. */
struct backdating {
	time_t time;
	bool is_left_out;
};

struct backdating backdate_judge(const struct backdate_evidence *evidence,
				 const struct tree_entry *entry);
/* Whether a file that gets this time has surely been made by a compiler or a rule. */
bool backdate_is_time_of_product(time_t time);
