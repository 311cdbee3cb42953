#include "threads.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "compiles.h"
#include "nvcc_options.h"

/* -arch=all and all-major name no fewer on any toolkit. */
enum { FEWEST_ARCHS_OF_ALL = 4 };

/* Adds the number of each arch that the options name, once: "80" for sm_80 and compute_80. */
static void list_archs(struct words *numbers, char *const *words)
{
	for (; words && *words; words += width(words)) {
		const char *at = value_of(words, ANY_ARCH);
		while (at && (at = strchr(at, '_'))) {
			at++;
			const char *number = format("%.*s", (int)strspn(at, "0123456789af"), at);
			bool is_new = true;
			for (size_t i = 0; i < numbers->count; i++)
				if (strcmp(numbers->items[i], number) == 0)
					is_new = false;
			if (is_new)
				words_add(numbers, number);
		}
	}
}

static int count_archs(const struct command *command)
{
	struct words numbers = {0};
	/* Only `argv` has the recipe's archs, and only `flat` those of files and variables. */
	list_archs(&numbers, command->argv.items + 1);
	list_archs(&numbers, command->flat.items);
	for (char **word = command->flat.items; word && *word; word += width(word)) {
		const char *arch = value_of(word, ARCH);
		if (arch && listed(arch, "all all-major"))
			return FEWEST_ARCHS_OF_ALL;
	}
	return numbers.count ? (int)numbers.count : 1;
}

/* The number of threads that the command asks for, or 0 if it does not. */
static long given_threads(const struct words *flat)
{
	long threads = 0;
	for (char **word = flat->items; word && *word; word += width(word)) {
		if (!sets_threads(word))
			continue;
		const char *value = value_of(word, THREADS);
		threads = strtol(value ? value : *word + strlen("-t"), NULL, 10);
		/* 0 asks for one for each core. */
		if (threads <= 0)
			threads = INT_MAX;
	}
	return threads;
}

static bool compiles_cuda(const struct words *flat)
{
	for (char **word = flat->items; word && *word; word += width(word)) {
		const char *language = value_of(word, "-x --x");
		if (language ? listed(language, "cu")
			     : is_source(*word) && has_ending(*word, ".cu"))
			return true;
	}
	return false;
}

/* With threads, such a report would list the archs in the order in which they happen to end. */
static bool reports_on_archs(const struct words *flat)
{
	for (char **word = flat->items; word && *word; word += width(word)) {
		const char *for_ptxas = value_of(word, "-Xptxas --ptxas-options");
		if (for_ptxas && strstr(for_ptxas, "-v"))
			return true;
	}
	return has_option(flat, "-v --verbose -res-usage --resource-usage -time --time "
				"-fdevice-time-trace --fdevice-time-trace");
}

/* The nvlinks of all archs write one list of such code; see take_turn() in steady.c. */
static bool may_link_relocatable_code(const struct words *flat)
{
	if (!links_device_code(flat))
		return false;
	for (char **word = flat->items; word && *word; word += width(word)) {
		bool is_object = **word != '-' && !is_source(*word);
		bool is_library = listed(*word, "-l* --library --library=*") &&
				  !listed(*word, "-lineinfo -link");
		if (is_object || is_library ||
		    listed(*word, "-rdc* --relocatable-device-code* -dlink --device-link " LTO))
			return true;
	}
	return false;
}

/* Whether the command writes and prints the same with threads as without. */
static bool may_add_threads(const struct command *command)
{
	const struct words *flat = &command->flat;
	if (!listed(setting("nvcc_threads"), "yes") || !compiles_cuda(flat) || takes_one_arch(flat))
		return false;
	/* A build system's trial is too short to gain from them, and its messages are parsed. */
	if (compiles_is_probe(command->source ? command->source : "", command->output))
		return false;
	/* Files that are kept have no number in their names, so two steps may write the same one.
	 */
	if (has_option(flat, "-keep --keep -save-temps --save-temps") || reports_on_archs(flat))
		return false;
	return has_fixed_paths() ? !may_link_relocatable_code(flat) : !links_device_code(flat);
}

struct threads threads_of(const struct command *command)
{
	bool is_nvcc = command->takes_value == nvcc_takes_value;
	if (!is_nvcc)
		return (struct threads){.count = 1};
	int archs = count_archs(command);
	long given = given_threads(&command->flat);
	if (given)
		return (struct threads){.count = given < archs ? (int)given : archs,
					.is_given = true};
	return (struct threads){.count = may_add_threads(command) ? archs : 1};
}
