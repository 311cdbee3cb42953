#include "recipe/cpu.h"

#include "config/scalar.h"
#include "util/text.h"

char *cpu_parse(const struct platform *platform, const char *value, struct error *err)
{
	const char *const levels[] = {platform->cpu, "x86-64-v2", "x86-64-v3", "x86-64-v4", NULL};
	int index = scalar_choice(value, levels, err);
	return index < 0 ? NULL : xstrdup(levels[index]);
}
