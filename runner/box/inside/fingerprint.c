/*
 * The key of a compile in the cache. ccache's own keys miss what nvcc's other passes include, and
 * the variables that it reads. So every pass is really preprocessed, and the key covers the result,
 * each file that it came from, the whole command and the environment.
 */
#include "shim.h"
#include "watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEPENDENCY_FLAGS                                     \
	"-MD -MMD -MP --generate-dependencies-with-compile " \
	"--generate-nonsystem-dependencies-with-compile"

/* These write other files, read files that no preprocessor sees, or do something else altogether.
 */
static const char uncacheable[] =
	"-E -S -M -MM -P -MJ* -Wp,* -Wa,* -B* -specs* --specs* -wrapper -save-temps* --save-temps* "
	"--coverage -ftest-coverage -fprofile* -fauto-profile* -fbranch-probabilities "
	"-fstack-usage "
	"-fcallgraph-info* -gsplit-dwarf* -fdump* -fopt-info* -fsave-optimization-record* "
	"-ftime-* -fplugin* -fpass-plugin* -fmodule* -fprebuilt* -include-pch -fsyntax-only "
	"-aux-info* "
	"-fdiagnostics-format* -fdiagnostics-add-output* -fdiagnostics-set-output* -fdeps-* -dump* "
	"--serialize-diagnostics* -Xclang -Xpreprocessor -Xassembler -remap -gen-* -v -### - "
	"--preprocess "
	"--generate-dependencies --generate-nonsystem-dependencies -keep* --keep* -dryrun --dryrun "
	"--verbose -time* --time* -odir* --output-directory* -run --run -lib --lib -dlink "
	"--device-link -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda -ldir* "
	"--libdevice-directory* -objtemp --objdir-as-tempdir -fdevice-time-trace* "
	"--fdevice-time-trace* --options-file*";

/* These differ from run to run, and no compiler reads them. */
static const char passing_variables[] =
	"JOBS=* MAX_JOBS=* CMAKE_BUILD_PARALLEL_LEVEL=* OMP_NUM_THREADS=* MAKEFLAGS=* MFLAGS=* "
	"MAKELEVEL=* MAKE_TERM* MAKEOVERRIDES=* SHLVL=* OLDPWD=* _=*";

struct compile {
	const char *source, *object, *depfile;
	bool compiles, writes_depfile;
	struct words preprocess; /* The host compiler's options, less those about outputs. */
	struct words passes;	 /* nvcc's: for each a script, and the file that it writes. */
	struct words inputs;
	struct hash hash;
};

/* An option, or a part of it after '=' or ',', may name a file to read, or be passed on. */
static bool examine_parts(struct compile *compile, const char *word, bool passed_on)
{
	char *state = NULL, *parts = format("%s", word);
	for (char *part = strtok_r(parts, "=, ", &state); part;
	     part = strtok_r(NULL, "=, ", &state)) {
		if (passed_on && (listed(part, uncacheable) || listed(part, "-Wa -Wp -MD -MMD @*")))
			return false;
		hash_file(&compile->hash, part);
	}
	return true;
}

static bool examine(struct compile *compile, const char *word, const char *value)
{
	const char *equals = strchr(word, '=');
	if (listed(word, uncacheable))
		return false;
	if (listed(word, "-c --compile -dc --device-c -dw --device-w")) {
		compile->compiles = true;
	} else if (listed(word, "-o -o=* --output-file*")) {
		compile->object = equals ? equals + 1 : value;
	} else if (listed(word, "-MF -MF=* --dependency-output*")) {
		compile->depfile = equals ? equals + 1 : value;
	} else if (listed(word, "-o* -MF*")) {
		return false;
	} else if (listed(word, DEPENDENCY_FLAGS)) {
		compile->writes_depfile |= !listed(word, "-MP");
	} else if (!listed(word, "-MT* -MQ* --dependency-target-name*")) {
		words_add(&compile->preprocess, word);
		if (value)
			words_add(&compile->preprocess, value);
		if (listed(word, "-x* --x --x=*"))
			return listed(value ? value : equals ? equals + 1 : word + 2, "c c++ cu");
		if (*word != '-' && compile->source)
			return false;
		if (*word != '-')
			compile->source = word;
		bool passed_on = listed(word, "-Xcompiler* --compiler-options*");
		return examine_parts(compile, word, passed_on) &&
		       (!value || examine_parts(compile, value, passed_on));
	}
	return true;
}

