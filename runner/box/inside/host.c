/* The shim as gcc, g++, gfortran, clang and their other names. */
#include "shim.h"

#include <stdlib.h>
#include <string.h>

#include "appended.h"
#include "commands.h"
#include "compiles.h"
#include "cpu.h"

enum { NESTING_MAX = 16 };

static const char takes_value[] =
	"-o -x -I -L -D -U -l -include -imacros -isystem -iquote -idirafter -isysroot -iprefix "
	"-MF -MT -MQ -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm --param -target -T -u -z";

/* Adds the words to `flat`, with each @FILE replaced by the words in that file. */
static void flatten(struct words *flat, char *const *words, int depth)
{
	for (; words && *words; words++) {
		char *text =
			**words == '@' && depth < NESTING_MAX ? read_file(*words + 1, NULL) : NULL;
		struct words inner = {0};
		words_split(&inner, text);
		if (text)
			flatten(flat, inner.items, depth + 1);
		else
			words_add(flat, *words);
	}
}

/* For LTO and coverage, gcc makes up names and stamps from the clock unless it has a seed. */
static const char *random_seed(const struct words *flat)
{
	bool needed = false;
	struct hash hash = hash_start();
	for (size_t i = 0; i < flat->count; i++) {
		if (listed(flat->items[i], "-frandom-seed*"))
			return NULL;
		if (listed(flat->items[i],
			   "-flto* --coverage -ftest-coverage -fprofile-arcs -fprofile-generate*"))
			needed = true;
		else
			hash_text(&hash, flat->items[i]);
	}
	return needed ? format("-frandom-seed=0x%.15s", hash_finish(&hash)) : NULL;
}

/* The real compiler that the shim stands for under `name`. */
static const char *real_compiler(const char *name, bool is_clang)
{
	const char *toolchain = setting("toolchain");
	if (is_clang)
		return format("%s/bin/%s", toolchain, strstr(name, "++") ? "clang++" : "clang");
	const char *driver = "gcc";
	if (strstr(name, "fortran"))
		driver = "gfortran";
	else if (strstr(name, "++"))
		driver = "g++";
	return format("%s/bin/%s-%s", toolchain, setting("triple"), driver);
}

static void add_folders(struct words *options, const char *variable, const char *option)
{
	const char *value = getenv(variable);
	char *state = NULL, *list = format("%s", value ? value : "");
	for (char *dir = strtok_r(list, ":", &state); dir; dir = strtok_r(NULL, ":", &state))
		words_add(options, format("%s%s", option, dir));
}

/* A cross gcc and its linker ignore the variables from which native ones take search paths. */
static void add_search_paths(struct words *options, const struct words *flat, struct inputs inputs)
{
	if (!listed(setting("cross"), "yes") || !(inputs.first_source || inputs.has_objects))
		return;
	for (size_t i = 0; i < flat->count; i++)
		if (listed(flat->items[i], "-c -S -E -M -MM -fsyntax-only"))
			return;
	add_folders(options, "LIBRARY_PATH", "-L");
	add_folders(options, "LD_LIBRARY_PATH", "-Wl,-rpath-link,");
}

/* `defaults` are those of cpu_defaults(). */
static _Noreturn void run_and_record(const struct command *command, struct words defaults,
				     const char *source, bool is_clang)
{
	struct words options = cpu_options_in(command, &defaults);
	if (!cpu_is_another(&command->flat))
		words_extend(&options, cpu_options_in(command, &command->flat).items);
	const struct compile_record record = compiles_prepare(command, &options, source, is_clang);
	/* Under nvcc, the whole of nvcc's work is what gets cached. */
	bool is_under_nvcc = getenv(NVCC_SOURCE_VARIABLE);
	if (getenv(WATCHED_VARIABLE))
		preload("libquiet.so");
	if (is_under_nvcc && !record.path)
		become(command->program, command->argv.items);
	int status = is_under_nvcc ? run(command->program, command->argv.items, NULL)
				   : cache_run(command);
	if (status == 0 && record.path)
		compiles_write(&record);
	exit_like(status);
}

int host_main(const char *name, char **argv)
{
	bool is_clang = strstr(name, "clang") ||
			(listed(name, "cc c++") && listed(setting("compiler"), "clang"));
	/* -cc1 is clang calling itself, and must come first. */
	bool is_driver = !(is_clang && argv[1] && listed(argv[1], "-cc1*"));
	bool is_cxx_driver = strstr(name, "++");
	struct command command = {.program = real_compiler(name, is_clang),
				  .takes_value = takes_value};
	flatten(&command.flat, argv + 1, 0);
	const struct inputs inputs = inputs_of(&command, is_cxx_driver);
	struct words appended = appended_flags(inputs, is_cxx_driver), defaults = {0};
	if (is_driver)
		defaults = cpu_defaults(&command, &appended, is_clang);
	bool rewritten = cpu_replace_native(&command.flat, is_clang);
	cpu_replace_native(&appended, is_clang);
	add_search_paths(&appended, &command.flat, inputs);

	words_add(&command.argv, command.program);
	if (is_clang && is_driver) {
		words_split(&command.argv,
			    format("--config %s/etc/clang.cfg", setting("toolchain")));
		if (clang_add_cuda(&command))
			rewritten = true;
	}
	words_extend(&command.argv, defaults.items);
	probe_add(&command.argv, &command.flat);
	const char *seed = is_clang ? NULL : random_seed(&command.flat);
	if (seed)
		words_add(&command.argv, seed);
	words_extend(&command.argv, rewritten ? command.flat.items : argv + 1);
	words_extend(&command.argv, appended.items);
	words_extend(&command.flat, appended.items);
	/* Under nvcc, the command that was given has been noted. */
	if (is_driver && !getenv(NVCC_SOURCE_VARIABLE))
		commands_note(&command, is_cxx_driver ? "c++" : "c", &defaults);
	command.source = inputs.first_source;
	command.output = compiles_output_of(&command);
	run_and_record(&command, defaults, inputs.first_source, is_clang);
}
