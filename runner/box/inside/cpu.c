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

static bool is_for_arm(void)
{
	return listed(setting("triple"), "aarch64-*");
}

/* On x86, -mcpu only tunes. */
static bool names_instructions(const char *option)
{
	return listed(option, "-march=*") || (listed(option, "-mcpu=*") && is_for_arm());
}

/* What follows "native" in such an option: on Arm, features such as "+dotprod". Else NULL. */
static const char *after_native(const char *option)
{
	bool is_native = listed(option, "-march=native -mcpu=native -mtune=native") ||
			 (listed(option, "-march=native+* -mcpu=native+*") && is_for_arm());
	return is_native ? strchr(option, '=') + strlen("=native") : NULL;
}

/* Whether the last -march, or on Arm the last -mcpu, names something other than native. */
static bool chooses_instructions(const struct words *options)
{
	bool by_march = false, by_mcpu = false;
	for (size_t i = 0; i < options->count; i++) {
		const char *option = options->items[i];
		if (listed(option, "-march=*"))
			by_march = !after_native(option);
		else if (names_instructions(option))
			by_mcpu = !after_native(option);
	}
	return by_march || by_mcpu;
}

static bool is_about_processor(const char *option)
{
	if (names_instructions(option))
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
	if (chooses_instructions(&options))
		return (struct words){0};
	if (!is_clang && !is_for_arm() && getenv(NVCC_SOURCE_VARIABLE))
		for (const char *const *macro = for_nvcc; *macro; macro++)
			words_add(&defaults, *macro);
	return defaults;
}

bool cpu_replace_native(struct words *words, bool is_clang)
{
	/* An -march outranks any -mcpu, so beside one, -mcpu=native only tunes. */
	bool has_march = false, replaced = false;
	for (size_t i = 0; i < words->count; i++)
		if (listed(words->items[i], "-march=*"))
			has_march = true;
	for (size_t i = 0; i < words->count; i++) {
		const char *option = words->items[i], *features = after_native(option);
		if (!features)
			continue;
		if (!listed(option, "-mtune=*"))
			compiles_mark_native();
		if (listed(option, "-march=*") || (names_instructions(option) && !has_march)) {
			const struct words level = recipes_options(is_clang);
			words->items[i] = level.count
						  ? format("%s%s", level.items[0], features)
						  : format("-march=%s%s", setting("cpu"), features);
		} else {
			words->items[i] = "-mtune=generic";
		}
		replaced = true;
	}
	return replaced;
}
