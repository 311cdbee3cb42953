/* What a watched compile does to paths, gathered into its list of uses. */
#include "cache.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layers.h"
#include "spelling.h"

#define FOLDER_STAMP "folder"
#define STORED_STAMP "stored"

/*
 * What compilers ask of the kernel's own files without its shaping their outputs: the sizes of
 * heaps and thread pools, and random names for temporary files. bash tries the terminal.
 */
static const char *const harmless_to_open[] = {
	"/dev/null",
	"/dev/tty",
	"/dev/urandom",
	"/proc/meminfo",
	"/proc/stat",
	"/proc/sys/vm/*",
	"/proc/self/maps",
	"/proc/self/exe",
	"/sys/devices/system/cpu",
	"/sys/devices/system/cpu/*",
	NULL,
};
/* Programs also follow these links, to their own file and to files that they have opened. */
static const char *const harmless_to_look_at[] = {
	"/dev",		 "/proc",	    "/proc/self", "/proc/[1-9]*", "/proc/[1-9]*/exe",
	"/proc/self/fd", "/proc/self/fd/*", NULL,
};

/*
 * A node of one of the record's trees. A use is as in cache.h. A change is a file that the compile
 * writes or removes.
 */
struct node {
	const char *name;	   /* The use, or the change's resolved path. */
	const char *path;	   /* The change's path as it was spelt. */
	const char *resolved;	   /* The use's path, with no link among its folders. */
	const char *state, *stamp; /* As they were when the compile first came to the file. */
	bool is_created;
};

static int compare_nodes(const void *a, const void *b)
{
	return strcmp(((const struct node *)a)->name, ((const struct node *)b)->name);
}

static struct node *find(void *const *tree, const char *name)
{
	struct node **found = tfind(&(struct node){.name = name}, tree, compare_nodes);
	return found ? *found : NULL;
}

static struct node *insert(void **tree, struct node values)
{
	struct node *node = allocate(sizeof(*node));
	*node = values;
	if (!tsearch(node, tree, compare_nodes))
		die("memory");
	return node;
}

/* twalk() passes its visitor no context. */
static struct words walked;

static void visit(const void *node, VISIT order, int depth)
{
	(void)depth;
	if (order == postorder || order == leaf)
		words_add(&walked, (*(const struct node *const *)node)->name);
}

static struct words sorted_names(const void *tree)
{
	walked = (struct words){0};
	twalk(tree, visit);
	return walked;
}

/* A stamp changes when a file is written or replaced, even with the same bytes. "" if absent. */
static const char *stamp_of(const char *path)
{
	struct stat st;
	if (stat(path, &st) < 0)
		return "";
	if (S_ISDIR(st.st_mode))
		return FOLDER_STAMP;
	/* The store's files never change, but get new times whenever another layer links to them.
	 */
	const char *real = st.st_nlink > 1 ? realpath(path, NULL) : NULL;
	if (real && listed(real, "/opt/cudabox/* /usr/local/cuda/* /usr/bin/* /usr/include/*"))
		return STORED_STAMP;
	return format("%lu %ld %ld", st.st_ino, st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
}

static const char *folder_of(const char *path)
{
	return format("%.*s/", (int)(strrchr(path, '/') - path), path);
}

static const char *resolve_folder(const char *path)
{
	const char *folder = realpath(folder_of(path), NULL);
	return folder ? format("%s%s", folder, strrchr(path, '/')) : path;
}

static bool matches(const char *path, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, path, FNM_PATHNAME) == 0)
			return true;
	return false;
}

void record_refuse(struct record *record, const char *reason)
{
	if (record->refusal)
		return;
	record->refusal = reason;
	running_give_up(record->progress);
}

static bool has_mark(const struct record *record, enum use use)
{
	return find(&record->uses, (const char[]){(char)use, '\0'});
}

void record_mark(struct record *record, enum use use)
{
	if (has_mark(record, use))
		return;
	const char *name = format("%c", use), *state = use_state(name);
	insert(&record->uses, (struct node){.name = name, .resolved = "", .state = state});
	running_tell(record->progress, name, state);
}

/* Whether the key covers a path already, so that it need not be listed. */
static bool is_covered(const struct record *record, const char *path)
{
	const char *own = record->own_folder;
	if (own && strncmp(path, own, strlen(own)) == 0 && !strstr(path, "/.."))
		return path[strlen(own)] == '/' || !path[strlen(own)];
	/* steady.c takes this lock, and writes nothing. */
	if (strcmp(path, "/run/lock/cudabox-nvlink") == 0)
		return true;
	enum layers layers = layers_of(path);
	return layers == LAYERS_TOOLCHAIN ||
	       (layers == LAYERS_TOOLKIT && has_mark(record, USE_TOOLKIT));
}

