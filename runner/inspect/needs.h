/* What a program or a shared library asks of the loader: libraries, versions and symbols. */
#pragma once

#include "inspect/elf.h"
#include "util/json.h"

/* The symbol versions that the system's libraries define, such as GLIBC_2.17. */
struct family {
	const char *name;
	const char *library; /* NULL for GLIBC, which is in several. */
	bool is_optional;    /* A recipe's glibc brings no such library of its day to link to. */
};

/* In the order of the columns of profiles/systems.ini. */
enum { FAMILY_COUNT = 7 };
extern const struct family families[FAMILY_COUNT];

/* Sets in facts all that audit.h lists from "soname" to "linking". */
int needs_read(const struct elf_file *elf, json_t *facts, struct error *err);
/* Raises the version that facts need of a family. symbol may be NULL. */
void needs_raise(json_t *facts, const char *family, const char *version, const char *symbol);
