/*
 * A kind of machine, and what each of the tools and servers that cudabox uses calls it. The values
 * come from profiles/platforms.ini, and last as long as the process.
 */
#pragma once

#include <stdbool.h>

/* Starts the name of a section that is a processor level (see recipe/cpu.h), not a platform. */
#define PLATFORM_LEVEL_PREFIX "cpu "

struct platform {
	const char *name;	/* As `uname -m` and wheels' tags have it. */
	const char *title;	/* For messages. */
	const char *cpu;	/* The -march that every such machine can run. */
	int elf_machine;	/* e_machine in an ELF header. */
	const char *loader;	/* The file name of glibc's dynamic loader. */
	int loader_cache_flags; /* What marks its libraries in ld.so.cache. */
	const char *multiarch;	/* Debian's folder for its libraries, below /usr/lib. */
	const char *deb_arch;
	const char *conda_subdir;
	const char *triple;	   /* The prefix of conda-forge's compilers. */
	const char *sysroot;	   /* The folder of glibc in conda-forge's packages. */
	const char *nvidia_redist; /* Its name in NVIDIA's manifests. */
	const char *nvidia_arch;   /* Its name in NVIDIA's apt repositories. */
	const char *cuda_target;   /* The folder of its headers and libraries in a toolkit. */
};

/* NULL if the profile has none of that name. */
const struct platform *platform_find(const char *name);
/* The same, also by another of its `names`, such as arm64. */
const struct platform *platform_named(const char *name);
/* Any key of its section; NULL if it has none such. */
const char *platform_value(const struct platform *platform, const char *key);
/* The one that is meant where a lock, a manifest or a mirror names none. */
const struct platform *platform_default(void);
/* The machine that cudabox runs on; the default, if the profile does not know that. */
const struct platform *platform_host(void);

/* Text from a profile, with each ${platform.KEY} replaced by the platform's value. */
char *platform_expand(const struct platform *platform, const char *text);
