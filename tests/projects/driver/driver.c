/* Answers as the driver of one card would. ARCH, CUDA and START come from the compiler's command. */
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags)
{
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
	*count = 1;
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
