#include "util/loader.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

static void add_if_ours(struct strvec *paths, const char *path)
{
	Elf64_Ehdr header;
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0 && read(fd, &header, sizeof(header)) == sizeof(header) &&
	    header.e_machine == EM_X86_64)
		strvec_push_new(paths, path);
}

static void add_from(struct strvec *paths, const char *folders, const char *name)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	strvec_split(&dirs, folders, ":");
	strvec_each (dir, &dirs) {
		auto_free char *path = path_join(dir, name);
		add_if_ours(paths, path);
	}
}

void loader_list(const char *name, struct strvec *paths)
{
	add_from(paths, getenv("LD_LIBRARY_PATH"), name);
	/* In every format of the cache, the paths are plain strings. */
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf cache = STRBUF_INIT;
	file_read("/etc/ld.so.cache", 1 << 26, &cache, &ignored);
	for (const char *text = cache.data; text < cache.data + cache.len; text += strlen(text) + 1)
		if (*text == '/' && same(path_name(text), name))
			add_if_ours(paths, text);
	add_from(paths, "/usr/lib64:/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib", name);
}

char *loader_find(const char *name)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	loader_list(name, &paths);
	return paths.count ? xstrdup(paths.items[0]) : NULL;
}
