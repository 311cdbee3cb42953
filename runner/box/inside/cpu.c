#include "cpu.h"

#include <stdlib.h>
#include <string.h>

#include "compiles.h"

/* clang hands the next word to the compiler for the GPU. */
#define FOR_DEVICE "-Xarch_device -Xopenmp-target* -Xcuda-ptxas -Xcuda-fatbinary"

/*
 * A level makes code include <immintrin.h>. From gcc 12.4 and 13.3 on, that calls two built-ins
 * which the front end of CUDA 12.4 and older does not know. These macros do the same work.
 */
static const char *const for_nvcc[] = {
	"-D__builtin_ia32_ldtilecfg(p)=__asm__ __volatile__(\"ldtilecfg "
	"(%0)\"::\"r\"(p):\"memory\")",
	"-D__builtin_ia32_sttilecfg(p)=__asm__ __volatile__(\"sttilecfg "
	"(%0)\"::\"r\"(p):\"memory\")",
	NULL,
};

static bool is_about_processor(const char *option)
{
	if (listed(option, "-march=*"))
		return true;
	/* One with a value, such as -mtune= or -mcmodel=, allows no new instruction. */
	return listed(option, "-m*") && !strchr(option, '=') && !listed(option, "-m64 -m32 -mx32");
}

struct words cpu_options_in(const struct command *command, const struct words *words)
{
	struct words options = {0};
	for (char **word = words->items; word && *word; word++) {
		if (word[1] && (listed(*word, command->takes_value) || listed(*word, FOR_DEVICE)))
			word++;
		else if (is_about_processor(*word))
			words_add(&options, *word);
	}
	return options;
}

static struct words recipes_options(bool is_clang)
{
	struct words options = {0};
	words_split(&options, setting(is_clang ? "clang_cpu" : "gcc_cpu"));
	return options;
}

bool cpu_is_another(const struct words *flat)
{
	const char *triple = setting("triple"), *target = triple;
	for (char **word = flat->items; word && *word; word++) {
		if (listed(*word, "-target") && word[1])
			target = word[1];
		else if (listed(*word, "--target=*"))
			target = *word + strlen("--target=");
	}
	return strncmp(target, triple, strcspn(triple, "-")) != 0;
}

struct words cpu_defaults(const struct command *command, const struct words *appended,
			  bool is_clang)
{
	struct words defaults = recipes_options(is_clang), all = {0};
	if (!defaults.count || cpu_is_another(&command->flat))
		return (struct words){0};
	words_extend(&all, command->flat.items);
	words_extend(&all, appended->items);
	const struct words options = cpu_options_in(command, &all);
	/* An old compiler gets -mavx2 and the like, which no later -march would take back. */
	bool chooses = false;
	for (size_t i = 0; i < options.count; i++)
		if (listed(options.items[i], "-march=*"))
			chooses = !listed(options.items[i], "-march=native");
	if (chooses)
		return (struct words){0};
	if (!is_clang && getenv(NVCC_SOURCE_VARIABLE))
		for (const char *const *macro = for_nvcc; *macro; macro++)
			words_add(&defaults, *macro);
	return defaults;
}

bool cpu_replace_native(struct words *words, bool is_clang)
{
	bool replaced = false;
	for (size_t i = 0; i < words->count; i++) {
		if (listed(words->items[i], "-march=native -mcpu=native"))
			compiles_mark_native();
		if (listed(words->items[i], "-march=native")) {
			const struct words level = recipes_options(is_clang);
			words->items[i] =
				level.count ? level.items[0] : format("-march=%s", setting("cpu"));
			replaced = true;
		} else if (listed(words->items[i], "-mtune=native -mcpu=native")) {
			words->items[i] = "-mtune=generic";
			replaced = true;
		}
	}
	return replaced;
}
