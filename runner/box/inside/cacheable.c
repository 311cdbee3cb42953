/* Which commands the cache takes, and what of a command goes into its key. */
#include "cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiles.h"
#include "spelling.h"

static const char compiling_options[] = "-c --compile -dc --device-c -dw --device-w";

/* These options are given to watch the compiler run, or make outputs that hold files' times. */
static const char live_options[] =
	"-v --verbose -### -dryrun --dryrun -wrapper -run --run -Q -time* --time* -ftime-* "
	"-fmem-report* -fproc-stat-report* -fdevice-time-trace* --fdevice-time-trace* -gmodules";

/* Their values are places to look or to write, and are no part of the code. */
static const char place_options[] =
	"-I -isystem -L -o -MF -MT -MQ --include-path --system-include --library-path "
	"--output-file --dependency-output --dependency-target-name";
static const char joined_place_options[] = "-I* -isystem* -L*";

static const char place_variables[] = "PWD=* PATH=* CPATH=* C_INCLUDE_PATH=* CPLUS_INCLUDE_PATH=* "
				      "LIBRARY_PATH=* LD_LIBRARY_PATH=* SITE_PACKAGES=*";

/* These differ from run to run, and no compiler reads them. */
static const char passing_variables[] =
	"JOBS=* MAX_JOBS=* CMAKE_BUILD_PARALLEL_LEVEL=* OMP_NUM_THREADS=* MAKEFLAGS=* MFLAGS=* "
	"MAKELEVEL=* MAKE_TERM* MAKEOVERRIDES=* SHLVL=* OLDPWD=* _=* CUDABOX_COMPILE_LOG=* "
	"CARGO_MAKEFLAGS=* NUM_JOBS=*";

/* These differ from cell to cell, and are for build systems: the toolchain reads none of them. */
static const char cell_variables[] =
	"CUDA_VERSION=* CUDAARCHS=* TORCH_CUDA_ARCH_LIST=* CUPY_* TF_* HERMETIC_* PYTHON* "
	"_PYTHON* _PYPROJECT_HOOKS_* SKBUILD_* CMAKE_* PKG_CONFIG_PATH=* CUDABOX_WHEELS=*";

static bool has_option(const struct command *command, const char *options)
{
	for (char **word = command->flat.items; word && *word; word++) {
		if (listed(*word, options))
			return true;
		if (word[1] && listed(*word, command->takes_value))
			word++;
	}
	return false;
}

bool cacheable_is_probe(const struct command *command)
{
	const char *here = getcwd(NULL, 0);
	if (!here || !strstr(here, "/CMakeFiles/") || (!command->source && !command->output))
		return false;
	return compiles_is_probe(command->source ? command->source : "", command->output);
}

const char *cacheable_refusal(const struct command *command)
{
	/* note_date() in record.c needs the time zone's file to be opened at its usual path. */
	const char *zone = getenv("TZ");
	if (getenv("TZDIR") || (zone && listed(zone, "/* :*")))
		return "TZ or TZDIR names a file";
	/* A watched compile writes its messages to a file, and so without colours. */
	if (isatty(STDERR_FILENO))
		return "it prints to a terminal";
	if (cacheable_is_probe(command))
		return NULL;
	if (has_option(command, live_options))
		return "an option shows the run itself";
	return has_option(command, compiling_options) ? NULL : "it has no -c";
}

bool cacheable_merges_streams(void)
{
	struct stat out, err;
	return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
	       out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static void hash_arguments(struct hash *hash, const struct command *command)
{
	hash_add(hash, &command->argv.count, sizeof(command->argv.count));
	bool is_value = false, names_place = false;
	for (char **word = command->argv.items; *word; word++) {
		if (!is_value)
			names_place = listed(*word, joined_place_options);
		hash_text(hash,
			  names_place ? spelling_neutral(*word) : spelling_without_probe(*word));
		is_value = !is_value && listed(*word, command->takes_value);
		names_place = is_value && listed(*word, place_options);
	}
}

/* Any other variable may hold options, as NVCC_APPEND_FLAGS does. */
static const char *neutral_variable(const char *variable)
{
	return listed(variable, place_variables) ? spelling_neutral(variable) : variable;
}

const char *cacheable_hash(const struct command *command)
{
	struct hash hash = hash_start();
	/* This id covers the shim, so another version's entries have other keys. */
	hash_text(&hash, cache_setting("toolchain"));
	hash_text(&hash, getenv(SEED_VARIABLE) ? cache_setting("toolkit") : "");
	hash_text(&hash, command->program);
	hash_arguments(&hash, command);
	hash_text(&hash, cacheable_merges_streams() ? "one stream" : "two streams");
	/* Programs pass on the same variables in different orders. */
	struct words variables = {0};
	for (char **variable = environ; *variable; variable++)
		if (!listed(*variable, passing_variables) && !listed(*variable, cell_variables))
			words_add(&variables, neutral_variable(*variable));
	words_sort(&variables);
	for (size_t i = 0; i < variables.count; i++)
		hash_text(&hash, variables.items[i]);
	return hash_finish(&hash);
}

const char *cacheable_hash_everything(void)
{
	struct hash hash = hash_start_anywhere();
	hash_text(&hash, cache_setting("box"));
	for (char **variable = environ; *variable; variable++)
		if (!listed(*variable, passing_variables))
			hash_text(&hash, neutral_variable(*variable));
	return hash_finish(&hash);
}

/* Anywhere in a word, since nvcc takes lists of options for the host compiler. */
static bool mentions(const struct command *command, const char *parts)
{
	struct words list = {0};
	words_split(&list, parts);
	for (char **word = command->flat.items; word && *word; word++)
		for (size_t i = 0; i < list.count; i++)
			if (strstr(*word, list.items[i]))
				return true;
	return false;
}

bool cacheable_reads_any_variable(const struct command *command)
{
	/* nvcc passes its arguments through a shell, and gcc's specs can ask for a variable. */
	return getenv("BASH_ENV") || mentions(command, "$ ` -specs -B");
}

bool cacheable_hides_names(const struct command *command)
{
	/* These put the command, its output's name, or a seed made of those, into the object. */
	if (mentions(command, "-flto coverage -fprofile split-dwarf -grecord -frecord -fembed"))
		return true;
	/* Such device code names the current folder. results.c sees to the host's debug
	 * information. */
	return spelling_works_for_python() &&
	       mentions(command, "-G debug lineinfo line-info dlto lto_ dlink-time-opt -Xcicc");
}
