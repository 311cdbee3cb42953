#include "dev/shadows.h"

#include "dev/commands.h"
#include "dev/copy.h"
#include "dev/editable.h"
#include "dev/files.h"
#include "util/console.h"
#include "util/file.h"

/* Paths here are the box's own, in paths mode too. */
struct header {
	char *path;
	int64_t time;
	bool is_told;
};

struct shadows {
	struct dev *dev;
	struct header *items; /* The new ones. */
	size_t count;
	struct pathset changed;	 /* The files that are compiled again anyway. */
	struct pathset searched; /* The folders on the include path of any compile. */
	struct strvec dirs;	 /* The same. */
};

static void shadows_clear(struct shadows *shadows)
{
	array_each (header, shadows)
		cleanup_free(&header->path);
	cleanup_free(&shadows->items);
	pathset_clear(&shadows->changed);
	pathset_clear(&shadows->searched);
	strvec_clear(&shadows->dirs);
}

static char *resolve(const char *dir, const char *name)
{
	auto_free char *joined = path_join(dir, name);
	return path_normalize(joined);
}

/* Any file can be included, but one of another kind hardly hides a header of the recipe's. */
static bool may_hide(const struct dev *dev, const struct index_entry *new)
{
	if (files_is_header(new->path))
		return true;
	array_each (entry, &dev->index)
		if (entry != new &&same(path_name(entry->path), path_name(new->path)))
			return true;
	return false;
}

static void add_headers(struct shadows *shadows, const struct changes *changes)
{
	array_each (change, changes) {
		auto_free char *path = path_join(BOX_SOURCE, change->path);
		pathset_add(&shadows->changed, path);
		if (change->kind != CHANGE_ADDED || change->is_product)
			continue;
		const struct index_entry *entry = index_find(&shadows->dev->index, change->path);
		if (entry && !S_ISDIR(entry->facts.copy.mode) && may_hide(shadows->dev, entry))
			*array_push(shadows) = (struct header){.path = take_ptr(&path),
							       .time = entry->facts.copy.mtime};
	}
}

static void add_dir(struct shadows *shadows, const struct compile_command *command,
		    const char *name)
{
	auto_free char *seen = resolve(command->dir, name);
	const char *in_tree = path_below(seen, shadows->dev->folder.tree);
	auto_free char *dir = in_tree ? xasprintf("/%s", in_tree) : xstrdup(seen);
	if (!pathset_has(&shadows->searched, dir))
		strvec_push(&shadows->dirs, dir);
	pathset_add(&shadows->searched, dir);
}

/* A word that is no option may be the value of one. If it names no folder, it finds nothing. */
static const char *folder_in(const char *word)
{
	static const char *const options[] = {"-I",	    "-isystem",	      "-iquote",
					      "-idirafter", "--include-path", "--system-include"};
	for (size_t i = 0; i < COUNT(options); i++) {
		const char *value = text_after(word, options[i]);
		if (value)
			return *value ? value + strspn(value, "=") : NULL;
	}
	return *word == '-' || text_ends_with(word, ".o") || text_ends_with(word, ".d") ? NULL
											: word;
}

static void add_dirs(struct shadows *shadows)
{
	auto_clear(compile_commands) struct compile_commands commands = {0};
	commands_read(&commands, shadows->dev->folder.tree);
	array_each (command, &commands) {
		auto_clear(strvec) struct strvec words = STRVEC_INIT;
		strvec_split(&words, command->include_path, ":");
		strvec_split(&words, command->system_include_path, ":");
		strvec_each (option, &command->options)
			strvec_split(&words, option, ",");
		strvec_each (word, &words)
			if (folder_in(word))
				add_dir(shadows, command, folder_in(word));
	}
}

static bool may_find(const struct shadows *shadows, const char *includer, const char *name,
		     bool is_quoted, const struct header *header)
{
	if (is_quoted) {
		auto_free char *dir = path_dir(includer);
		auto_free char *beside = resolve(dir, name);
		auto_free char *on_host = xasprintf("%s%s", shadows->dev->folder.tree, beside);
		if (path_exists(on_host))
			return same(beside, header->path);
	}
	strvec_each (dir, &shadows->dirs) {
		auto_free char *path = resolve(dir, name);
		if (same(path, header->path))
			return true;
	}
	return false;
}

/* Any "name" or <name> counts, so that __has_include and a macro's value do too. */
static bool may_include(const struct shadows *shadows, const char *includer,
			const struct bytes *text, const struct header *header)
{
	const char *last = path_name(header->path), *end = text->data + text->length;
	size_t length = strlen(last);
	for (const char *at = text->data; (at = memmem(at, end - at, last, length)); at += length) {
		const char *close = at + length, *start = at;
		if (close == end || (*close != '"' && *close != '>'))
			continue;
		while (start > text->data && !strchr("\"<\n", start[-1]))
			start--;
		auto_free char *name = xstrndup(start, close - start);
		if (may_find(shadows, includer, name, *close == '"', header))
			return true;
	}
	return false;
}

static int touch(struct shadows *shadows, const struct tree_entry *file, const char *path,
		 struct header *header, struct error *err)
{
	const char *in_source = path_below(path, BOX_SOURCE);
	struct index_entry *entry = in_source ? index_find(&shadows->dev->index, in_source) : NULL;
	if (entry && entry->facts.awaits_step)
		return 0;
	if (!header->is_told && !pathset_has(&shadows->changed, path)) {
		console_line("  again      what includes %s, since %s is new",
			     path_name(header->path), path_below(header->path, BOX_SOURCE));
		header->is_told = true;
		if (editable_forget_compiles(shadows->dev, err) < 0)
			return -1;
	}
	if (entry)
		return copy_touch(shadows->dev, entry, header->time, err);
	return files_set_time(file, header->time, err);
}

static int look_at(const struct tree_entry *file, void *context, struct error *err)
{
	struct shadows *shadows = context;
	if (same(file->name, ".git"))
		return TREE_SKIP;
	struct error unreadable = ERROR_INIT;
	auto_clear(mapping) struct bytes text = {0};
	bool is_code = files_is_compiled_source(file->name) || files_is_header(file->name);
	if (!S_ISREG(file->st.st_mode) || !is_code ||
	    file_map_at(file->dir_fd, file->name, &text, &unreadable) < 0 || !text.length)
		return 0;
	auto_free char *path = path_join("/build", file->path);
	int64_t time = files_mtime(&file->st);
	array_each (header, shadows) {
		if (header->time <= time || !may_include(shadows, path, &text, header))
			continue;
		time = header->time;
		if (touch(shadows, file, path, header, err) < 0)
			return -1;
	}
	return 0;
}

int shadows_follow(struct dev *dev, const struct changes *changes, struct error *err)
{
	auto_clear(shadows) struct shadows shadows = {.dev = dev};
	add_headers(&shadows, changes);
	if (!shadows.count)
		return 0;
	add_dirs(&shadows);
	auto_free char *build = path_join(dev->folder.tree, "build");
	return files_walk(build, look_at, &shadows, err);
}
