#include "dev/database.h"

#include <stdlib.h>
#include <unistd.h>

#include "dev/clang_flags.h"
#include "dev/includes.h"
#include "util/file.h"

/* clangd indexes every entry, and a vendored library may have thousands of unused files. */
enum { UNUSED_MAX = 200 };

/* A way to read files: a command's options, for one language. */
struct reading {
	const struct compile_command *command;
	enum language language;
	struct clang_flags flags;
	struct strvec files; /* The first is the one that it was made for. */
};

struct database {
	const struct dev *dev;
	struct clang_view view;
	struct compile_commands commands;
	struct pathset users; /* The files of the source, in the live folder. */
	struct pathset taken; /* Those that have an entry. */
	struct {
		struct reading *items;
		size_t count;
	} readings;
	bool needs_nvcc_macro;
};

static void database_clear(struct database *database)
{
	array_each (reading, &database->readings) {
		clang_flags_clear(&reading->flags);
		strvec_clear(&reading->files);
	}
	cleanup_free(&database->readings.items);
	pathset_clear(&database->users);
	pathset_clear(&database->taken);
	compile_commands_clear(&database->commands);
	clang_view_clear(&database->view);
}

static void take(struct database *database, struct reading *reading, const char *file)
{
	pathset_add(&database->taken, file);
	strvec_push(&reading->files, file);
}

static struct reading *add_reading(struct database *database, const char *file,
				   const struct compile_command *command, enum language language)
{
	struct reading *reading = array_push(&database->readings);
	*reading = (struct reading){.command = command, .language = language};
	clang_flags_make(&reading->flags, &database->view, command, language);
	take(database, reading, file);
	return reading;
}

/* The user's file for one that the box has named, else the tree's; NULL if it is gone. */
static char *file_to_open(const struct database *database, const char *seen)
{
	auto_free char *host = path_map_locate(&database->view.map, seen);
	auto_free char *live = host ? clang_view_live(&database->view, host) : NULL;
	return live && pathset_has(&database->users, live) ? take_ptr(&live) : take_ptr(&host);
}

static void add_compiled(struct database *database)
{
	auto_free char *scratch = path_join(database->dev->folder.tree, "tmp");
	array_each (command, &database->commands) {
		auto_free char *file = file_to_open(database, command->source);
		if (!file)
			unlink(command->note);
		else if (!path_below(file, scratch) && !pathset_has(&database->taken, file))
			add_reading(database, file, command, command->language);
	}
}

/* A source that is fetched has only its copy. */
static bool is_projects(const struct database *database, const char *file)
{
	if (database->view.map.live)
		return pathset_has(&database->users, file);
	return path_below(file, database->dev->folder.copy) && path_exists(file);
}

static char *find_in(const struct database *database, const char *dir, const char *name)
{
	auto_free char *joined = path_join(dir, name);
	auto_free char *path = path_normalize(joined);
	return is_projects(database, path) ? take_ptr(&path) : NULL;
}

static char *find_included(const struct database *database, const struct reading *reading,
			   const char *includer, const char *name)
{
	/* The files of a unity build have such names. */
	if (*name == '/') {
		auto_free char *file = file_to_open(database, name);
		return file && is_projects(database, file) ? take_ptr(&file) : NULL;
	}
	auto_free char *own_dir = path_dir(includer);
	char *found = find_in(database, own_dir, name);
	strvec_each (dir, &reading->flags.searched)
		if (!found)
			found = find_in(database, dir, name);
	return found;
}

static void add_included(struct database *database, struct reading *reading)
{
	strvec_each (file, &reading->flags.forced)
		if (is_projects(database, file) && !pathset_has(&database->taken, file))
			take(database, reading, file);
	for (size_t i = 0; i < reading->files.count; i++) {
		const char *file = reading->files.items[i];
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		if (includes_read(file, &names) && reading->language == LANGUAGE_CUDA)
			database->needs_nvcc_macro = true;
		strvec_each (name, &names) {
			auto_free char *found = find_included(database, reading, file, name);
			if (found && !pathset_has(&database->taken, found))
				take(database, reading, found);
		}
	}
}

