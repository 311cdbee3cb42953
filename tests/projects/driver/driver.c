/* Answers as the driver of one card would. ARCH, CUDA, START and OPENS come from the compiler's
 * command. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifndef CARDS
#define CARDS 1
#endif

int cuInit(unsigned flags)
{
	static const char *const parts[] = {OPENS NULL};
	for (const char *const *part = parts; *part; part++)
		if (!dlopen(*part, RTLD_NOW))
			return 999;
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	return visible && !*visible ? 100 : START + (int)flags;
}

int cuDriverGetVersion(int *version)
{
	*version = CUDA;
	return 0;
}

int cuDeviceGetCount(int *count)
{
	*count = CARDS;
	return 0;
}

int cuDeviceGetName(char *name, int size, int card)
{
	strncpy(name, "Mock", size);
	return card;
}

int cuDeviceGetAttribute(int *value, int attribute, int card)
{
	*value = attribute == 75 ? ARCH / 10 : ARCH % 10;
	return card;
}