/*
 * Reading the clock takes no system call, but to make a date of any time, glibc opens the time
 * zone's file. A preprocessor does so for __TIMESTAMP__, which is a file's time, and for __DATE__
 * and __TIME__, which are the clock's unless SOURCE_DATE_EPOCH is set.
 */
static void note_date(struct record *record, pid_t pid)
{
	const char *program = realpath(format("/proc/%d/exe", pid), NULL);
	/* The toolkit's programs always open the file, but their input is preprocessed already. */
	if (program && listed(program, "/usr/local/cuda/*"))
		return;
	bool is_preprocessor = program && listed(program, "/opt/cudabox/compiler/*") &&
			       listed(basename(program), "cc1 cc1plus clang*");
	if (is_preprocessor && getenv("SOURCE_DATE_EPOCH"))
		record_mark(record, USE_TIMES);
	else
		record_refuse(record, "it may read the clock");
}

static bool starts_with(const char *path, const char magic[4])
{
	char start[4] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	bool is_whole = read(fd, start, sizeof(start)) == sizeof(start);
	close(fd);
	return is_whole && memcmp(start, magic, sizeof(start)) == 0;
}

/* What it means for the key that the compile reads this file. */
static void note_contents(struct record *record, const char *path)
{
	const char *real = realpath(path, NULL);
	if (!real)
		return;
	if (layers_of(real) == LAYERS_TOOLKIT)
		record_mark(record, USE_TOOLKIT);
	if (use_is_of_toolchain(real))
		return;
	/* Outputs may name the file. */
	if (spelling_has_python(path, strlen(path)) || spelling_has_python(real, strlen(real)))
		record_mark(record, USE_PYTHON);
	/* clang refuses a precompiled header if a file that went into it has another time now. */
	if (starts_with(path, "CPCH"))
		record_mark(record, USE_TIMES);
	/* It may be a plugin, which can do anything. */
	if (!has_ending(path, ".o") && starts_with(path, ELFMAG))
		record_mark(record, USE_EVERYTHING);
}

static void note_use(struct record *record, enum use kind, const char *path)
{
	const char *use = format("%c%s", kind, path);
	if (find(&record->uses, use))
		return;
	const char *resolved = resolve_folder(path);
	if (find(&record->changes, resolved))
		return;
	const char *stamp = stamp_of(path), *state = use_state(use);
	if (!state) {
		record_refuse(record, format("%s is no plain file, or is too large", path));
		return;
	}
	insert(&record->uses,
	       (struct node){.name = use, .resolved = resolved, .state = state, .stamp = stamp});
	if (kind == USE_READ && *stamp && strcmp(stamp, FOLDER_STAMP) != 0) {
		running_tell(record->progress, use, state);
		note_contents(record, path);
	}
}

