/* What a program or a shared library tells the loader: its name, its needs and its RPATH. */
#pragma once

#include "outputs/elf_image.h"

struct linkage {
	bool is_program;
	bool has_trailer; /* Data that no header describes follows all the rest. */
	char *soname;	  /* NULL if it has none. */
	struct strvec needs, rpath;
	struct strvec dead_paths; /* See dynamic_strings.h. */
	/* Unlike an RPATH, a RUNPATH yields to LD_LIBRARY_PATH, and serves no other file. */
	bool is_runpath;
};

/* The image's tables must have been found. The linkage borrows nothing from it. */
struct linkage linkage_of(const struct elf_image *image);
void linkage_clear(struct linkage *linkage);
/* What follows $ORIGIN in an entry of an RPATH, or NULL if it does not start with that. */
const char *linkage_after_origin(const char *entry);
