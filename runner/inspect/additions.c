#include "inspect/additions.h"

#include "channel/contents.h"
#include "channel/listed.h"
#include "recipe/keys.h"
#include "recipe/sections.h"
#include "recipe/torch.h"
#include "util/credential.h"

struct recipe_list {
	const char *name; /* Of its key, and of its table. */
	enum key key;
	bool has_item_per_line; /* Its items may hold commas. */
};

enum { LIBRARIES, TOOLS, PACKAGES, PIP, LIST_COUNT };
static const struct recipe_list recipe_lists[LIST_COUNT] = {
	[LIBRARIES] = {"libraries", KEY_LIBRARIES, false},
	[TOOLS] = {"tools", KEY_TOOLS, false},
	[PACKAGES] = {"packages", KEY_PACKAGES, false},
	[PIP] = {"pip", KEY_PIP, true},
};
static const struct recipe_list test_pip = {"pip", KEY_TEST_PIP, true};

/* All that one failure calls for. */
struct additions {
	struct strvec lacked;		 /* The missing things that the items bring. */
	struct strvec items[LIST_COUNT]; /* For each of recipe_lists. */
};

static void additions_clear(struct additions *additions)
{
	strvec_clear(&additions->lacked);
	for (size_t i = 0; i < LIST_COUNT; i++)
		strvec_clear(&additions->items[i]);
}

static size_t find_list(const char *name)
{
	for (size_t i = 0; i < LIST_COUNT; i++)
		if (same(recipe_lists[i].name, name))
			return i;
	bug("profiles/failures/ has the unknown list '%s'", name);
}

/* What only the test needs stays out of the build. */
static const struct recipe_list *list_for_step(size_t index, enum step step)
{
	return index == PIP && step == STEP_TEST ? &test_pip : &recipe_lists[index];
}

/* Whether naming the library would bring nothing that the box does not have. */
static bool has_library(const struct circumstances *circumstances, const char *name)
{
	const struct cell *cell = circumstances->cell;
	const struct pinset *set = circumstances->toolkit;
	if (cell->installed && circumstances->toolkit_dir)
		return true;
	bool is_pinned = set && !cell->installed;
	if (is_pinned && library_is_pinned(&set->pins, cell, name))
		return true;
	/* A lock keeps what `all` meant when it was made. */
	bool may_be_newer = is_pinned && strvec_has(&cell->libraries, "all");
	auto_clear(libraries) struct libraries libraries = {0};
	cell_libraries(&libraries, cell);
	array_each (library, &libraries)
		if (same(library->name, name))
			return !(library->optional && may_be_newer);
	return false;
}

/* An item with a version is new to a list that has the same name with another version, or none. */
static bool is_listed(const struct strvec *items, const char *item)
{
	if (strpbrk(item, " <>=!~"))
		return strvec_has(items, item);
	auto_free char *name = requirement_name(item);
	return requirements_name(items, name);
}

static bool would_help(const struct recipe_list *list, const char *item,
		       const struct circumstances *circumstances)
{
	const struct cell *cell = circumstances->cell;
	switch (list->key) {
	case KEY_LIBRARIES:
		return cell->cuda && !has_library(circumstances, item) &&
		       !is_listed(&cell->libraries, item) &&
		       toolkit_has_library(&cell->toolkit, item);
	case KEY_TOOLS:
		return !is_listed(&cell->tools, item);
	case KEY_PIP:
		return !is_listed(&cell->pip, item);
	case KEY_TEST_PIP:
		return !is_listed(&cell->test_pip, item);
	default:
		return !is_listed(&cell->packages, item);
	}
}

/* The list's line in the recipe, with more items. */
static char *line_with(const struct recipe_list *list, const struct strvec *more,
		       const struct cell *cell)
{
	/* The items are repeated as the recipe has them, so that an ${axis} stays one. */
	auto_free char *written =
		credentials_removed_from_script(sections_written(cell, list->key));
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	strvec_split(&items, written, list->has_item_per_line ? "\n" : ",\n");
	strvec_each (item, more) {
		auto_free char *name = requirement_name(item);
		/* "setuptools<81" takes the place of "setuptools" or "setuptools>=82". */
		for (size_t place = items.count; place-- > 0;) {
			auto_free char *listed = requirement_name(items.items[place]);
			if (same(listed, name))
				strvec_remove(&items, place);
		}
		strvec_push(&items, item);
	}
	auto_free char *value = strvec_join(&items, list->has_item_per_line ? "\n      " : ", ");
	return xasprintf("  %s = %s", list->name, value);
}

char *addition_line(const char *list_name, const char *item,
		    const struct circumstances *circumstances)
{
	const struct recipe_list *list = &recipe_lists[find_list(list_name)];
	if (!would_help(list, item, circumstances))
		return NULL;
	auto_clear(strvec) struct strvec more = STRVEC_INIT;
	strvec_push(&more, item);
	auto_free char *line = line_with(list, &more, circumstances->cell);
	auto_free char *heading = sections_heading_to_set(circumstances->cell, list->key);
	return xasprintf("  [%s]\n%s", heading, line);
}

