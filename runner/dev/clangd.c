#include "dev/clangd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "dev/commands.h"
#include "dev/database.h"
#include "dev/files.h"
#include "source/clangd_files.h"
#include "util/console.h"
#include "util/file.h"
#include "util/replace.h"

#define STAMP_NOTE "clangd.stamp" /* In the tree. */
#define NO_ENTRY " empty"	  /* After the stamp, if it has given no database. */
#define TOLD_MARK ".cudabox-told" /* In dev/. */

/* Up to so many files of code, it costs little to look for new #include lines after each edit. */
enum { FEW_FILES = 300 };
enum { DATABASE_MAX = 1 << 30, CONFIG_MAX = 1 << 20 };

/* Absolute paths. */
struct places_for_clangd {
	char *dev, *database;
	char *link; /* In the live folder; NULL if the source is fetched. */
};

static void places_for_clangd_clear(struct places_for_clangd *places)
{
	cleanup_free(&places->dev);
	cleanup_free(&places->database);
	cleanup_free(&places->link);
}

static void add_time(struct digest *digest, int64_t time)
{
	auto_free char *text = xasprintf("%" PRId64, time);
	digest_add_field(digest, text);
}

/* Of what the database is made from. */
static struct sha256 take_stamp(const struct dev *dev)
{
	struct digest digest = DIGEST_INIT;
	auto_free char *root = box_layer_dir(dev->box, LAYER_ROOT);
	digest_add_field(&digest, VERSION);
	digest_add_field(&digest, root);
	digest_add_field(&digest, dev->folder.tree);
	add_time(&digest, commands_time(dev->folder.tree));
	auto_clear(strvec) struct strvec code = STRVEC_INIT;
	strvec_each (name, &dev->source.listing.paths)
		if (files_is_compiled_source(name) || files_is_header(name))
			strvec_push_owned(&code, path_join(dev->source.dir, name));
	strvec_each (path, &code) {
		struct stat st;
		digest_add_field(&digest, path);
		if (code.count <= FEW_FILES && lstat(path, &st) == 0)
			add_time(&digest, files_ctime(&st));
	}
	return digest_finish(&digest);
}

static bool has_text(const char *path, const char *text)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf old = STRBUF_INIT;
	return file_read(path, DATABASE_MAX, &old, &ignored) == 0 && same(old.data, text);
}

/* Returns 1 if it is new. clangd reads every file again for a new one, so an equal one stays. */
static int renew_database(const struct dev *dev, const char *database, struct error *err)
{
	auto_free char *note = path_join(dev->folder.tree, STAMP_NOTE);
	const struct sha256 stamp = take_stamp(dev);
	auto_clear(strbuf) struct strbuf noted = STRBUF_INIT;
	strbuf_addf(&noted, "%s%s", stamp.hex, path_exists(database) ? "" : NO_ENTRY);
	if (has_text(note, noted.data))
		return 0;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (database_make(&text, dev, err) < 0)
		return -1;
	if (!text.len)
		unlink(database);
	bool is_new = text.len && !has_text(database, text.data);
	if (is_new && files_put_note(dev->folder.path, CLANGD_DATABASE, &text, err) < 0)
		return -1;
	strbuf_truncate(&noted, 0);
	strbuf_addf(&noted, "%s%s", stamp.hex, text.len ? "" : NO_ENTRY);
	return files_put_note(dev->folder.tree, STAMP_NOTE, &noted, err) < 0 ? -1 : is_new;
}

/* `cp` writes through a link. What it has put into a database is the user's, and was meant here. */
static int give_back_users_text(const char *link, struct error *err)
{
	if (!clangd_files_is_link(link) || access(link, F_OK) < 0)
		return 0;
	auto_free char *database = path_absolute(link);
	if (file_starts_with_at(AT_FDCWD, database, DATABASE_START))
		return 0;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read(database, DATABASE_MAX, &text, err) < 0)
		return -1;
	/* A crash of the host can leave one of our own like this. */
	bool is_blank = !*text.data;
	if (!is_blank && file_replace(link, text.data, text.len, err) < 0)
		return -1;
	return unlink(database) < 0 ? fail_errno(err, "cannot remove %s", database) : 0;
}

