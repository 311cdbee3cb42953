/* The programs and libraries in /out, and the names by which they can be opened. */
#pragma once

#include "outputs/linkage.h"
#include "step/step_runner.h"
#include "util/pathset.h"
#include "util/tree.h"

/* The paths of the box that are to be taken out of a dynamic file; see removals.h. */
struct removal {
	struct strvec entries, needs; /* As the file spells them. */
	struct strvec folders;	      /* Its box RPATH; see inspect/box_rpath.h. */
	/* The names of outputs that nothing needs, and that it could open in the build tree. */
	struct strvec plugins;
	bool has_dead_string;
};

/* A dynamic file among the outputs. */
struct dynamic_file {
	char *path;
	struct linkage linkage;
	struct removal removal;
};

/* A path by which a library can be opened: its own, or a link's. */
struct file_name {
	char *path;
	size_t binary; /* Its index in `binaries`. */
};

struct dynamic_files {
	const struct attempt *attempt;
	const struct platform *platform;
	struct step_runner *runner; /* For notes. */
	char *dir;		    /* Absolute. */
	struct tree tree;
	struct {
		struct dynamic_file *items;
		size_t count;
	} binaries;
	struct {
		struct file_name *items;
		size_t count;
	} names;
	struct strvec links;   /* The paths of the symbolic links. */
	struct pathset summed; /* The names of the files whose checksums are among the outputs. */
	/* The files that keep paths of the box, since they have a checksum or appended data. */
	struct strvec kept_for_sum, kept_for_data;
};

int dynamic_files_read(struct dynamic_files *outputs, struct step_runner *runner, const char *out,
		       struct error *err);
void dynamic_files_clear(struct dynamic_files *outputs);
void dynamic_files_add_name(struct dynamic_files *outputs, const char *path, size_t binary);
/* The binary that a path among the outputs leads to, through any links; or NULL. */
const struct dynamic_file *dynamic_files_at(const struct dynamic_files *outputs, const char *path);
/* The output of that name which is nearest to the folder, or NULL. */
const struct file_name *dynamic_files_nearest(const struct dynamic_files *outputs, const char *dir,
					      const char *library);
/* The nearest other library of the same name as `chosen`, or NULL. */
const struct file_name *dynamic_files_rival(const struct dynamic_files *outputs, const char *dir,
					    const struct file_name *chosen);
/* Each path is from /out, or absolute. */
bool dynamic_files_have_same_bytes(const struct dynamic_files *outputs, const char *first,
				   const char *second);
bool dynamic_files_is_needed(const struct dynamic_files *outputs, const char *library);
/*
 * Whether an entry of an RPATH names a folder that the steps write to. Such a folder is gone
 * afterwards, and in a test it would offer the build tree's copy of a library.
 */
bool dynamic_files_is_build_dir(const struct dynamic_files *outputs, const char *entry);
/* Its section of profiles/python.ini if it is one of NVIDIA's libraries; else NULL. */
const struct ini_section *dynamic_file_nvidia_group(const struct dynamic_file *binary);
/* The way from one folder of the outputs to another. */
struct relative_dir {
	size_t ups, downs; /* How many folders it climbs, and then descends. */
	char *entry;	   /* For an RPATH, such as "$ORIGIN/../lib". */
};

struct relative_dir relative_dir_between(const char *from, const char *to);
struct relative_dir relative_dir_to(const char *dir, const struct file_name *name);
void relative_dir_clear(struct relative_dir *way);
/* Below zero if the first is nearer to the folder, above zero if the second is. */
int file_name_compare_distance(const char *dir, const struct file_name *first,
			       const struct file_name *second);
