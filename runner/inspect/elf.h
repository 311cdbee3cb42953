/* libelf, for files in memory that may be damaged. */
#pragma once

#include "util/file.h"
#include "util/json.h"
#include "util/libelf.h"

/* NULL if it is not ELF. Release it with auto_clear(elf). */
Elf *elf_open(struct bytes bytes);
void elf_clear(Elf **elf);
/* The name of the section with that index, from 1; NULL if there is none, or it is damaged. */
const char *elf_section(Elf *elf, size_t index, struct bytes *contents);

/* Sets "soname", "needs", "rpath" and "versions" in facts, as audit.h describes them. */
int elf_read_needs(Elf *elf, json_t *facts, struct error *err);
/* Raises the version that facts need of a family such as GLIBC. symbol may be NULL. */
void elf_note_version(json_t *facts, const char *family, const char *version, const char *symbol);