static void add_headers(struct database *database, enum language language)
{
	array_each (reading, &database->readings)
		if (reading->language == language)
			add_included(database, reading);
}

/* The command of the CUDA file with the most of its path in common, or else of any file. */
static const struct compile_command *nearest_command(const struct database *database,
						     const char *file)
{
	const struct compile_command *nearest = NULL;
	size_t best = 0;
	array_each (reading, &database->readings) {
		size_t score = 0;
		while (file[score] && file[score] == reading->files.items[0][score])
			score++;
		if (reading->command->language == LANGUAGE_CUDA)
			score += strlen(file);
		if (score >= best) {
			best = score;
			nearest = reading->command;
		}
	}
	return nearest;
}

/* Those that the build does not use, or has not got to. For other files clangd guesses well. */
static void add_unused_cuda(struct database *database)
{
	static const struct compile_command bare = {.is_nvcc = true, .dir = "/", .source = "/"};
	size_t added = 0;
	strvec_each (name, &database->dev->source.listing.paths) {
		auto_free char *file = path_join(database->view.map.live, name);
		bool is_cuda = text_ends_with(name, ".cu") || text_ends_with(name, ".cuh");
		if (!is_cuda || pathset_has(&database->taken, file) || !path_exists(file))
			continue;
		if (++added > UNUSED_MAX)
			return;
		const struct compile_command *nearest = nearest_command(database, file);
		add_included(database,
			     add_reading(database, file, nearest ? nearest : &bare, LANGUAGE_CUDA));
	}
}

static const char *language_option(enum language language, bool is_included)
{
	if (language == LANGUAGE_CUDA)
		return "-xcuda";
	if (language == LANGUAGE_C)
		return is_included ? "-xc-header" : "-xc";
	return is_included ? "-xc++-header" : "-xc++";
}

static void print_entry(struct strbuf *text, const struct database *database,
			const struct reading *reading, size_t index)
{
	const char *file = reading->files.items[index];
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_pushl(&words, "clang", language_option(reading->language, index > 0), NULL);
	strvec_extend(&words, &reading->flags.words);
	if (reading->language == LANGUAGE_CUDA && database->needs_nvcc_macro)
		strvec_push(&words, "-DCUDABOX_AS_NVCC");
	strvec_pushl(&words, "-c", file, NULL);
	/* Every path is absolute, and the compile's own folder may be gone. */
	auto_free char *dir = path_dir(file);
	auto_json json_t *entry =
		json_pack("{s:s, s:o, s:o, s:o}", "output", "cudabox", "file", json_text(file),
			  "directory", json_text(dir), "arguments", json_texts(&words));
	auto_free char *line = json_dumps(entry, JSON_COMPACT | JSON_PRESERVE_ORDER);
	strbuf_addf(text, "%s\n%s", text->len ? "," : "[", line);
}

int database_make(struct strbuf *text, const struct dev *dev, struct error *err)
{
	auto_clear(database) struct database database = {.dev = dev};
	if (clang_view_open(&database.view, dev, err) < 0)
		return -1;
	commands_read(&database.commands, dev->folder.tree);
	strvec_each (name, &dev->source.listing.paths) {
		auto_free char *file = path_join(dev->source.dir, name);
		pathset_add(&database.users, file);
	}
	add_compiled(&database);
	/* A header that several languages include is read as the one that shows the most of it. */
	add_headers(&database, LANGUAGE_CUDA);
	add_headers(&database, LANGUAGE_CXX);
	add_headers(&database, LANGUAGE_C);
	if (box_has(dev->box, LAYER_CUDA))
		add_unused_cuda(&database);

	array_each (reading, &database.readings)
		for (size_t i = 0; i < reading->files.count; i++)
			print_entry(text, &database, reading, i);
	if (text->len)
		strbuf_adds(text, "\n]\n");
	return 0;
}
