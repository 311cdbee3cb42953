/*
 * What a cell's outputs take from their box in order to run: the libraries that they load, directly
 * or not, and those that these are known to open, such as NVRTC's builtins and cuDNN's parts. It
 * never holds glibc, the driver or its stubs. `exec`, `env` and bundles all go by this list.
 */
#pragma once

#include "box/box.h"
#include "inspect/runtime_files.h"

struct runtime_library {
	char *name;	   /* By which it is asked for: libcublas.so.12. */
	char *path;	   /* Of its file on this host, with no link in it. */
	enum layer layer;  /* That the file is in; LAYERS_ALL for one of [use]. */
	char *needed_by;   /* The first output or library that needs or opens it. */
	bool is_in_script; /* A script among the outputs names it. */
	bool is_opened;	   /* At run time; no ELF header names it. */
	/* It is here only as a plug-in or for a script, or for those, so the outputs may well run
	 * without it. */
	bool is_optional;
	/* It lies in a folder of [use], and all that asks for it has an RPATH that leads there. */
	bool is_in_reach;
	/*
	 * libstdc++, libgcc_s, libgomp and the like, which systems have too. Such a library is
	 * listed only if something needs a symbol version that systems with the cell's glibc lack,
	 * or if those systems often come without the library.
	 */
	bool is_compilers;
};

/*
 * Sorted by name. One file may be listed under two names, as libnvrtc.so and libnvrtc.so.12. A
 * library that is needed by its path has the last part of that as its name. A zeroed one is empty.
 */
struct runtime {
	struct runtime_library *items;
	size_t count;
	/* What those need beside them. A file is listed again for each library that names it. */
	struct runtime_files files;
};

/*
 * `audit` is that of the outputs, which are in the folder `out`. A library whose name fits one of
 * the globs in `left_out` is not listed, nor is what only it needs; so too a file or folder that a
 * library names. `left_out` is NULL if the libraries stay where they are, and only then. The names
 * of the libraries that are nowhere to be found go to `missing`. The box's layers must be in the
 * store.
 */
int runtime_find(struct runtime *runtime, const json_t *audit, const char *out,
		 const struct box *box, const struct strvec *left_out, struct strvec *missing,
		 struct error *err);
/* Sets `*may_need` unless that list is sure to be empty. The layers need not be in the store. */
int runtime_may_need_box(const json_t *audit, const char *out, const struct box *box,
			 bool *may_need, struct error *err);
void runtime_clear(struct runtime *runtime);
