/* What a look at a project's files tells about how to build it. Nothing of the project is run. */
#pragma once

#include "init/presets.h"
#include "init/python_needs.h"

/* A zeroed one is empty; scanner.h fills it in. */
struct scan {
	/* Its build system, by the name of the template; NULL for none. It may be set beforehand.
	 */
	char *system;
	/* Where its main build file is; "." for the top. It may be set beforehand. */
	char *dir;
	char *cmake_dir; /* Of the CMakeLists.txt that a wheel builds, if it names one. Else NULL.
			  */
	struct strvec clues; /* The names of the sections of profiles/clues.ini that fit. */
	/* The options that turn CUDA on: "USE_CUDA" for make, "--with-cuda" for configure. */
	struct strvec options;
	struct strvec definitions;    /* NAME=VALUE, for the -D of CMake or Meson. */
	struct strvec arch_variables; /* The project's own variables for archs, as numbers. */
	struct strvec arch_switches;  /* Its options that are each named for one arch. */
	struct strvec archs;	      /* The archs that its build files name. */
	struct strvec libraries, packages, tools;
	struct strvec modules;	     /* The Python modules that its build imports. */
	struct strvec programs;	     /* The C, C++ and CUDA files that have a main(), */
	struct strvec other_sources; /* and those that have none. Only without a build file. */
	struct strvec empty_submodules;
	char *least_cuda, *least_cmake; /* NULL if it names none. */
	/* What its settings for release wheels build with; NULL and empty if it has none. */
	char *wanted_cuda;
	struct strvec wanted_archs;
	char *cargo_manifest;	     /* From `dir`. NULL unless crates must be downloaded. */
	struct strvec crate_mirrors; /* The sources that its settings for cargo turn to. */
	struct preset preset;
	struct python_needs python;
	bool has_main_cuda; /* It has .cu files outside its tests, examples and others' code. */
	bool is_checkout;
};

void scan_clear(struct scan *scan);
bool scan_has(const struct scan *scan, const char *clue);

/*
 * Each adds what provides a need such as "<cublas.h>", "-lz" or "the package BISON", by the [add]
 * tables of profiles/failures/. False if its table has nothing for that.
 */
bool scan_add_library(struct scan *scan, const char *need);
bool scan_add_package(struct scan *scan, const char *need);
bool scan_add_tool(struct scan *scan, const char *need);

/* Raises a least version. Text that is no version, and NULL, change nothing. */
void scan_raise(char **least, const char *version);
