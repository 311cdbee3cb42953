#include "commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiles.h"

/* In /build, which a shell has too. dev/commands.c has the same name, and the order of words. */
#define FOLDER ".cudabox-commands"

#define CXX_ENDINGS ".cpp .cc .cxx .c++ .C .CPP .cp"
#define ONLY_PREPROCESSES \
	"-E -M -MM --preprocess --generate-dependencies --generate-nonsystem-dependencies"

static const char *folder_above(const char *start)
{
	char *dir = start ? realpath(start, NULL) : NULL;
	for (char *slash; dir && (slash = strrchr(dir, '/')); *slash = '\0') {
		const char *folder = format("%s/build/" FOLDER, dir);
		if (access(folder, F_OK) == 0)
			return folder;
	}
	return NULL;
}

static const char *find_folder(void)
{
	if (has_fixed_paths())
		return access("/build/" FOLDER, F_OK) == 0 ? "/build/" FOLDER : NULL;
	const char *folder = folder_above(".");
	return folder ? folder : folder_above(getenv("TMPDIR"));
}

/* NULL for a file that is none of C, C++ and CUDA. `chosen` is the value of -x. */
static const char *language_of(const char *file, const char *chosen, const char *driver)
{
	if (listed(chosen, "cu cuda"))
		return has_ending(file, ".o .obj .a .so") ? NULL : "cuda";
	if (listed(chosen, "c c++"))
		return chosen;
	if (!listed(chosen, "none"))
		return NULL;
	if (has_ending(file, ".cu"))
		return "cuda";
	if (has_ending(file, ".c"))
		return listed(driver, "c++") ? "c++" : "c";
	return has_ending(file, CXX_ENDINGS) ? "c++" : NULL;
}

/* A command's words, sorted by what they are. */
struct parts {
	struct words options, files;
	struct words chosen; /* For each file, the value of the -x before it. */
	const char *last_chosen, *output;
	bool only_preprocesses;
};

static struct parts take_apart(const struct command *command)
{
	struct parts parts = {.last_chosen = "none"};
	for (char **word = command->flat.items; word && *word; word++) {
		bool has_value = word[1] && (listed(*word, command->takes_value) ||
					     listed(*word, "-std --std -default-stream "
							   "--default-stream -rdc -include-pch "
							   "--relocatable-device-code"));
		if (has_value && listed(*word, "-x --x")) {
			parts.last_chosen = word[1];
		} else if (listed(*word, "-x=* --x=*")) {
			parts.last_chosen = strchr(*word, '=') + 1;
		} else if (listed(*word, "-x*")) {
			parts.last_chosen = *word + strlen("-x");
		} else if (has_value && listed(*word, "-o --output-file")) {
			parts.output = word[1];
		} else if (**word != '-') {
			words_add(&parts.files, *word);
			words_add(&parts.chosen, parts.last_chosen);
		} else {
			words_add(&parts.options, *word);
			if (has_value)
				words_add(&parts.options, word[1]);
		}
		if (listed(*word, ONLY_PREPROCESSES))
			parts.only_preprocesses = true;
		if (has_value)
			word++;
	}
	return parts;
}

static bool are_same(const struct words *a, const struct words *b)
{
	for (size_t i = 0; i < a->count && a->count == b->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->count == b->count;
}

/* The folder's time tells cudabox whether there is news, so an equal record is left alone. */
static void save(const char *folder, const char *source, const struct words *record, bool replaces)
{
	struct hash hash = hash_start_anywhere();
	hash_text(&hash, source);
	const char *path = format("%s/%s", folder, hash_finish(&hash));
	const struct words old = words_load(path);
	if (are_same(&old, record) || (old.count && !replaces))
		return;
	const char *draft = format("%s.%d", path, (int)getpid());
	if (!words_save(draft, record->items) || rename(draft, path) < 0)
		unlink(draft);
}

static void add_variable(struct words *record, const char *name)
{
	const char *value = getenv(name);
	words_add(record, value ? value : "");
}

void commands_note(const struct command *command, const char *driver,
		   const struct words *host_options)
{
	const char *folder = find_folder(), *here = folder ? getcwd(NULL, 0) : NULL;
	if (!here)
		return;
	const bool is_nvcc = listed(driver, "nvcc");
	const struct parts parts = take_apart(command);
	for (size_t i = 0; i < parts.files.count; i++) {
		const char *file = parts.files.items[i];
		/* nvcc's -x is for all files, wherever it stands. */
		const char *chosen = is_nvcc ? parts.last_chosen : parts.chosen.items[i];
		const char *language = language_of(file, chosen, driver);
		const char *source = language ? realpath(file, NULL) : NULL;
		if (!source || compiles_is_probe(file, parts.output))
			continue;
		struct words record = {0};
		words_add(&record, is_nvcc ? "nvcc" : "host");
		words_add(&record, language);
		words_add(&record, here);
		words_add(&record, source);
		add_variable(&record, "CPATH");
		add_variable(&record,
			     listed(language, "c") ? "C_INCLUDE_PATH" : "CPLUS_INCLUDE_PATH");
		for (size_t k = 0; k < host_options->count; k++) {
			if (is_nvcc)
				words_add(&record, "-Xcompiler");
			words_add(&record, host_options->items[k]);
		}
		words_extend(&record, parts.options.items);
		/* A pass that lists dependencies may lack options that the compile has. */
		save(folder, source, &record, !parts.only_preprocesses);
	}
}