/* Returns 1 if the link is new. It replaces any link that is there, and nothing else. */
static int put_link(const char *link, const char *target, struct error *err)
{
	auto_free char *old = path_read_link_at(AT_FDCWD, link);
	if (same(old, target))
		return 0;
	if (old)
		unlink(link);
	/* The build of another cell may have been quicker. */
	if (symlink(target, link) < 0 && errno != EEXIST)
		return fail_errno(err, "cannot make the link %s", link);
	return 1;
}

static int link_database(const char *link, const char *database, struct error *err)
{
	auto_free char *dir = path_dir(link);
	auto_free char *target = path_relative(database, dir);
	return put_link(link, target, err);
}

static int link_program(const struct box *box, const char *dev_dir, struct error *err)
{
	auto_free char *link = path_join(dev_dir, "clangd");
	auto_free char *tools = box_has(box, LAYER_TOOLS) ? box_layer_dir(box, LAYER_TOOLS) : NULL;
	auto_free char *program = tools ? path_join(tools, "bin/clangd") : NULL;
	if (program && path_exists(program))
		return put_link(link, program, err);
	auto_free char *old = path_read_link_at(AT_FDCWD, link);
	if (old)
		unlink(link);
	return 0;
}

static bool has_entry(const char *dir, const char *name)
{
	struct stat st;
	auto_free char *path = path_join(dir, name);
	return lstat(path, &st) == 0;
}

/* Says, once, how to reach the database where clangd will not find it by itself. */
static void tell(const char *live, const char *dev_dir, const char *why)
{
	auto_free char *mark = path_join(dev_dir, TOLD_MARK);
	auto_close int fd = open(mark, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		return;
	auto_free char *relative = path_relative(dev_dir, live);
	auto_json json_t *name = json_text(relative);
	auto_free char *quoted = json_dumps(name, JSON_ENCODE_ANY);
	auto_free char *text = xasprintf("%s. For clangd to follow this build, put into .clangd:\n"
					 "  CompileFlags:\n"
					 "    CompilationDatabase: %s",
					 why, quoted);
	console_labelled("note", text);
}

/* Returns 1 if the link is new. */
static int link_live_folder(const char *live, const struct places_for_clangd *places)
{
	struct error failure = ERROR_INIT;
	auto_free char *config = path_join(live, ".clangd");
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	file_read(config, CONFIG_MAX, &text, &failure);
	auto_free char *relative = path_relative(places->dev, live);
	bool names_database = strstr(text.data, "CompilationDatabase") != NULL;
	if (names_database && strstr(text.data, relative))
		return 0;

	const char *why = NULL;
	if (names_database)
		why = "your .clangd names another database";
	else if (has_entry(live, CLANGD_LINK) && !clangd_files_is_link(places->link))
		why = "your own " CLANGD_LINK " stays";
	else if (has_entry(live, "compile_flags.txt") && !has_entry(live, CLANGD_LINK))
		why = "your own compile_flags.txt stays in force";
	int linked = why ? -1 : link_database(places->link, places->database, &failure);
	if (linked < 0)
		tell(live, places->dev, why ? why : failure.message);
	return linked > 0;
}

static int follow(const struct dev *dev, struct error *err)
{
	const char *live = dev->source.dir;
	auto_free char *cell = path_dir(dev->folder.tree);
	auto_clear(places_for_clangd) struct places_for_clangd places = {
		.dev = path_dir(cell),
		.database = path_join(cell, CLANGD_DATABASE),
		.link = live ? path_join(live, CLANGD_LINK) : NULL};
	if (link_program(dev->box, places.dev, err) < 0 ||
	    (live && give_back_users_text(places.link, err) < 0))
		return -1;
	int renewed = renew_database(dev, places.database, err);
	if (renewed < 0 || !path_exists(places.database))
		return renewed;
	auto_free char *shared = path_join(places.dev, CLANGD_LINK);
	if (link_database(shared, places.database, err) < 0)
		return -1;
	bool is_linked_anew = live && link_live_folder(live, &places);
	if (live && (is_linked_anew || renewed) && clangd_files_is_link(places.link))
		clangd_files_hide_from_git(live);
	return 0;
}

void clangd_follow(const struct dev *dev)
{
	struct error err = ERROR_INIT;
	if (follow(dev, &err) >= 0)
		return;
	auto_free char *text = xasprintf("clangd is not set up: %s", err.message);
	console_labelled("note", text);
}
