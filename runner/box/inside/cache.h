/*
 * The compile cache. A compile that misses runs under watch, and leaves a list of the paths that it
 * used. Its key is a hash of the command and of what is at each of those paths. A later compile
 * hashes the same paths again: if the key is known, it would read what the first read, and so write
 * what the first wrote.
 *
 *   cache.c      replays a compile, or runs and records it
 *   cacheable.c  says which commands can be cached, and what of a command goes into its key
 *   spelling.c   takes out of a key the names that differ between compiles that are alike
 *   trace.c      runs a compile, and stops its processes at the system calls that calls.c selects
 *   calls.c      says what a system call does to which path
 *   quiet.c      spares the preprocessor most of those stops
 *   layers.c     says which paths the ids of the toolchain's layers stand for
 *   record.c     gathers the calls into a list of uses, or finds that the compile cannot be cached
 *   uses.c       makes a key of such a list
 *   entries.c    keeps the lists under their commands, and the results under their keys
 *   results.c    packs what a compile wrote, and writes it again
 *   running.c    lets a compile wait for the same one in another cell
 */
#pragma once

#include <sys/types.h>

#include "shim.h"

/* cacheable.c */

/* NULL if the command can be cached; else the reason. */
const char *cacheable_refusal(const struct command *command);
/* Whether it is one of CMake's trials of the compiler. Those are cached with links and all. */
bool cacheable_is_probe(const struct command *command);
/* Whether both output streams go to one place, so that the order of their lines counts. */
bool cacheable_merges_streams(void);
/* Of the toolchain, the folder, the arguments and the variables that may concern a compiler. */
const char *cacheable_hash(const struct command *command);
/* Whether the command may make the compiler read a variable that its hash leaves out. */
bool cacheable_reads_any_variable(const struct command *command);
/* Whether the outputs may hold a folder's name in a compressed form, where it cannot be seen. */
bool cacheable_hides_names(const struct command *command);
/* Of the whole box and the whole environment. */
const char *cacheable_hash_everything(void);

/* uses.c. A use is a word: one of these letters, and for the first four an absolute path. */

enum use {
	USE_LOOKED = 'l', /* The key covers what kind of file is there, or that none is. */
	USE_READ = 'r',	  /* The key also covers the file's contents. */
	USE_LISTED = 'd', /* The key also covers the names in the folder. */
	USE_WRITTEN = 'w',
	USE_TIMES = 't',      /* The key covers the times of the files that were read. */
	USE_TOOLKIT = 'c',    /* It covers the toolkit's layer. */
	USE_PYTHON = 'p',     /* It covers the names that spelling.h has for the cell's Python. */
	USE_EVERYTHING = 'e', /* It covers the whole box, and every variable. */
};

/* A hash of all that the use could see now. NULL if no hash can stand for that, as for a pipe. */
const char *use_state(const char *use);
/* For a path with no link in it. The toolkit counts too. */
bool use_is_of_toolchain(const char *real);
bool use_is_absent(const char *state);
/* `states` has one for each use. */
char *uses_key(const char *command_hash, const struct words *uses, const struct words *states);
/* The same with the states of now. NULL if one of the uses has none. */
char *uses_key_now(const char *command_hash, const struct words *uses);

/* record.c */

enum action {
	ACTION_LOOK,
	ACTION_READ,
	ACTION_LIST,
	ACTION_RUN,
	ACTION_CREATE,	/* Makes a file under a name that must be free. */
	ACTION_REPLACE, /* Makes a file, and keeps nothing of one that was there. */
	ACTION_AMEND,	/* Changes or moves a file, and keeps some of its contents. */
	ACTION_REMOVE,
};

struct record {
	const char *own_folder; /* As in struct command. */
	const char *progress;	/* As running_join() gave it, or NULL. */
	void *uses, *changes;	/* Trees of tsearch(); see struct node in record.c. */
	const char *refusal; /* What the compile did that a list of uses cannot express; or NULL. */
};

/* Call it before the process `pid` acts. `path` is absolute. */
void record_action(struct record *record, pid_t pid, enum action action, const char *path);
/* For a use that has no path. */
void record_mark(struct record *record, enum use use);
/* Keeps the compile out of the cache. The first reason stays. */
void record_refuse(struct record *record, const char *reason);
/* Once the compile has ended: the file in which quiet.c has listed the uses that found nothing. */
void record_absences(struct record *record, const char *log);
/* Once the compile has ended: the paths of the files that it has left. */
struct words record_outputs(const struct record *record);
/* Returns the key, and the uses that it covers; or NULL, with a refusal in the record. */
char *record_finish(struct record *record, const char *command_hash, struct words *uses);

/* calls.c */

/* Call it first, in the watcher, while that has just the descriptors that the compile inherits. */
void calls_note_inherited(void);
/* From now on, this process and its descendants stop at each call that is not known as harmless. */
void calls_select(void);
/* Records the call at which `pid` has stopped. */
void calls_record(struct record *record, pid_t pid);

/* trace.c */

/* The files that a watched compile writes beside its outputs. */
struct trace_files {
	const char *out, *err; /* Its output streams. They may be one file. */
	const char *absences;  /* For quiet.c. */
};

/*
 * Runs the command, and returns a wait() status. Where the host allows no watching, the command
 * runs all the same and the record gets a refusal. The caller must have no other child. From then
 * on the caller passes SIGTERM to the command, and outlives the terminal's signals.
 */
int trace_run(const struct command *command, const struct trace_files *files,
	      struct record *record);
/* Whether the command has left processes behind. They need trace_linger() to go on working. */
bool trace_has_survivors(void);
void trace_linger(void);

/*
 * entries.c. Each file is written once, and checks itself. A list is only a guess at the uses: a
 * wrong guess gives a key that is unknown.
 */

struct bytes {
	char *data;
	size_t length;
};

/* The names of the lists that the command has had lately, the newest first. */
struct words entries_lists(const char *command_hash);
/* Has no words if the list is gone or damaged. */
struct words entries_read_list(const char *name);
/* Has no data if the key is unknown. Else the result and its list count as used. */
struct bytes entries_read_result(const char *key, const char *list_name);
bool entries_add(const char *command_hash, const struct words *uses, const char *key,
		 struct bytes result);

/* results.c */

/*
 * Packs the outputs and the streams. It has no data, and the record a refusal, if they cannot be
 * kept. If they name the cell's Python, the record is marked so.
 */
struct bytes results_pack(const struct command *command, const struct trace_files *files,
			  struct record *record);
bool results_unpack(struct bytes result, const struct trace_files *files);

/* running.c */

/*
 * Waits while another cell of the run compiles the same command from the same files. Returns NULL
 * if it has waited to the end, or the box has no such neighbours. Else others may now wait for this
 * process, which tells them what it reads through the returned `progress`.
 */
const char *running_join(const char *command_hash);
void running_tell(const char *progress, const char *use, const char *state);
/* Tells them that there will be nothing to share. */
void running_give_up(const char *progress);
