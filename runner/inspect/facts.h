/*
 * The facts of one binary: what it is, and what it needs in order to run. They are a JSON object,
 * since manifests store them and `cudabox audit --json` prints them. Only this module knows the
 * names of the object's members, and those names must not change: old manifests are read back.
 *
 * Every function that only reads takes NULL as facts that say nothing.
 */
#pragma once

#include "config/platform.h"
#include "util/json.h"

enum binary_kind {
	BINARY_UNKNOWN, /* The facts name no kind, as those of several files together do not. */
	BINARY_PROGRAM,
	BINARY_LIBRARY,
	BINARY_OBJECT,
	BINARY_STATIC_LIBRARY,
	BINARY_THIN_ARCHIVE,
	BINARY_FATBIN,
	BINARY_CUBIN,
	BINARY_PTX,
	BINARY_FOREIGN, /* For another processor, system or C library. */
	BINARY_DAMAGED,
	BINARY_UNREAD,	/* Data that may be sound, but cannot be looked into. */
	BINARY_MISSING, /* A library that is needed, and is nowhere to be found. */
	BINARY_KINDS,
};

const char *binary_kind_name(enum binary_kind kind);
enum binary_kind facts_kind(const json_t *facts);
void facts_set_kind(json_t *facts, enum binary_kind kind);

enum text_fact {
	FACT_ERROR,    /* What is wrong with a damaged file, or why a file is unread. */
	FACT_PLATFORM, /* What a foreign file is for; of another, see facts_platform(). */
	FACT_ARCHIVE,  /* The wheel or tarball that the file lies in. */
	FACT_SONAME,
	FACT_LACKS_MEMBER, /* A member of a thin archive that is not where the archive says. */
	FACT_LACKS_PART, /* Globs for what NVRTC or cuDNN in a tarball opens, and does not find. */
	FACT_NEEDED_BY,	 /* Of a missing library: the file that needs it. */
	FACT_LIES_AT,	 /* Of a missing library: an output of its name, which the loader misses. */
	FACT_CUDA_VERSION, /* The newest toolkit that built any of the device code. */
	FACT_PTX_VERSION,  /* The newest version of any of its PTX. */
	TEXT_FACTS,
};

/* "" if the facts lack it. */
const char *facts_text(const json_t *facts, enum text_fact fact);
bool facts_has_text(const json_t *facts, enum text_fact fact);
void facts_set_text(json_t *facts, enum text_fact fact, const char *text);

/* What its host code runs on. The facts name only a platform other than the default. */
const struct platform *facts_platform(const json_t *facts);
void facts_set_platform(json_t *facts, const struct platform *platform);

/*
 * An image is the device code for one arch, and has a name such as sm_80, compute_90a or lto_80.
 * An image set names the images of one fat binary, as in "compute_80 sm_80".
 */
enum list_fact {
	FACT_NEEDS, /* Shared libraries. */
	FACT_RPATH,
	FACT_UNLINKED, /* The symbols of device links that it needs, and that nothing defines. */
	FACT_DEVICE_LINKS, /* The symbols of device links that it defines. */
	FACT_NOT_SEEN,	   /* Of a total: needed libraries whose own needs are not counted in it. */
	FACT_SETS,	   /* The image sets of its fat binaries that have kernels. */
	FACT_LIBRARY_SETS, /* The same for NVIDIA's libraries, which pick their kernels by GPU. */
	FACT_DEFINED_VERSIONS, /* Its symbol versions. Dropped by facts_drop_linking(). */
	FACT_THIN_MEMBERS,     /* The paths in a thin archive. Dropped by facts_drop_linking(). */
	FACT_BOX_RPATH, /* Folders of the box that were taken out of its RPATH; see box_rpath.h. */
	LIST_FACTS,
};

/* Pushes the items. */
void facts_list(const json_t *facts, enum list_fact fact, struct strvec *items);
size_t facts_count(const json_t *facts, enum list_fact fact);
/* NULL if the list is empty. */
const char *facts_first(const json_t *facts, enum list_fact fact);
bool facts_contain(const json_t *facts, enum list_fact fact, const char *item);
void facts_append(json_t *facts, enum list_fact fact, const char *item);
/* Appends the item unless the list has it. */
void facts_add_new(json_t *facts, enum list_fact fact, const char *item);
void facts_set_list(json_t *facts, enum list_fact fact, const struct strvec *items);
void facts_drop_list(json_t *facts, enum list_fact fact);

/* The newest symbol version that it needs of a family of needs.h, such as GLIBC; or "". */
const char *facts_version(const json_t *facts, const char *family);
bool facts_has_version(const json_t *facts, const char *family);
bool facts_has_any_version(const json_t *facts);
/* Pushes a few of the symbols for which it needs that newest version. */
void facts_list_version_symbols(const json_t *facts, const char *family, struct strvec *symbols);
/* Records that it needs a version, unless it needs a newer one. `symbol` may be NULL. */
void facts_raise_version(json_t *facts, const char *family, const char *version,
			 const char *symbol);

/*
 * A miss is a library that the file needs, and that is among the audited files at a path where the
 * loader does not look. This returns that path, or NULL if the library is no miss.
 */
const char *facts_miss(const json_t *facts, const char *library);
/* Pushes the libraries, sorted. */
void facts_list_misses(const json_t *facts, struct strvec *libraries);
void facts_set_miss(json_t *facts, const char *library, const char *path);

/* A symbol version that a file needs, and the path of the library that it loads, which lacks it. */
struct lacked_version {
	const char *version, *library;
};

/* False if it lacks none. The texts belong to the facts. */
bool facts_lacked_version(const json_t *facts, struct lacked_version *lacked);
void facts_set_lacked_version(json_t *facts, struct lacked_version lacked);

/*
 * What only resolve.h needs in order to follow the loader. It is dropped before facts are stored.
 */
bool facts_has_runpath(const json_t *facts);
void facts_set_runpath(json_t *facts);
void facts_list_wanted_versions(const json_t *facts, const char *library, struct strvec *versions);
void facts_add_wanted_version(json_t *facts, const char *library, const char *version);
void facts_drop_linking(json_t *facts);

/* Whether it holds a fat binary, cubin or PTX, even one without kernels. */
bool facts_has_device(const json_t *facts);
void facts_ensure_device(json_t *facts);
/* Replaces all that the facts say about device code with what other facts say. */
void facts_copy_device(json_t *facts, const json_t *from);
/* Pushes the names of its images, sorted. */
void facts_list_images(const json_t *facts, struct strvec *images);
size_t facts_count_images(const json_t *facts);
/* The bytes of all its images of that name. */
json_int_t facts_image_size(const json_t *facts, const char *image);
void facts_add_image(json_t *facts, const char *image, json_int_t size);
/* Whether both have images, and those have the same names and sizes. */
bool facts_have_same_images(const json_t *first, const json_t *second);
/* The first member of a static library that has that image set, or "". */
const char *facts_member_with_set(const json_t *facts, const char *set);
/* Does nothing if an earlier member has the set. */
void facts_note_member_with_set(json_t *facts, const char *set, const char *member);

/* The facts of the fat binaries in its data, which it loads by hand; NULL if it has none. */
const json_t *facts_embedded(const json_t *facts);
json_t *facts_ensure_embedded(json_t *facts);
void facts_drop_embedded(json_t *facts);

/* For `cudabox audit --json`. Takes over the value, which compat.h makes. */
void facts_set_runs_on(json_t *facts, json_t *runs_on);
