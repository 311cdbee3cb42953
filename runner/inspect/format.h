/* Tells a file's format from its name and its first bytes. */
#pragma once

#include "config/platform.h"
#include "inspect/span.h"

/* So much of a file is enough to tell its format. */
enum { FORMAT_HEAD_LENGTH = 32768 };

enum format {
	FORMAT_OTHER,
	FORMAT_ELF,	/* For Linux on the platform, or a cubin. */
	FORMAT_FOREIGN, /* A binary for another processor or system. */
	FORMAT_FATBIN,
	FORMAT_PTX,
	FORMAT_AR,
	FORMAT_THIN_AR,
	FORMAT_BUNDLE, /* A wheel, zip, tarball or .deb. */
};

/* The platform whose files have that e_machine, or NULL. */
const struct platform *format_platform_of(int elf_machine);
/* What messages call the processor of a file for that platform. */
const char *format_processor_of(const struct platform *platform);
/* With NULL for the platform, these two take each that cudabox knows for the right one. */
enum format format_of(const struct platform *platform, const char *name, struct span head);
/* What a foreign binary is for, such as "Windows". NULL for any other file. */
const char *format_foreign_platform(const struct platform *platform, struct span head);
