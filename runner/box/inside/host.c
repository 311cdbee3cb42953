/* The shim as gcc, g++, gfortran, clang and their other names. */
#include "shim.h"

#include <stdlib.h>
#include <string.h>

enum { NESTING_MAX = 16 };

static const char takes_value[] =
	"-o -x -I -L -D -U -l -include -imacros -isystem -iquote -idirafter -isysroot -iprefix "
	"-MF -MT -MQ -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm --param -target -T -u -z";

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

/* The builder's processor must not shape the output. cudabox tells the user if it finds the mark.
 */
static bool replace_native(struct words *flat)
{
	bool replaced = false;
	for (size_t i = 0; i < flat->count; i++) {
		if (!listed(flat->items[i], "-march=native -mtune=native -mcpu=native"))
			continue;
		flat->items[i] =
			listed(flat->items[i], "-march*") ? "-march=x86-64" : "-mtune=generic";
		replaced = true;
	}
	if (replaced)
		write_file(format("%s/.cudabox-march-native",
				  *setting("bare") && getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"),
			   "", 0);
	return replaced;
}

/* For these options gcc makes up names and stamps from the clock, unless it is given a seed. */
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

int host_main(const char *name, char **argv)
{
	bool is_clang = strstr(name, "clang") ||
			(listed(name, "cc c++") && listed(setting("compiler"), "clang"));
	const char *driver = strstr(name, "fortran") ? "fortran" : strstr(name, "++") ? "++" : "cc";
	struct command command = {
		.program = is_clang ? format("%s/bin/clang%s", setting("toolchain"),
					     *driver == '+' ? "++" : "")
				    : format("%s/bin/x86_64-conda-linux-gnu-g%s",
					     setting("toolchain"), driver),
		.takes_value = takes_value,
	};
	flatten(&command.flat, argv + 1, 0);
	bool rewritten = replace_native(&command.flat);

	words_add(&command.argv, command.program);
	/* -cc1 is clang calling itself, and must come first. */
	if (is_clang && !(argv[1] && listed(argv[1], "-cc1*")))
		words_split(&command.argv,
			    format("--config %s/etc/clang.cfg", setting("toolchain")));
	const char *seed = is_clang ? NULL : random_seed(&command.flat);
	if (seed)
		words_add(&command.argv, seed);
	words_extend(&command.argv, rewritten ? command.flat.items : argv + 1);

	/* Under nvcc, the whole of nvcc's work is what gets cached. */
	if (getenv(SEED_VARIABLE) || !cache_is_on())
		become(command.program, command.argv.items);
	exit_like(cache_run(&command));
}
