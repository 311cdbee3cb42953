#include "box/compiles.h"

#include <unistd.h>

#include "util/file.h"
#include "util/tree.h"

/* inside/compiles.c has the same names. */
#define FOLDER ".cudabox-compiles"
#define MOUNT_POINT "/run/cudabox-compiles"
#define NATIVE_MARK "native"
#define COPY_ENDING ".program"

enum { RECORD_MAX = 1 << 20 };

int compiles_watch(const char *work, struct sandbox_plan *plan, struct error *err)
{
	auto_free char *folder = path_join(work, FOLDER);
	sandbox_add(plan, MOUNT_WRITABLE, folder, MOUNT_POINT);
	return path_make_dirs(folder, err);
}

static char *take_line(const char **text)
{
	size_t length = strcspn(*text, "\n");
	char *line = xstrndup(*text, length);
	*text += (*text)[length] ? length + 1 : length;
	return line;
}

struct reader {
	struct compiles *compiles;
	const char *folder;
	const char *real_work;
};

static int read_record(const struct tree_entry *entry, void *context, struct error *err)
{
	const struct reader *reader = context;
	if (same(entry->path, NATIVE_MARK))
		reader->compiles->asked_for_native = true;
	if (!S_ISREG(entry->st.st_mode) || !digest_is_valid(entry->path))
		return TREE_SKIP;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read_at(entry->dir_fd, entry->name, RECORD_MAX, &text, err) < 0)
		return -1;

	const char *rest = text.data;
	struct compile *compile = array_push(reader->compiles);
	*compile = (struct compile){.compiler = take_line(&rest)};
	compile->options = take_line(&rest);
	auto_free char *program = take_line(&rest);
	if (*program) {
		compile->program = take_ptr(&program);
		compile->copy = xasprintf("%s/%s" COPY_ENDING, reader->folder, entry->name);
	}
	const char *in_work = *rest ? path_below(rest, reader->real_work) : NULL;
	compile->source = in_work ? xasprintf("/%s", in_work) : xstrdup(rest);
	return 0;
}

int compiles_read(struct compiles *compiles, const char *work, struct error *err)
{
	auto_free char *folder = path_join(work, FOLDER);
	auto_free char *real_work = path_absolute(work);
	struct reader reader = {.compiles = compiles, .folder = folder, .real_work = real_work};
	return path_is_dir(folder) ? tree_walk(folder, read_record, &reader, err) : 0;
}

void compiles_take(const char *work, const char *name, size_t limit, struct strbuf *text)
{
	struct error ignored = ERROR_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	auto_free char *path = path_join(FOLDER, name);
	struct tree_entry file;
	if (tree_open(&tree, work, &ignored) < 0 || tree_find(&tree, path, &file, &ignored) < 0)
		return;
	/* Past the limit this fails, and leaves what it has read. */
	if (S_ISREG(file.st.st_mode))
		file_read_at(file.dir_fd, file.name, limit, text, &ignored);
	unlinkat(file.dir_fd, file.name, 0);
}

int compiles_forget(const char *work, struct error *err)
{
	auto_free char *folder = path_join(work, FOLDER);
	return tree_remove(folder, err);
}

void compiles_clear(struct compiles *compiles)
{
	array_each (compile, compiles) {
		cleanup_free(&compile->compiler);
		cleanup_free(&compile->options);
		cleanup_free(&compile->source);
		cleanup_free(&compile->program);
		cleanup_free(&compile->copy);
	}
	cleanup_free(&compiles->items);
	compiles->count = 0;
}
