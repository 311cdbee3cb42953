/*
 * The shim as nvcc: it adds the recipe's archs and host compiler where none are given (with
 * force_arch, the archs in any case), and derives the process id, which nvcc writes into names and
 * symbols, from the command itself.
 */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "compiles.h"
#include "gpus.h"
#include "nvcc_options.h"
#include "spelling.h"

enum { NESTING_MAX = 16 };

static void add_option(struct words *to, char *const *words)
{
	for (size_t i = 0; i < width(words); i++)
		words_add(to, words[i]);
}

/* Adds the words to `flat`, with each --options-file replaced by the words in its files. */
static void flatten(struct words *flat, char *const *words, int depth)
{
	for (; words && *words; words += width(words)) {
		const char *files = depth < NESTING_MAX ? value_of(words, OPTIONS_FILE) : NULL;
		if (!files)
			add_option(flat, words);
		char *state = NULL, *list = format("%s", files ? files : "");
		for (char *file = strtok_r(list, ",", &state); file;
		     file = strtok_r(NULL, ",", &state)) {
			char *text = read_file(file, NULL);
			struct words inner = {0};
			words_split(&inner, text);
			flatten(flat, inner.items, depth + 1);
			/* nvcc itself will report a file that cannot be read. */
			if (!text)
				words_add(flat, format("--options-file=%s", file));
		}
	}
}

/* Removes the options; with `value`, only where they have that value. */
static bool remove_option(struct words *flat, const char *options, const char *value)
{
	struct words kept = {0};
	for (char **word = flat->items; word && *word; word += width(word)) {
		const char *given = value_of(word, options);
		bool is_match = value ? given && strcmp(given, value) == 0 : listed(*word, options);
		if (!is_match)
			add_option(&kept, word);
	}
	bool removed = kept.count != flat->count;
	*flat = kept;
	return removed;
}

static bool remove_threads(struct words *flat)
{
	struct words kept = {0};
	for (char **word = flat->items; word && *word; word += width(word))
		if (!sets_threads(word))
			add_option(&kept, word);
	bool removed = kept.count != flat->count;
	*flat = kept;
	return removed;
}

/* Removes every option that names an arch. */
static bool remove_archs(struct words *flat)
{
	struct words kept = {0};
	bool removed = false, names_lto = false;
	for (char **word = flat->items; word && *word; word += width(word)) {
		const char *value = value_of(word, ANY_ARCH);
		if (value)
			removed = true;
		else
			add_option(&kept, word);
		if (value && strstr(value, "lto_"))
			names_lto = true;
	}
	/* code=lto_NN also asks for link-time optimisation, and that is to stay. */
	if (names_lto && !has_option(&kept, LTO))
		words_add(&kept, "-dlto");
	*flat = kept;
	return removed;
}

static bool has_source(const struct words *flat)
{
	for (char **word = flat->items; word && *word; word += width(word))
		if (is_source(*word))
			return true;
	return false;
}

static void add_gencode(struct words *added, const char *arch, const char *code)
{
	const char *number = arch_number(arch);
	words_add(added, format("-gencode=arch=compute_%s,code=%s_%s", number, code, number));
}

/* For a command with -dlto. Returns whether that option had to be removed from `flat`. */
static bool add_lto_archs(struct words *added, struct words *flat, const struct words *archs)
{
	bool compiles = has_source(flat), links = links_device_code(flat);
	for (size_t i = 0; i < archs->count; i++) {
		if (compiles)
			add_gencode(added, archs->items[i], "lto");
		if (links)
			add_gencode(added, archs->items[i], "sm");
	}
	if (!compiles)
		return false;
	if (links)
		words_add(added, format("-Xnvlink=-dlto,-nvvmpath=%s/nvvm", setting("cuda")));
	/* When compiling, -dlto is short for code=lto_NN, and nvcc refuses it beside -gencode. */
	return remove_option(flat, LTO, NULL);
}

/* Returns whether options had to be removed from `flat`. */
static bool add_archs(struct words *added, struct words *flat)
{
	struct words archs = {0};
	words_split(&archs, setting("archs"));
	if (!archs.count)
		return false;
	bool rewritten = remove_option(flat, ARCH, "native");
	if (rewritten)
		gpus_mark("native");
	if (forces_archs() && remove_archs(flat))
		rewritten = true;
	if (has_option(flat, ANY_ARCH))
		return rewritten;

	bool lto = has_option(flat, LTO);
	if (takes_one_arch(flat) || (lto && archs.count == 1)) {
		words_add(added, format("-arch=sm_%s", arch_number(archs.items[0])));
	} else if (lto) {
		if (add_lto_archs(added, flat, &archs))
			rewritten = true;
	} else {
		for (size_t i = 0; i < archs.count; i++) {
			add_gencode(added, archs.items[i], "sm");
			if (strchr(archs.items[i], '+'))
				add_gencode(added, archs.items[i], "compute");
		}
	}
	return rewritten;
}

