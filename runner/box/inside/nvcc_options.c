#include "nvcc_options.h"

#include <string.h>

const char nvcc_takes_value[] = ARCH
	" " OPTIONS_FILE " " THREADS " -o --output-file -include --pre-include -l --library -D "
	"--define-macro -U --undefine-macro "
	"-I --include-path -isystem --system-include -L --library-path -odir --output-directory "
	"-ccbin --compiler-bindir -x --x -Xcompiler --compiler-options -Xlinker --linker-options "
	"-Xarchive --archive-options -Xptxas --ptxas-options -Xnvlink --nvlink-options -Xcudafe "
	"-Xcicc -Xfatbin -keep-dir --keep-dir -run-args --run-args -MT --dependency-target-name "
	"-MF "
	"--dependency-output -code --gpu-code -gencode --generate-code -time --time";

const char *value_of(char *const *words, const char *options)
{
	size_t length = strcspn(*words, "=");
	if (**words != '-' || !listed(format("%.*s", (int)length, *words), options))
		return NULL;
	return (*words)[length] ? *words + length + 1 : words[1];
}

size_t width(char *const *words)
{
	return words[1] && listed(*words, nvcc_takes_value) ? 2 : 1;
}

bool has_option(const struct words *flat, const char *options)
{
	for (char **word = flat->items; word && *word; word += width(word))
		if (listed(*word, options) || value_of(word, options))
			return true;
	return false;
}

bool links_device_code(const struct words *flat)
{
	return has_option(flat, "-dlink --device-link") ||
	       !has_option(
		       flat,
		       "-c --compile -dc --device-c -dw --device-w -lib --lib -fatbin --fatbin");
}

bool sets_threads(char *const *words)
{
	return value_of(words, THREADS) ||
	       listed(*words, "-t0* -t1* -t2* -t3* -t4* -t5* -t6* -t7* -t8* -t9*");
}

bool takes_one_arch(const struct words *flat)
{
	return has_option(
		flat, "-ptx --ptx -cubin --cubin -E --preprocess -M --generate-dependencies "
		      "-MM --generate-nonsystem-dependencies -optix-ir --optix-ir -ltoir --ltoir");
}

bool is_source(const char *word)
{
	return *word != '-' && !has_ending(word, ".o .obj .a .so .lib");
}
