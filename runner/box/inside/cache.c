/*
 * ccache behind the shim. It stores, compresses and evicts, and replays warnings; but the key is
 * ours, and the real command runs just as it would without a cache. To that end ccache is given a
 * stand-in compiler, `cached`, whose preprocessed text is the key and whose object is a bundle of
 * the real outputs.
 */
#include "shim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CCACHE "/opt/cudabox/ccache/bin/ccache"

bool cache_is_on(void)
{
	return !*setting("bare") && access(CACHE_DIR, W_OK) == 0;
}

/* The bundle is a sequence of a length and that many bytes. */
static bool put(FILE *file, const char *bytes, size_t length)
{
	return fwrite(&length, sizeof(length), 1, file) == 1 &&
	       fwrite(bytes, 1, length, file) == length;
}

static char *get(FILE *file, size_t *length)
{
	char *bytes = fread(length, sizeof(*length), 1, file) == 1 ? calloc(1, *length + 1) : NULL;
	if (bytes && fread(bytes, 1, *length, file) != *length) {
		free(bytes);
		return NULL;
	}
	return bytes;
}

static bool save_words(const char *scratch, const char *name, char *const *words)
{
	return words_save(format("%s/%s", scratch, name), words);
}

static struct words load_words(const char *scratch, const char *name)
{
	struct words words = words_load(format("%s/%s", scratch, name));
	if (!words.count)
		die("read the command to cache");
	return words;
}

static bool pack(const char *bundle, const struct words *outputs)
{
	FILE *file = fopen(bundle, "wbe");
	bool whole = file;
	for (size_t i = 0, length; whole && i < outputs->count; i++) {
		const char *bytes = read_file(outputs->items[i], &length);
		whole = bytes && put(file, bytes, length);
	}
	return file && fclose(file) == 0 && whole;
}

static bool unpack(const char *bundle, const struct words *outputs)
{
	FILE *file = fopen(bundle, "rbe");
	bool whole = file;
	for (size_t i = 0, length; whole && i < outputs->count; i++) {
		char *bytes = get(file, &length);
		whole = bytes && write_file(outputs->items[i], bytes, length);
		free(bytes);
	}
	return file && fclose(file) == 0 && whole;
}

int cached_main(char **argv)
{
	const char *scratch = getenv("CUDABOX_CACHED"), *output = "/dev/stdout";
	bool preprocessing = false;
	for (; *argv; argv++) {
		preprocessing |= listed(*argv, "-E");
		if (listed(*argv, "-o") && argv[1])
			output = argv[1];
	}
	struct words header = load_words(scratch, "header"); /* The key and the program. */
	if (preprocessing) {
		FILE *file = fopen(output, "we");
		return !file || fprintf(file, "int key_%s;\n", header.items[0]) < 0 || fclose(file);
	}
	struct words inputs = load_words(scratch, "inputs"),
		     outputs = load_words(scratch, "outputs");
	environ = load_words(scratch, "environment").items;
	int status = run(header.items[1], load_words(scratch, "argv").items, NULL);
	write_file(format("%s/ran", scratch), "", 0);
	if (status)
		exit_like(status);
	/* A file that was saved during the compile leaves an object that the key does not fit. */
	if (!inputs_hold(&inputs) || !pack(output, &outputs))
		unlink(output);
	return 0;
}

/* Returns whether `status` is the command's, with its outputs in place. */
static bool try_cache(const struct command *command, const char *scratch, int *status)
{
	struct fingerprint print = fingerprint(command, scratch);
	if (!print.key ||
	    !save_words(scratch, "header", (char *[]){print.key, (char *)command->program, NULL}) ||
	    !save_words(scratch, "inputs", print.inputs.items) ||
	    !save_words(scratch, "outputs", print.outputs.items) ||
	    !save_words(scratch, "environment", environ) ||
	    !save_words(scratch, "argv", command->argv.items))
		return false;

	/* An environment of its own, so that no CCACHE_ variable of the project can loosen it. */
	struct words variables = {0}, argv = {0};
	words_split(&variables, format("CUDABOX_CACHED=%s CCACHE_TEMPDIR=%s CCACHE_DIR=" CACHE_DIR
				       " CCACHE_CONFIGPATH=/dev/null CCACHE_NODIRECT=1 "
				       "CCACHE_COMPILERCHECK=none CCACHE_MAXSIZE=5G",
				       scratch, scratch));
	const char *bundle = format("%s/bundle.o", scratch);
	words_split(&argv,
		    format("ccache " SUPPORT "/bin/cached -c " SUPPORT "/share/cached.c -o %s",
			   bundle));
	char **own = environ;
	environ = variables.items;
	*status = run(CCACHE, argv.items, NULL);
	environ = own;
	return access(format("%s/ran", scratch), F_OK) == 0 ||
	       (*status == 0 && unpack(bundle, &print.outputs));
}

int cache_run(const struct command *command)
{
	char scratch[] = "/tmp/cache-XXXXXX";
	int status = 0;
	if (cache_is_on() && mkdtemp(scratch)) {
		bool done = try_cache(command, scratch, &status);
		remove_folder(scratch);
		if (done)
			return status;
	}
	return run(command->program, command->argv.items, NULL);
}
