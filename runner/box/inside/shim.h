/*
 * The shim: one small program that stands in the box as nvcc, the host compilers and gzip, and
 * makes what they write depend on their inputs alone.
 *
 * The files of this folder are compiled in the box, by the recipe's own gcc, so that no file of the
 * host gets in. They may use only glibc 2.17. The process is short-lived and frees nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SUPPORT "/opt/cudabox/support"
#define CACHE_DIR "/var/cache/cudabox"
/* Writable, and the same for all cells of one run on one machine. Paths mode has it elsewhere. */
#define RUN_DIR "/run/cudabox-run"
#define SEED_VARIABLE "CUDABOX_NVCC_SEED"
/* Set for the processes of a compile that the cache watches, to the file that quiet.c adds to. */
#define WATCHED_VARIABLE "CUDABOX_WATCHED"

/* words.c */

struct words {
	char **items; /* Ends in NULL. */
	size_t count;
};

void words_add(struct words *words, const char *word);
void words_extend(struct words *words, char *const *more);
/* Splits at spaces, honouring quotes and backslashes as response files do. NULL has no words. */
void words_split(struct words *words, const char *text);
/* Whether word is in a list separated by spaces, where "x*" stands for all that start with x. */
bool listed(const char *word, const char *list);
bool has_ending(const char *word, const char *endings);
void words_sort(struct words *words);
/* The words one after another, each with its NUL. */
char *words_pack(const struct words *words, size_t *length);
bool words_save(const char *path, char *const *words);
/* In one write, so that the words of two processes do not mix. */
bool words_append(const char *path, const struct words *words);
/* A file that cannot be read has no words. */
struct words words_load(const char *path);

/* system.c */

char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die(const char *what);
void *allocate(size_t size);
/* NULL unless it is a readable regular file. The result has a NUL after it; length may be NULL. */
char *read_file(const char *path, size_t *length);
bool write_file(const char *path, const char *bytes, size_t length);
/* A value of the root layer's etc/cudabox/shim.conf, or "". */
const char *setting(const char *name);
/* The same for cache.conf, which has what differs between cells that can share their objects. */
const char *cache_setting(const char *name);
/*
 * False in paths mode, where the box has no /tmp, /run or /opt/cudabox of its own, and shares those
 * of the host with other builds.
 */
bool has_fixed_paths(void);
/* Whether a terminal's Ctrl-Z can stop this process, so that nobody should wait for it. */
bool may_be_suspended(void);
/* Whether the recipe's archs replace those that a command names. */
bool forces_archs(void);
/* "90" for "90+ptx". */
const char *arch_number(const char *arch);
/* Returns a wait() status. With `log`, both output streams go to that file. */
int run(const char *program, char *const *argv, const char *log);
/* Has the programs that are started from now on load a library of the support layer. */
void preload(const char *library);
_Noreturn void become(const char *program, char *const *argv);
_Noreturn void exit_like(int status);
void remove_folder(const char *path);

/* hash.c: SHA-256 */

struct hash {
	uint32_t state[8];
	unsigned char block[64];
	uint64_t length;
};

/* Starts with the current folder, on which every relative path depends, in its neutral form. */
struct hash hash_start(void);
struct hash hash_start_anywhere(void);
/* Adds the length too, so that neighbouring fields cannot run together. */
void hash_add(struct hash *hash, const void *bytes, size_t length);
void hash_text(struct hash *hash, const char *text);
/* Adds the file's contents, or that there is no such file. */
void hash_file(struct hash *hash, const char *path);
char *hash_finish(struct hash *hash);

/* A compiler's command line. */
struct command {
	const char *program;
	struct words argv; /* What is run. */
	struct words flat; /* The same options, with response files and variables spelt out. */
	const char *takes_value; /* The options whose value is the next word. */
	const char *own_folder;	 /* For temporary files, and removed afterwards; or NULL. */
	const char *source;	 /* The first file that it compiles, or NULL. */
	const char *output;	 /* NULL if it names none. */
	int threads;		 /* Those that budget.c has given it, or 0. */
};

/*
 * Runs a command of the build's own, not one that nvcc starts: through the project's cache if it
 * has one (cache.h), within the run's jobs (budget.h). Returns a wait() status.
 */
int cache_run(const struct command *command);

/*
 * clang.c. If the command compiles CUDA, adds options to its `argv`, which must not have the given
 * ones yet. Returns whether options had to be removed from `flat`.
 */
bool clang_add_cuda(struct command *command);
/* clang.c. Stands between clang and a fatbinary that has dropped the option that clang uses. */
int fatbinary_main(char **argv);
/* probe.c. If `flat` links a trial program, adds what tells that of the stand-in GPUs. */
void probe_add(struct words *argv, const struct words *flat);

int host_main(const char *name, char **argv);
int nvcc_main(char **argv);
