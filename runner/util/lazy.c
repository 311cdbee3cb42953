#include "util/lazy.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "util/error.h"

struct known {
	const char *name;
	void *function;
};

void *lazy_find(const char *library, const char *name)
{
	static struct {
		struct known *items;
		size_t count;
	} cache;
	array_each (known, &cache)
		if (known->name == name)
			return known->function;

	void *loaded = dlopen(library, RTLD_LAZY), *function = loaded ? dlsym(loaded, name) : NULL;
	if (!function) {
		fprintf(stderr, "cudabox: %s; install that library\n", dlerror());
		_exit(EXIT_HOST);
	}
	*array_push(&cache) = (struct known){name, function};
	return function;
}
