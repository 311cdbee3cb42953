#include "dev/commands.h"

#include <fcntl.h>
#include <stdlib.h>

#include "dev/files.h"
#include "util/file.h"
#include "util/text.h"

/* box/inside/commands.c has the same name, and writes these words, each with a NUL after it. */
#define FOLDER "build/.cudabox-commands"
enum { DRIVER, LANGUAGE, DIRECTORY, SOURCE, INCLUDE_PATH, SYSTEM_INCLUDE_PATH, FIRST_OPTION };

enum { NOTE_MAX = 4 << 20 };

int commands_watch(const char *tree, struct error *err)
{
	auto_free char *folder = path_join(tree, FOLDER);
	return path_make_dirs(folder, err);
}

int64_t commands_time(const char *tree)
{
	auto_free char *folder = path_join(tree, FOLDER);
	struct stat st;
	return lstat(folder, &st) == 0 ? files_ctime(&st) : 0;
}

static enum language language_named(const char *name)
{
	if (same(name, "cuda"))
		return LANGUAGE_CUDA;
	return same(name, "c") ? LANGUAGE_C : LANGUAGE_CXX;
}

static void read_note(struct compile_commands *commands, struct tree *tree, const char *top,
		      const char *path)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	if (!tree_read_file(tree, path, NOTE_MAX, &text))
		return;
	for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
		strvec_push(&words, text.data + at);
	if (words.count < FIRST_OPTION || *words.items[DIRECTORY] != '/' ||
	    *words.items[SOURCE] != '/')
		return;
	struct compile_command *command = array_push(commands);
	*command = (struct compile_command){
		.note = path_join(top, path),
		.is_nvcc = same(words.items[DRIVER], "nvcc"),
		.language = language_named(words.items[LANGUAGE]),
		.dir = xstrdup(words.items[DIRECTORY]),
		.source = xstrdup(words.items[SOURCE]),
		.include_path = xstrdup(words.items[INCLUDE_PATH]),
		.system_include_path = xstrdup(words.items[SYSTEM_INCLUDE_PATH]),
	};
	for (size_t i = FIRST_OPTION; i < words.count; i++)
		strvec_push(&command->options, words.items[i]);
}

static int compare_sources(const void *a, const void *b)
{
	return strcmp(((const struct compile_command *)a)->source,
		      ((const struct compile_command *)b)->source);
}

void commands_read(struct compile_commands *commands, const char *tree)
{
	struct error ignored = ERROR_INIT;
	auto_free char *folder = path_join(tree, FOLDER);
	auto_clear(tree) struct tree opened = TREE_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (tree_open(&opened, tree, &ignored) < 0 ||
	    path_list_at(AT_FDCWD, folder, &names, &ignored) < 0)
		return;
	strvec_each (name, &names) {
		auto_free char *path = path_join(FOLDER, name);
		if (digest_is_valid(name))
			read_note(commands, &opened, tree, path);
	}
	if (commands->count)
		qsort(commands->items, commands->count, sizeof(*commands->items), compare_sources);
}

void compile_commands_clear(struct compile_commands *commands)
{
	array_each (command, commands) {
		cleanup_free(&command->note);
		cleanup_free(&command->dir);
		cleanup_free(&command->source);
		cleanup_free(&command->include_path);
		cleanup_free(&command->system_include_path);
		strvec_clear(&command->options);
	}
	cleanup_free(&commands->items);
	commands->count = 0;
}
