#include "init/permission.h"

#include "util/text.h"

/* A key that is not here is the user's alone, so a new key is safe until someone has judged it. */
static const char *objection_to_key(enum key key)
{
	switch (key) {
	case KEY_GIT:
	case KEY_VERSION:
	case KEY_LIBRARIES:
	case KEY_ARCH:
	case KEY_FORCE_ARCH:
	case KEY_COMPILER:
	case KEY_LANGUAGES:
	case KEY_CXX_RUNTIME:
	case KEY_PYTHON:
	case KEY_TOOLS:
	case KEY_PACKAGES:
	case KEY_PIP:
	case KEY_CONFIGURE:
	case KEY_BUILD:
	case KEY_INSTALL:
	case KEY_TEST_PIP:
	case KEY_WHEEL_BUNDLE:
	case KEY_FETCH_SOURCE:
	case KEY_FETCH_REV:
	case KEY_FETCH_SHA256:
	case KEY_FETCH_PATH:
	case KEY_FETCH_REPLACES:
	case KEY_VARIABLE:
		return NULL;
	case KEY_GLIBC:
		return "changes which systems the outputs run on";
	case KEY_NETWORK:
	case KEY_PREFETCH:
		return "gives a step the network";
	case KEY_BUILD_GPU:
	case KEY_TEST_GPU:
		return "gives a step a GPU";
	case KEY_TEST:
	case KEY_CLEAN:
	case KEY_IMPORT:
	case KEY_MAY_FAIL:
	case KEY_EXCLUDE:
		return "weakens a test";
	case KEY_DISPATCH:
		return "weakens the audit";
	case KEY_PATCHES:
		return "changes the project";
	default:
		return "changes a key that is yours to choose";
	}
}

static bool is_web_address(const char *address)
{
	return text_after(address, "https://") || text_after(address, "http://") ||
	       text_after(address, "git://");
}

static bool lacks_one_of(const struct strvec *after, const struct strvec *before)
{
	strvec_each (item, before)
		if (!strvec_has(after, item))
			return true;
	return false;
}

/* Whether the recipe names something with a version, and the fix takes that away. */
static bool drops_a_version(const struct cell *before, const struct cell *after)
{
	bool has_other_compiler =
		!same(before->compiler.family, after->compiler.family) ||
		!same(before->compiler.version.text, after->compiler.version.text);
	if (before->cuda && !same(before->cuda, after->cuda))
		return true;
	if (cell_setting(before, KEY_COMPILER) && has_other_compiler)
		return true;
	if (cell_setting(before, KEY_PYTHON) && !same(before->python, after->python))
		return true;
	const struct strvec *lists[][2] = {{&before->libraries, &after->libraries},
					   {&before->tools, &after->tools},
					   {&before->packages, &after->packages},
					   {&before->pip, &after->pip},
					   {&before->test_pip, &after->test_pip}};
	for (size_t i = 0; i < COUNT(lists); i++)
		strvec_each (item, lists[i][0])
			if (strpbrk(item, " <>=!~@") && !strvec_has(lists[i][1], item))
				return true;
	return false;
}

/* Whether the text starts with ${NAME} for an axis of [matrix], perhaps after a quote. */
static bool starts_with_axis(const char *text, const struct cell *cell)
{
	text += strspn(text, "\"'");
	strvec_each (axis, &cell->axes) {
		auto_free char *reference = xasprintf("${%.*s}", (int)strcspn(axis, "="), axis);
		if (text_after(text, reference))
			return true;
	}
	return false;
}

/* Whether the recipe has NAME=${axis} or NAME:TYPE=${axis} anywhere. */
static bool is_chosen_by_axis(const char *name, const struct cell *cell)
{
	array_each (setting, &cell->taken) {
		if (same(setting->name, name) && starts_with_axis(setting->value, cell))
			return true;
		for (const char *at = strstr(setting->value, name); at; at = strstr(at + 1, name)) {
			const char *end = at + strlen(name);
			if (*end == ':')
				end += 1 + strspn(end + 1, LETTERS);
			if (*end == '=' && starts_with_axis(end + 1, cell))
				return true;
		}
	}
	return false;
}

static bool overrules_an_axis(const struct edit *edit, const struct cell *cell)
{
	if (edit->kind == EDIT_SET && edit->key == KEY_VARIABLE)
		return is_chosen_by_axis(edit->name, cell);
	auto_free char *option = xstrndup(edit->value, strcspn(edit->value, "="));
	return *option && strchr(edit->value, '=') && is_chosen_by_axis(option, cell);
}

/* A test may be there to see whether something compiles, and these decide what does. */
static bool changes_what_compiles(const struct edit *edit)
{
	if (edit->kind == EDIT_ADD_TO_COMMAND || edit->key == KEY_COMPILER)
		return true;
	return edit->key == KEY_VARIABLE && text_ends_with(edit->name, "FLAGS");
}

const char *permission_objection(const struct fix *fix, const struct cell *before,
				 const struct cell *after, const struct occasion *occasion)
{
	array_each (edit, fix) {
		if (occasion->is_for_test && changes_what_compiles(edit))
			return objection_to_key(KEY_TEST);
		if (overrules_an_axis(edit, before))
			return "overrules a value of [matrix]";
		if (edit->kind == EDIT_ADD_TO_COMMAND)
			continue;
		if (objection_to_key(edit->key))
			return objection_to_key(edit->key);
		if (edit->key == KEY_VARIABLE && occasion->set &&
		    strvec_get(occasion->set, edit->name))
			return "would have no effect beside your --set";
		/* A path would let a build ask for any file of this machine. */
		if (edit->key == KEY_FETCH_SOURCE && !is_web_address(edit->value))
			return "fetches from this machine, or with your keys";
	}
	if (!same(before->glibc, after->glibc))
		return objection_to_key(KEY_GLIBC);
	if (before->archs.count && !after->archs.count)
		return "weakens the audit";
	if (before->archs_listed && lacks_one_of(&after->archs, &before->archs))
		return "drops a listed arch";
	if (!occasion->is_draft && drops_a_version(before, after))
		return "drops a listed version";
	return occasion->objection ? occasion->objection(before, after, occasion->context) : NULL;
}

void permission_list_urls(const struct fix *fix, struct strvec *urls)
{
	array_each (edit, fix)
		if (edit->kind != EDIT_ADD_TO_COMMAND && edit->key == KEY_FETCH_SOURCE)
			strvec_push_new(urls, edit->value);
}