/*
 * Two compiles that are linked together must get different ids, so the whole command and its
 * sources are hashed. The number of threads is left out, since it depends on the machine, and the
 * names of the cell's Python, so that the wheels of all Pythons can share an object.
 */
static unsigned long derive_seed(const struct words *flat)
{
	struct hash hash = hash_start();
	for (char **word = flat->items; word && *word; word += width(word)) {
		if (sets_threads(word))
			continue;
		for (size_t i = 0; i < width(word); i++)
			hash_text(&hash, spelling_neutral(word[i]));
		if (is_source(*word) && !strstr(*word, ".so."))
			hash_file(&hash, *word);
	}
	/* Above every real process id, so that a signal sent to it can reach no one. */
	return strtoul(format("%.8s", hash_finish(&hash)), NULL, 16) % 0x7f000000 + 0x1000000;
}

/* The same command twice at once would use the same temporary names, so the second waits. */
static const char *claim_folder(unsigned long seed)
{
	struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)seed, .l_len = 1};
	int fd = open("/run/lock/cudabox-nvcc", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || fcntl(fd, F_SETLKW, &byte) < 0)
		die("lock nvcc's temporary folder");
	const char *folder = format("/tmp/nvcc-%08lx", seed);
	if (mkdir(folder, 0700) < 0 && errno != EEXIST)
		die(folder);
	return folder;
}

/* Tells the shim, as nvcc's host compiler, which file it works for: the first .cu, if any. */
static void name_source(struct command *command)
{
	const struct words *flat = &command->flat;
	const char *source = "", *output = NULL;
	for (char **word = flat->items; word && *word; word += width(word)) {
		if (value_of(word, OUTPUT))
			output = value_of(word, OUTPUT);
		bool is_better =
			!*source || (has_ending(*word, ".cu") && !has_ending(source, ".cu"));
		if (is_source(*word) && is_better)
			source = *word;
	}
	compiles_enter_nvcc(source, output);
	command->source = *source ? source : NULL;
	command->output = output;
}

/* The options that the shim will add as nvcc's host compiler count too. */
static void note_command(const struct command *command)
{
	struct words host_options = {0};
	words_split(&host_options, setting("gcc_cpu"));
	words_split(&host_options, getenv("CXX_APPEND_FLAGS"));
	commands_note(command, "nvcc", &host_options);
}

int nvcc_main(char **argv)
{
	struct words given = {0}, added = {0};
	words_split(&given, getenv("NVCC_PREPEND_FLAGS"));
	words_extend(&given, argv + 1);
	words_split(&given, getenv("NVCC_APPEND_FLAGS"));
	struct command command = {.program = format("%s/bin/nvcc.real", setting("cuda")),
				  .takes_value = nvcc_takes_value};
	flatten(&command.flat, given.items, 0);
	name_source(&command);
	note_command(&command);

	bool rewritten = add_archs(&added, &command.flat);
	/* Only libsteady.so keeps the nvlinks of one command apart, and it needs fixed paths. */
	if (!has_fixed_paths() && links_device_code(&command.flat)) {
		if (remove_threads(&command.flat))
			rewritten = true;
	}
	if (listed(setting("compiler"), "clang") && !getenv("NVCC_CCBIN") &&
	    !has_option(&command.flat, "-ccbin --compiler-bindir"))
		words_add(&added, "-ccbin=clang++");
	if (rewritten) {
		unsetenv("NVCC_PREPEND_FLAGS");
		unsetenv("NVCC_APPEND_FLAGS");
	}
	words_add(&command.argv, format("%s/bin/nvcc", setting("cuda")));
	words_extend(&command.argv, added.items);
	words_extend(&command.argv, rewritten ? command.flat.items : argv + 1);

	/* In a /tmp that is shared, fixed temporary names would clash with other builds'. */
	if (!has_fixed_paths())
		exit_like(cache_run(&command));

	unsigned long seed = derive_seed(&command.flat);
	const char *folder = claim_folder(seed);
	setenv(SEED_VARIABLE, format("%08lx", seed), 1);
	preload("libsteady.so");
	/* The user's program is to run as it would with any nvcc. */
	if (!has_option(&command.flat, "-run --run"))
		preload("libdirect.so");
	/* Old versions of cicc order some of their output by address. */
	personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE);
	command.own_folder = folder;
	int status = cache_run(&command);
	remove_folder(folder);
	exit_like(status);
}
