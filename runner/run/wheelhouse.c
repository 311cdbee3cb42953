#include "run/wheelhouse.h"

#include <fcntl.h>
#include <stdio.h>

#include "package/wheel.h"
#include "recipe/python.h"
#include "recipe/target.h"
#include "record/manifest.h"
#include "record/marks.h"
#include "util/console.h"
#include "util/file.h"
#include "util/replace.h"
#include "util/tree.h"

/* A wheel or an sdist that is to go into the wheelhouse. */
struct choice {
	const struct result *result; /* Of the cell that built it. */
	char *name;
	char *owner; /* From owner_of(). */
	char *sha256;
};

struct choices {
	struct choice *items;
	size_t count;
};

static void choice_clear(struct choice *choice)
{
	cleanup_free(&choice->name);
	cleanup_free(&choice->owner);
	cleanup_free(&choice->sha256);
}

static void choices_clear(struct choices *choices)
{
	array_each (choice, choices)
		choice_clear(choice);
	cleanup_free(&choices->items);
	choices->count = 0;
}

static bool is_sdist(const struct choice *choice)
{
	return !text_ends_with(choice->name, ".whl");
}

static struct choice *find_choice(const struct choices *choices, const char *name)
{
	array_each (choice, choices)
		if (same(choice->name, name))
			return choice;
	return NULL;
}

/*
 * The project and the cell that a wheel's name belongs to. For a wheel that serves several Pythons
 * the cell's Python is left out, so that the cells of all those Pythons are one owner.
 */
static char *owner_of(const struct cell *cell, const char *name)
{
	struct strbuf owner = STRBUF_INIT;
	auto_free char *python = xasprintf("-py%s", python_series(cell->python).text);
	strbuf_addf(&owner, "%s %s", cell->project, cell->name);
	if (strstr(name, "-abi3") || strstr(name, "-none-"))
		strbuf_replace(&owner, python, "");
	return strbuf_take(&owner);
}

static const char *sha256_of(const json_t *manifest, const char *name)
{
	return json_get_text(json_object_get(manifest_outputs(manifest), name), "sha256");
}

/* All of a project's cells make its one sdist, though their backends may differ in details. */
static void choose_sdist(struct choices *choices, const struct result *result,
			 const json_t *manifest)
{
	const char *name = wheel_sdist_name(manifest);
	if (!name)
		return;
	const struct choice *first = find_choice(choices, name);
	if (!first)
		*array_push(choices) = (struct choice){
			.result = result,
			.name = xstrdup(name),
			.owner = xstrdup(result->cell->project),
			.sha256 = xstrdup(sha256_of(manifest, name)),
		};
	else if (!same(first->sha256, sha256_of(manifest, name)))
		console_line("  note       %s makes another %s than %s, whose is taken",
			     result->cell->name, name, first->result->cell->name);
}

static int refuse_namesakes(const struct cell *a, const struct cell *b, const char *name,
			    struct error *err)
{
	if (target_is_jetson(a) != target_is_jetson(b))
		return fail_usage(
			err,
			"%s and %s both make %s, since no tag tells a Jetson from a server; "
			"tell them apart, as with\n"
			"  [wheel %s]\n"
			"  local_version = jetson",
			a->name, b->name, name, target_is_jetson(a) ? a->name : b->name);
	return fail_usage(err,
			  "%s and %s both make %s; tell them apart in [wheel], as with\n"
			  "  local_version = cu${cuda_nodot}",
			  a->name, b->name, name);
}

static int choose(struct choices *choices, const struct result *result, struct error *err)
{
	auto_json json_t *manifest = record_read(result->folder, MANIFEST_FILE);
	choose_sdist(choices, result, manifest);
	const char *name = wheel_name(manifest);
	if (!name)
		return 0;
	auto_free char *owner = owner_of(result->cell, name);
	const char *sha256 = sha256_of(manifest, name);
	struct choice *choice = find_choice(choices, name);
	if (choice) {
		const struct cell *rival = choice->result->cell;
		if (!same(choice->owner, owner) && !same(choice->sha256, sha256))
			return refuse_namesakes(rival, result->cell, name, err);
		/* The wheel of the oldest Python is the one that all the others can load. */
		if (version_compare(result->cell->python, rival->python) >= 0)
			return 0;
		choice_clear(choice);
	} else {
		choice = array_push(choices);
	}
	*choice = (struct choice){
		.result = result,
		.name = xstrdup(name),
		.owner = take_ptr(&owner),
		.sha256 = xstrdup(sha256),
	};
	return 0;
}

/* A file of the wheel's name may be replaced only if it is equal, or the owner's earlier wheel. */
static int check_free(const char *dir, const struct choice *choice, const json_t *ledger,
		      struct error *err)
{
	auto_free char *path = path_join(dir, choice->name);
	struct sha256 there;
	if (!path_exists(path))
		return 0;
	if (file_hash_at(AT_FDCWD, path, &there, err) < 0)
		return -1;
	const json_t *earlier = json_object_get(ledger, choice->name);
	bool is_own = same(json_get_text(earlier, "cell"), choice->owner) &&
		      same(json_get_text(earlier, "sha256"), there.hex);
	if (is_own || same(there.hex, choice->sha256))
		return 0;
	if (is_sdist(choice))
		return fail_usage(err, "%s is there already, and is not this project's; remove it",
				  path);
	return fail_usage(err,
			  "%s is there already, and is not this cell's; remove it, or set "
			  "'local_version' in [wheel]",
			  path);
}

static int add_wheel(const char *dir, const struct choice *choice, json_t *ledger,
		     struct error *err)
{
	auto_free char *from =
		xasprintf("%s/" OUTPUTS_DIR "/%s", choice->result->folder, choice->name);
	auto_free char *to = path_join(dir, choice->name);
	if (file_replace_by_copy(to, from, err) < 0)
		return -1;
	json_t *entry = json_object();
	json_set_text(entry, "cell", choice->owner);
	json_set_text(entry, "sha256", choice->sha256);
	json_set_text(entry, "python", choice->result->cell->python);
	json_object_set_new(ledger, choice->name, entry);
	return 0;
}

static void say_what_is_there(const struct choices *choices, const char *dir)
{
	size_t sdists = 0;
	array_each (choice, choices)
		if (is_sdist(choice))
			sdists++;
	size_t wheels = choices->count - sdists;
	auto_free char *more = xasprintf(" and %zu sdist%s", sdists, text_plural(sdists));
	console_line("%zu wheel%s%s in %s", wheels, text_plural(wheels), sdists ? more : "", dir);
}

int wheelhouse_fill(const struct results *results, const char *dir, struct error *err)
{
	auto_clear(choices) struct choices choices = {0};
	array_each (result, results) {
		bool has_wheel = result_is_good(result) && result->cell->wheel.dir;
		if (has_wheel && choose(&choices, result, err) < 0)
			return -1;
	}
	auto_json json_t *ledger = record_read(dir, WHEELHOUSE_LEDGER);
	if (!ledger)
		ledger = json_object();
	array_each (choice, &choices)
		if (check_free(dir, choice, ledger, err) < 0)
			return -1;
	if (path_make_own_dir(dir, err) < 0)
		return -1;
	array_each (choice, &choices)
		if (add_wheel(dir, choice, ledger, err) < 0)
			return -1;
	say_what_is_there(&choices, dir);
	return record_write(dir, WHEELHOUSE_LEDGER, ledger, err);
}