static const char *with_ending(const char *path, const char *ending)
{
	return format("%.*s%s", (int)(strrchr(path, '.') - path), path, ending);
}

static bool understand(struct compile *compile, const struct command *command)
{
	for (char **word = command->flat.items; word && *word; word++) {
		bool has_value = word[1] && listed(*word, command->takes_value);
		hash_text(&compile->hash, *word);
		hash_text(&compile->hash, has_value ? word[1] : "");
		if (!examine(compile, *word, has_value ? word[1] : NULL))
			return false;
		word += has_value;
	}
	if (!compile->compiles || !compile->source ||
	    !has_ending(compile->source, ".c .cc .cp .cpp .cxx .c++ .C .CPP .cu"))
		return false;
	if (!compile->object)
		compile->object = with_ending(basename(compile->source), ".o");
	if (!has_ending(compile->object, ".o .obj .lo"))
		return false;
	if (compile->writes_depfile && !compile->depfile)
		compile->depfile = with_ending(compile->object, ".d");
	return true;
}

/* The text has lost comments and columns, which debug information keeps, so the files count too. */
static bool add_preprocessed(struct compile *compile, const char *path)
{
	size_t length = 0;
	const char *text = read_file(path, &length);
	if (!text || memmem(text, length, ".incbin", 7) || memmem(text, length, ".include", 8))
		return false;
	hash_add(&compile->hash, text, length);

	for (const char *line = text; line; line = strstr(line + 1, "\n# ")) {
		const char *name = line + strspn(line, "\n# 0123456789");
		if (*name++ != '"' || *name == '<')
			continue;
		const char *file = format("%.*s", (int)strcspn(name, "\"\n"), name);
		bool known = is_in_layers(file);
		for (size_t i = compile->inputs.count; !known && i-- > 0;)
			known = strcmp(input_path(compile->inputs.items[i]), file) == 0;
		if (known)
			continue;
		if (strchr(file, '\\'))
			return false;
		inputs_add(&compile->inputs, file);
		hash_file(&compile->hash, file);
	}
	return true;
}

static bool preprocess_host(struct compile *compile, const struct command *command,
			    const char *scratch)
{
	const char *result = format("%s/preprocessed", scratch);
	struct words argv = {0};
	words_add(&argv, command->program);
	if (listed(command->argv.items[1], "--config"))
		words_split(&argv, format("--config %s", command->argv.items[2]));
	words_extend(&argv, compile->preprocess.items);
	words_split(&argv, format("-E -o %s", result));
	return run(command->program, argv.items, "/dev/null") == 0 &&
	       add_preprocessed(compile, result);
}

static bool shell(const char *script)
{
	return run("/bin/sh", (char *[]){"sh", "-c", (char *)script, NULL}, "/dev/null") == 0;
}