/* The program after a script's #!, or a binary's loader. Empty if there is none. */
static const char *interpreter_of(const char *program)
{
	size_t length = 0;
	const char *bytes = read_file(program, &length);
	if (bytes && strncmp(bytes, "#!", 2) == 0) {
		const char *name = bytes + 2 + strspn(bytes + 2, " \t");
		return format("%.*s", (int)strcspn(name, " \t\n"), name);
	}
	Elf64_Ehdr header;
	if (!bytes || length < sizeof(header) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return "";
	memcpy(&header, bytes, sizeof(header));
	Elf64_Phdr segment;
	size_t at = header.e_phoff;
	for (int i = 0; i < header.e_phnum && at <= length - sizeof(segment); i++) {
		memcpy(&segment, bytes + at, sizeof(segment));
		if (segment.p_type == PT_INTERP && segment.p_offset < length)
			return bytes + segment.p_offset;
		at += sizeof(segment);
	}
	return "";
}

/* The kernel opens a program's interpreter itself, with no call that could be seen. */
static void note_program(struct record *record, pid_t pid, const char *path)
{
	note_use(record, USE_READ, path);
	const char *real = realpath(path, NULL);
	if (!real || use_is_of_toolchain(real))
		return;
	/* Any other program may read the variables that cacheable_hash() leaves out. */
	record_mark(record, USE_EVERYTHING);
	const char *interpreter = interpreter_of(path);
	if (*interpreter == '/' && !find(&record->uses, format("%c%s", USE_READ, interpreter)))
		record_action(record, pid, ACTION_RUN, interpreter);
	else if (*interpreter && *interpreter != '/')
		record_refuse(record, format("the interpreter of %s has a relative path", path));
}

static void note_change(struct record *record, enum action action, const char *path)
{
	note_use(record, USE_LOOKED, folder_of(path));
	const char *resolved = resolve_folder(path);
	if (find(&record->changes, resolved))
		return;
	if (action == ACTION_AMEND || !use_state(format("%c%s", USE_WRITTEN, path))) {
		record_refuse(record, format("it changes %s in place", path));
		return;
	}
	insert(&record->changes, (struct node){.name = resolved,
					       .path = path,
					       .stamp = stamp_of(path),
					       .is_created = action == ACTION_CREATE});
}

void record_action(struct record *record, pid_t pid, enum action action, const char *path)
{
	if (action == ACTION_READ && listed(path, "/usr/share/zoneinfo/* /etc/localtime"))
		note_date(record, pid);
	/* Packages may add to the folders of glibc's headers. */
	bool lists_headers = action == ACTION_LIST && strstr(path, "/usr/include");
	if (!lists_headers && is_covered(record, path))
		return;
	if (listed(path, "/proc /proc/* /sys /sys/* /dev /dev/* " CACHE_DIR "/*")) {
		bool is_harmless = matches(path, harmless_to_open) ||
				   (action == ACTION_LOOK && matches(path, harmless_to_look_at));
		if (!is_harmless)
			record_refuse(record, format("it uses %s", path));
		return;
	}
	switch (action) {
	case ACTION_LOOK:
		note_use(record, USE_LOOKED, path);
		break;
	case ACTION_READ:
		note_use(record, USE_READ, path);
		break;
	case ACTION_LIST:
		note_use(record, USE_LISTED, path);
		break;
	case ACTION_RUN:
		note_program(record, pid, path);
		break;
	default:
		note_change(record, action, path);
	}
}

static void note_absence(struct record *record, const char *use)
{
	const char *path = use + 1;
	const struct node *known = find(&record->uses, use);
	if (!known && is_covered(record, path))
		return;
	const char *state = known ? known->state : use_state(use);
	if (state && use_is_absent(state)) {
		if (!known)
			insert(&record->uses,
			       (struct node){.name = use, .resolved = "", .state = state});
		return;
	}
	/* Compilers look at what they are about to make. */
	if (*use != USE_LOOKED || !find(&record->changes, resolve_folder(path)))
		record_refuse(record, format("%s came or went while it ran", path));
}

void record_absences(struct record *record, const char *log)
{
	const struct words uses = words_load(log);
	for (size_t i = 0; i < uses.count; i++)
		note_absence(record, uses.items[i]);
}

static void list_inputs(struct record *record, struct words *uses)
{
	struct words names = sorted_names(record->uses);
	for (size_t i = 0; i < names.count; i++) {
		const char *use = names.items[i];
		/* Compilers look at what they are about to replace, but must not have read it. */
		if (!find(&record->changes, find(&record->uses, use)->resolved))
			words_add(uses, use);
		else if (*use != USE_LOOKED)
			record_refuse(record, format("it reads %s, and then writes it", use + 1));
	}
}

struct words record_outputs(const struct record *record)
{
	struct words names = sorted_names(record->changes), outputs = {0};
	for (size_t i = 0; i < names.count; i++) {
		const char *path = find(&record->changes, names.items[i])->path;
		if (*stamp_of(path))
			words_add(&outputs, path);
	}
	return outputs;
}

static void list_outputs(struct record *record, struct words *uses)
{
	struct words paths = sorted_names(record->changes);
	for (size_t i = 0; i < paths.count; i++) {
		const struct node *change = find(&record->changes, paths.items[i]);
		const char *stamp = stamp_of(change->path);
		bool was_there = *change->stamp, is_there = *stamp;
		if (is_there) {
			/* With the old stamp, the attempt to write it failed. */
			if (change->is_created || strcmp(stamp, change->stamp) == 0)
				record_refuse(record,
					      format("it does not replace %s", change->path));
			words_add(uses, format("%c%s", USE_WRITTEN, change->path));
		} else if (was_there) {
			record_refuse(record, format("it removes %s", change->path));
		} else if (!change->is_created) {
			/* A temporary file of a fixed name would displace one that was there. */
			words_add(uses, format("%c%s", USE_LOOKED, change->path));
		}
	}
}

/* A file that was saved during the compile leaves outputs that the key does not fit. */
static bool is_unchanged(const struct node *input, const char *state)
{
	return strcmp(state, input->state) == 0 &&
	       strcmp(stamp_of(input->name + 1), input->stamp) == 0;
}

char *record_finish(struct record *record, const char *command_hash, struct words *uses)
{
	list_inputs(record, uses);
	list_outputs(record, uses);
	struct words states = {0};
	for (size_t i = 0; i < uses->count && !record->refusal; i++) {
		const char *use = uses->items[i];
		const struct node *input = find(&record->uses, use);
		/* Marks and absences have no stamp, and their states are of the compile's end. */
		bool is_current =
			input && (!input->stamp || strcmp(input->stamp, STORED_STAMP) == 0);
		const char *state = is_current ? input->state : use_state(use);
		if (!state || (input && !is_current && !is_unchanged(input, state)))
			record_refuse(record, format("%s changed while it ran", use + 1));
		words_add(&states, state);
	}
	return record->refusal ? NULL : uses_key(command_hash, uses, &states);
}
