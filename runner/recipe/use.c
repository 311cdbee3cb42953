#include "recipe/use.h"

#include <stdlib.h>
#include <string.h>

#include "config/scalar.h"
#include "util/file.h"
#include "util/text.h"
#include "util/url.h"

bool use_name_is_valid(const char *name)
{
	return text_is_made_of(name, LETTERS DIGITS "_.+-") && !strchr(".-", *name);
}

struct use *uses_find(const struct uses *uses, const char *name)
{
	array_each (use, uses)
		if (same(use->name, name))
			return use;
	return NULL;
}

struct use *uses_get(struct uses *uses, const char *name)
{
	struct use *use = uses_find(uses, name);
	if (!use) {
		use = array_push(uses);
		use->name = xstrdup(name);
		use->is_hermetic = true;
	}
	return use;
}

static int compare_uses(const void *a, const void *b)
{
	const struct use *first = a, *second = b;
	return strcmp(first->name, second->name);
}

void uses_sort(struct uses *uses)
{
	if (uses->count)
		qsort(uses->items, uses->count, sizeof(struct use), compare_uses);
}

static int check_value(const struct use *use, const char *written, struct error *err)
{
	if (use->location)
		return fail_usage(err, "[use %s] takes 'recipe' or 'path', not both", use->name);
	if (!*written)
		return fail_usage(err, "[use %s] names nothing", use->name);
	if (url_is_remote(written) || strstr(written, "://"))
		return fail_usage(err,
				  "[use %s] takes a path on this machine, not a URL.\n"
				  "Write a recipe that has the URL as its 'source', and use that.",
				  use->name);
	return 0;
}

int use_set_recipe(struct use *use, const char *value, const char *dir, struct error *err)
{
	auto_free char *written = scalar_text(value);
	if (check_value(use, written, err) < 0)
		return -1;
	use->kind = USE_RECIPE;
	use->location = scalar_path(written, dir);
	use->shown = path_normalize(written);
	use->recipe = take_ptr(&written);
	return 0;
}

int use_check_spelling(const char *path, struct error *err)
{
	auto_json json_t *utf8 = json_string(path);
	if (utf8 && !strpbrk(path, ":;=$\n"))
		return 0;
	return fail_usage(err,
			  "the folder %s cannot go into PATH and the like.\n"
			  "Its path must be UTF-8, on one line, and without any of : ; = $",
			  path);
}

int use_set_path(struct use *use, const char *value, const char *dir, struct error *err)
{
	auto_free char *written = scalar_text(value);
	if (check_value(use, written, err) < 0)
		return -1;
	/* Links in the path stay, as in /opt/mpi/current. But only the file system can follow "..".
	 */
	auto_free char *path = scalar_path(written, dir);
	bool is_plain = strchr("/~", *written) && *path == '/' && !strstr(path, "/..");
	use->kind = USE_FOLDER;
	use->location = is_plain ? path_normalize(path) : path_absolute(path);
	use->shown = path_normalize(written);
	use->path = take_ptr(&written);
	if (use_check_spelling(use->path, err) < 0)
		return -1;
	return use_check_spelling(use->location, err);
}

bool use_folder_is_in_root(const char *folder)
{
	/* The box's /var/tmp is a link to its /tmp. */
	return path_below(folder, "/usr") ||
	       (path_below(folder, "/var") && !path_below(folder, "/var/tmp"));
}
