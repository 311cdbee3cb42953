#include "config/platform.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "config/profile.h"
#include "util/text.h"

static const char *required(const struct ini_section *section, const char *key)
{
	const char *value = profile_value(section, key);
	if (!value)
		bug("profiles/platforms.ini: [%s] has no '%s'", section->name, key);
	return value;
}

static struct platform read_platform(const struct ini_section *section)
{
	return (struct platform){
		.name = section->name,
		.title = required(section, "title"),
		.cpu = required(section, "cpu"),
		.elf_machine = (int)strtol(required(section, "elf_machine"), NULL, 0),
		.loader = required(section, "loader"),
		.loader_cache_flags = (int)strtol(required(section, "loader_cache_flags"), NULL, 0),
		.multiarch = required(section, "multiarch"),
		.deb_arch = required(section, "deb_arch"),
		.conda_subdir = required(section, "conda_subdir"),
		.triple = required(section, "triple"),
		.sysroot = required(section, "sysroot"),
		.nvidia_redist = required(section, "nvidia_redist"),
		.nvidia_arch = required(section, "nvidia_arch"),
		.cuda_target = required(section, "cuda_target"),
	};
}

struct platforms {
	struct platform *items;
	size_t count;
};

static const struct platforms *all_platforms(void)
{
	static struct platforms platforms;
	if (!platforms.count)
		array_each (section, profile_file("platforms"))
			if (!text_after(section->name, PLATFORM_LEVEL_PREFIX))
				*array_push(&platforms) = read_platform(section);
	return &platforms;
}

const struct platform *platform_find(const char *name)
{
	array_each (platform, all_platforms())
		if (same(platform->name, name))
			return platform;
	return NULL;
}

const struct platform *platform_named(const char *name)
{
	array_each (platform, all_platforms())
		if (profile_matches(profile("platforms", platform->name), "names", name))
			return platform;
	return platform_find(name);
}

const char *platform_value(const struct platform *platform, const char *key)
{
	return profile_value(profile("platforms", platform->name), key);
}

const struct platform *platform_default(void)
{
	return &all_platforms()->items[0];
}

const struct platform *platform_host(void)
{
	struct utsname host;
	uname(&host);
	const struct platform *platform = platform_find(host.machine);
	return platform ? platform : platform_default();
}

char *platform_expand(const struct platform *platform, const char *text)
{
	if (!strstr(text, "${platform."))
		return xstrdup(text);
	struct strbuf expanded = STRBUF_INIT;
	strbuf_adds(&expanded, text);
	strbuf_replace(&expanded, "${platform.name}", platform->name);
	array_each (entry, profile("platforms", platform->name)) {
		auto_free char *placeholder = xasprintf("${platform.%s}", entry->key);
		strbuf_replace(&expanded, placeholder, entry->value);
	}
	return strbuf_take(&expanded);
}