/* The recipe cannot add to a toolkit that is installed on the host. NULL for any other toolkit. */
static char *advise_installing(const char *missing, const char *library,
			       const struct circumstances *circumstances)
{
	const struct cell *cell = circumstances->cell;
	if (!cell->installed || !circumstances->toolkit_dir ||
	    !toolkit_has_library(&cell->toolkit, library) ||
	    !contents_lack(circumstances->toolkit_dir, library))
		return NULL;
	auto_free char *of_from = sections_heading(cell, KEY_FROM);
	auto_free char *of_version = sections_heading_to_set(cell, KEY_VERSION);
	auto_free char *of_libraries = sections_heading(cell, KEY_LIBRARIES);
	return xasprintf("The box lacks %s: the toolkit in %s has no %s. Install it there.\n"
			 "Or have the toolkit downloaded: drop 'from' in [%s], set 'version = %s' "
			 "in [%s],\nand have %s among the 'libraries' in [%s].",
			 missing, cell->installed, library, of_from, cell->toolkit.minor.text,
			 of_version, library, of_libraries);
}

static void gather(struct additions *additions, const char *missing,
		   const struct circumstances *circumstances)
{
	for (size_t i = 0; i < LIST_COUNT; i++) {
		auto_clear(strvec) struct strvec items = STRVEC_INIT;
		missing_providers(&items, recipe_lists[i].name, missing);
		/* Of NVIDIA's libraries one is enough, since each brings those that it needs. */
		while (i == LIBRARIES && items.count > 1)
			strvec_remove(&items, 1);
		/* A wheel is imported with what it declares, whatever the recipe lists. */
		if (i != LIBRARIES && circumstances->step == STEP_IMPORT)
			continue;
		const struct recipe_list *list = list_for_step(i, circumstances->step);
		strvec_each (item, &items) {
			bool is_new = !strvec_has(&additions->items[i], item);
			if (!is_new || !would_help(list, item, circumstances))
				continue;
			strvec_push(&additions->items[i], item);
			strvec_push_new(&additions->lacked, missing);
		}
	}
}

/* The recipe's lines with the additions, each under its heading. */
static char *lines_of(const struct additions *additions, const struct circumstances *circumstances)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	auto_free char *last_heading = NULL;
	for (size_t i = 0; i < LIST_COUNT; i++) {
		if (!additions->items[i].count)
			continue;
		const struct recipe_list *list = list_for_step(i, circumstances->step);
		char *heading = sections_heading_to_set(circumstances->cell, list->key);
		if (!same(heading, last_heading))
			strvec_pushf(&lines, "  [%s]", heading);
		replace_text(&last_heading, heading);
		strvec_push_owned(&lines,
				  line_with(list, &additions->items[i], circumstances->cell));
	}
	return strvec_join(&lines, "\n");
}

static char *edit_adding(const struct recipe_list *list, const char *item)
{
	return xasprintf("[%s] %s += %s", key_section(list->key), list->name, item);
}

static char *advise_all(const struct additions *additions,
			const struct circumstances *circumstances, char **fixes)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	auto_clear(strvec) struct strvec edits = STRVEC_INIT;
	for (size_t i = 0; i < LIST_COUNT; i++) {
		const struct recipe_list *list = list_for_step(i, circumstances->step);
		strvec_extend(&items, &additions->items[i]);
		strvec_each (item, &additions->items[i])
			strvec_push_owned(&edits, edit_adding(list, item));
	}
	*fixes = strvec_join(&edits, "\n");
	auto_free char *lacked = strvec_join(&additions->lacked, ", ");
	auto_free char *added = strvec_join(&items, ", ");
	auto_free char *lines = lines_of(additions, circumstances);
	return xasprintf("The box lacks %s. Add %s to the recipe:\n%s", lacked, added, lines);
}

/* The guess that conda-forge has a package with the missing thing's own name. */
static char *advise_by_name(const char *missing, const struct circumstances *circumstances,
			    char **fixes)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	const char *list_name = missing_guess(&names, missing);
	if (!list_name)
		return NULL;
	const struct recipe_list *list = &recipe_lists[find_list(list_name)];
	auto_clear(strvec) struct strvec edits = STRVEC_INIT;
	strvec_each (name, &names) {
		/* The recipe has the package already, so its lack is not the cause. */
		if (!would_help(list, name, circumstances))
			return NULL;
		strvec_push_owned(&edits, edit_adding(list, name));
	}
	*fixes = strvec_join(&edits, "\nor\n");
	auto_free char *line = addition_line(list_name, names.items[0], circumstances);
	return xasprintf("The box lacks %s, and cudabox knows no package for it.\n"
			 "If conda-forge has it under that name, add:\n%s",
			 missing, line);
}

char *addition_diagnose(const char *rule, const struct strvec *missing,
			const struct circumstances *circumstances, char **fixes)
{
	if (same(rule, "by name")) {
		strvec_each (name, missing) {
			char *advice = advise_by_name(name, circumstances, fixes);
			if (advice)
				return advice;
		}
		return NULL;
	}

	size_t own_list = find_list(rule);
	auto_clear(additions) struct additions additions = {0};
	strvec_each (name, missing) {
		const char *library = own_list == LIBRARIES ? addition_provider(rule, name) : NULL;
		char *advice = library ? advise_installing(name, library, circumstances) : NULL;
		if (advice)
			return advice;
		gather(&additions, name, circumstances);
	}
	/* Rules between the tables come first, unless this table has something to add. */
	if (!additions.items[own_list].count)
		return NULL;
	return advise_all(&additions, circumstances, fixes);
}
