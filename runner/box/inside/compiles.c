#include "compiles.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ../compiles.c has the same names. */
#define FOLDER ".cudabox-compiles"
#define MOUNT_POINT "/run/cudabox-compiles"
#define NATIVE_MARK "native"
#define COPY_ENDING ".program"

/* As a source, it is a probe's. */
#define NOTHING "/dev/null"
#define MAKES_NO_CODE "-E -M -MM -fsyntax-only -### --help* --version -print-* -cc1*"

/* Where build systems put what they compile only to learn whether it compiles or runs. */
static const char *const probe_outputs[] = {
	"*/CMakeFiles/CMakeScratch/*",
	"*/CMakeFiles/CMakeTmp/*",
	"*/CMakeFiles/*/CompilerId*/*",
	"*/CMakeFiles/_CMakeLTOTest-*/*",
	"*/CMakeFiles/FortranCInterface/*",
	"*/CMakeFiles/cmTC_*.dir/*",
	"*/meson-private/*",
	"*/conftest",
	"*/conftest.*",
	NOTHING,
	NULL,
};

/* access() does not ask Landlock, which keeps the folder from all but a build's steps. */
static bool can_write_in(const char *folder)
{
	int fd = open(format("%s/writable", folder), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	return fd >= 0 && close(fd) == 0;
}

/* The folder is in the work folder, which also holds all else that a step may write. */
static const char *folder_above(const char *start)
{
	char *dir = start ? realpath(start, NULL) : NULL;
	for (char *slash; dir && (slash = strrchr(dir, '/')); *slash = '\0') {
		const char *folder = format("%s/" FOLDER, dir);
		if (can_write_in(folder))
			return folder;
	}
	return NULL;
}

/* NULL outside a build's steps. No variable names it, since Bazel and others clear them all. */
static const char *find_folder(void)
{
	if (has_fixed_paths())
		return access(MOUNT_POINT, F_OK) == 0 ? MOUNT_POINT : NULL;
	const char *folder = folder_above(".");
	return folder ? folder : folder_above(getenv("TMPDIR"));
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

bool compiles_is_probe(const char *source, const char *output)
{
	if (listed(source, NOTHING))
		return true;
	/* With no -o, the output is in this folder, and is named after the source if at all. */
	const char *path = output ? output : last_part(source), *here = getcwd(NULL, 0);
	if (*path != '/' && here)
		path = format("%s/%s", here, path);
	for (const char *const *pattern = probe_outputs; *pattern; pattern++)
		if (fnmatch(*pattern, path, 0) == 0)
			return true;
	return false;
}

void compiles_enter_nvcc(const char *source, const char *output)
{
	setenv(NVCC_SOURCE_VARIABLE, compiles_is_probe(source, output) ? NOTHING : source, 1);
}

/* What a host compiler's command makes. */
struct product {
	const char *output; /* NULL if the command names none. */
	bool is_code, is_compiled_only, is_library;
};

static struct product product_of(const struct command *command)
{
	struct product product = {.is_code = true};
	for (char **word = command->flat.items; word && *word; word++) {
		if (word[1] && listed(*word, command->takes_value)) {
			if (listed(*word, "-o"))
				product.output = word[1];
			word++;
		} else if (listed(*word, "-o*")) {
			product.output = *word + strlen("-o");
		} else if (listed(*word,
				  MAKES_NO_CODE " --cuda-device-only --offload-device-only")) {
			product.is_code = false;
		} else if (listed(*word, "-c -S")) {
			product.is_compiled_only = true;
		} else if (listed(*word, "-shared -r")) {
			product.is_library = true;
		}
	}
	return product;
}

const char *compiles_output_of(const struct command *command)
{
	return product_of(command).output;
}

static const char *joined(const struct words *words)
{
	const char *text = words->items[0];
	for (size_t i = 1; i < words->count; i++)
		text = format("%s %s", text, words->items[i]);
	return text;
}

struct compile_record compiles_prepare(const struct command *command, const struct words *options,
				       const char *source, bool is_clang)
{
	struct compile_record record = {0};
	const struct product product = product_of(command);
	if (!options->count || !product.is_code || (!source && !product.is_compiled_only))
		return record;
	const char *of_nvcc = getenv(NVCC_SOURCE_VARIABLE);
	if (!source)
		source = "";
	if (of_nvcc ? listed(of_nvcc, NOTHING) : compiles_is_probe(source, product.output))
		return record;
	const char *folder = find_folder();
	if (!folder)
		return record;

	if (!product.is_compiled_only && !product.is_library)
		record.program = product.output ? product.output : "a.out";
	if (record.program && strchr(record.program, '\n'))
		record.program = NULL;
	const char *real =
		realpath(of_nvcc && strstr(source, ".cudafe1.") ? of_nvcc : source, NULL);
	/* The path comes last, since it may hold a line break. */
	record.text = format("%s\n%s\n%s\n%s", is_clang ? "clang" : "gcc", joined(options),
			     record.program ? last_part(record.program) : "", real ? real : "");
	struct hash hash = hash_start();
	hash_text(&hash, record.text);
	record.path = format("%s/%s", folder, hash_finish(&hash));
	return record;
}

void compiles_write(const struct compile_record *record)
{
	/* The build may move or remove the program, and a copy tells later whether it was shipped.
	 */
	size_t length = 0;
	const char *bytes = record->program ? read_file(record->program, &length) : NULL;
	const char *path = record->path;
	if (bytes) {
		/* One command may link another program each time. */
		struct hash hash = hash_start();
		hash_text(&hash, record->text);
		hash_add(&hash, bytes, length);
		path = format("%.*s%s", (int)(last_part(path) - path), path, hash_finish(&hash));
		write_file(format("%s" COPY_ENDING, path), bytes, length);
	}
	/* Without its record, the manifest would claim too low a level. */
	if (!write_file(path, record->text, strlen(record->text)))
		die(path);
}

void compiles_mark_native(void)
{
	const char *folder = find_folder();
	if (folder)
		write_file(format("%s/" NATIVE_MARK, folder), "", 0);
}

void compiles_append(const char *name, const struct words *words)
{
	const char *folder = find_folder();
	if (folder)
		words_append(format("%s/%s", folder, name), words);
}
