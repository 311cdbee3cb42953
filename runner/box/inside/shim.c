/* The start of the shim, which chooses what to be by its own name. */
#include "shim.h"

#include <stdlib.h>
#include <string.h>

#include "spelling.h"

/* gzip would record the time of the file that it compresses. */
static int gzip_main(char **argv)
{
	struct words words = {0};
	words_add(&words, "gzip");
	words_add(&words, "--no-name");
	words_extend(&words, argv + 1);
	become(format("%s/bin/gzip", setting("base")), words.items);
}

int main(int argc, char **argv)
{
	if (argc < 1)
		return 2;
	/* By the file's own name: a project may reach it through a link of any name. */
	char *path = realpath("/proc/self/exe", NULL);
	if (!path)
		die("/proc/self/exe");
	const char *name = strrchr(path, '/') + 1;
	if (listed(name, "fatbinary"))
		return fatbinary_main(argv);
	if (listed(name, "gzip"))
		return gzip_main(argv);
	/* What nvcc starts is cached with it, and must read nothing that tells cells apart. */
	if (!getenv(SEED_VARIABLE))
		spelling_start(argv);
	return listed(name, "nvcc") ? nvcc_main(argv) : host_main(name, argv);
}