/* nvcc --dryrun lists every step with its final options; those with -E are its passes. */
static bool list_passes(struct compile *compile, const struct command *command, const char *scratch)
{
	const char *log = format("%s/steps", scratch), *checked = "";
	struct words argv = {0};
	words_extend(&argv, command->argv.items);
	words_add(&argv, "--dryrun");
	char *steps = run(command->program, argv.items, log) == 0 ? read_file(log, NULL) : NULL;
	if (!steps)
		return false;
	hash_text(&compile->hash, steps);

	char *state = NULL;
	for (char *line = strtok_r(steps, "\n", &state); line;
	     line = strtok_r(NULL, "\n", &state)) {
		if (strncmp(line, "#$ ", 3) != 0 || !strstr(line, " -E "))
			continue;
		struct words step = {0};
		words_split(&step, line + 3);
		if (step.count < 3 || !listed(step.items[step.count - 2], "-o"))
			return false;
		/* A host compiler of the project's own could change without our seeing it. */
		if (strcmp(step.items[0], checked) != 0 &&
		    !shell(format(
			    "case $(command -v '%s') in /usr/bin/* | /bin/*) ;; *) false;; esac",
			    step.items[0])))
			return false;
		checked = step.items[0];
		words_add(&compile->passes, line + 3);
		words_add(&compile->passes, step.items[step.count - 1]);
	}
	return compile->passes.count;
}

static bool preprocess_nvcc(struct compile *compile)
{
	for (char **pass = compile->passes.items; *pass; pass += 2) {
		if (!shell(pass[0]) || !add_preprocessed(compile, pass[1]))
			return false;
		unlink(pass[1]);
	}
	return true;
}

static char **watching(const char *log)
{
	const char *preload = getenv("LD_PRELOAD");
	struct words variables = {0};
	words_add(&variables, format(WATCH_VARIABLE "=%s", log));
	words_add(&variables,
		  format("LD_PRELOAD=" SUPPORT "/lib/libwatch.so %s", preload ? preload : ""));
	for (char **variable = environ; *variable; variable++)
		if (!listed(*variable, "LD_PRELOAD=* " WATCH_VARIABLE "=*"))
			words_add(&variables, *variable);
	return variables.items;
}

static char *preprocess(struct compile *compile, const struct command *command, const char *scratch,
			const struct memo *memo)
{
	const char *log = format("%s/watched", scratch);
	char **own = environ;
	environ = watching(log);
	bool done = command->is_nvcc ? preprocess_nvcc(compile)
				     : preprocess_host(compile, command, scratch);
	environ = own;
	if (!done)
		return NULL;
	char *key = hash_finish(&compile->hash);

	struct words watched = {0};
	inputs_add_watched(&watched, log);
	words_extend(&compile->inputs, watched.items);
	/* clang is not watched. Without the variable, __TIME__ reads the clock. */
	bool is_whole = false;
	for (size_t i = 0; i < watched.count; i++)
		is_whole |= strcmp(input_path(watched.items[i]), compile->source) == 0;
	if (is_whole && getenv("SOURCE_DATE_EPOCH"))
		memo_keep(memo, key, &watched);
	return key;
}

struct fingerprint fingerprint(const struct command *command, const char *scratch)
{
	struct fingerprint print = {0};
	struct compile compile = {.hash = hash_start()};
	if (!understand(&compile, command) || getenv("DEPENDENCIES_OUTPUT") ||
	    getenv("SUNPRO_DEPENDENCIES") || getenv("COMPILER_PATH") || getenv("GCC_EXEC_PREFIX"))
		return print;
	hash_text(&compile.hash, setting("box"));
	hash_text(&compile.hash, command->program);
	for (char **variable = environ; *variable; variable++)
		if (!listed(*variable, passing_variables))
			hash_text(&compile.hash, *variable);
	if (command->is_nvcc && !list_passes(&compile, command, scratch))
		return print;

	struct hash slot = hash_start(), question = compile.hash;
	hash_text(&slot, setting("box"));
	hash_text(&slot, compile.object);
	const struct memo memo = {hash_finish(&slot), hash_finish(&question)};
	char *key = memo_recall(&memo, &compile.inputs);
	if (!key)
		key = preprocess(&compile, command, scratch, &memo);
	if (!compile.inputs.count || inputs_precompiled(&compile.inputs))
		return print;

	print = (struct fingerprint){.key = key, .inputs = compile.inputs};
	words_add(&print.outputs, compile.object);
	if (compile.writes_depfile)
		words_add(&print.outputs, compile.depfile);
	return print;
}
