#include "init/python_needs.h"

#include "recipe/torch.h"
#include "util/file.h"
#include "util/text.h"

enum { FILE_LIMIT = 2 << 20 };
#define OPERATORS "<>=!~"

/* Pushes the clauses of a text such as ">= 3.9, <4". A local version, as in +cu118, is dropped. */
static void add_clauses(struct strvec *range, const char *text)
{
	auto_clear(strvec) struct strvec clauses = STRVEC_INIT;
	strvec_split(&clauses, text, ",()");
	strvec_each (clause, &clauses) {
		int operator_length = (int)strspn(clause, OPERATORS);
		const char *version = clause + operator_length;
		version += strspn(version, " ");
		int length = (int)strspn(version, DIGITS ".*");
		if (length && version[length - 1] == '.')
			length--;
		if (operator_length && length)
			strvec_pushf(range, "%.*s%.*s", operator_length, clause, length, version);
	}
}

/* Whether it is torch's. The range of one with a marker is left out, as it may not hold here. */
static bool add_if_torch(struct strvec *range, const char *requirement)
{
	auto_free char *name = requirement_name(requirement);
	if (!same(name, "torch"))
		return false;
	if (!strchr(requirement, ';'))
		add_clauses(range, requirement + strcspn(requirement, OPERATORS));
	return true;
}

bool python_needs_add_torch(struct python_needs *needs, const char *requirement)
{
	if (!add_if_torch(&needs->torch_range, requirement))
		return false;
	needs->requires_torch = true;
	return true;
}

/* What follows the first "KEY =" that is in no comment, or NULL. */
static const char *find_value(const char *text, const char *key)
{
	for (const char *at = strstr(text, key); at; at = strstr(at + 1, key)) {
		const char *line = at;
		while (line > text && line[-1] != '\n' && line[-1] != '#')
			line--;
		bool is_comment = line > text && line[-1] == '#';
		bool starts_word = at == text || !strchr(LETTERS DIGITS "_-.", at[-1]);
		const char *after = at + strlen(key);
		after += strspn(after, " \t");
		if (!is_comment && starts_word && *after == '=')
			return after + 1 + strspn(after + 1, " \t");
	}
	return NULL;
}

/* Pushes the strings of a list, as Python and TOML write one. NULL is no list. */
static void read_list(struct strvec *strings, const char *at)
{
	if (!at || *at != '[')
		return;
	while (*at && *at != ']') {
		if (*at == '#') {
			at += strcspn(at, "\n");
		} else if (*at == '"' || *at == '\'') {
			const char *end = strchrnul(at + 1, *at);
			strvec_push_owned(strings, xstrndup(at + 1, end - at - 1));
			at = *end ? end + 1 : end;
		} else {
			at++;
		}
	}
}

static void read_python_range(struct python_needs *needs, const char *value)
{
	if (!value)
		return;
	value += strspn(value, "\"'");
	auto_free char *text = xstrndup(value, strcspn(value, "\"'\n"));
	add_clauses(&needs->python_range, text);
}

static void read_declarations(struct python_needs *needs, const char *text)
{
	static const char *const lists[] = {"requires", "dependencies", "install_requires",
					    "setup_requires"};
	read_python_range(needs, find_value(text, "requires-python"));
	read_python_range(needs, find_value(text, "python_requires"));
	auto_clear(strvec) struct strvec requirements = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(lists); i++)
		read_list(&requirements, find_value(text, lists[i]));
	strvec_each (requirement, &requirements)
		python_needs_add_torch(needs, requirement);
}

static void read_file(struct strbuf *text, struct tree *tree, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	strbuf_clear(text);
	tree_read_file(tree, path, FILE_LIMIT, text);
}

void python_needs_read(struct python_needs *needs, struct tree *tree, const char *dir)
{
	static const char *const files[] = {"pyproject.toml", "setup.py", "setup.cfg"};
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	for (size_t i = 0; i < COUNT(files); i++) {
		read_file(&text, tree, dir, files[i]);
		read_declarations(needs, text.data);
	}
	read_file(&text, tree, dir, "requirements.txt");
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, text.data, "\n");
	strvec_each (line, &lines) {
		auto_free char *requirement = xstrndup(line, strcspn(line, "#"));
		add_if_torch(&needs->torch_wish, requirement);
	}
}

void python_needs_clear(struct python_needs *needs)
{
	strvec_clear(&needs->python_range);
	strvec_clear(&needs->torch_range);
	strvec_clear(&needs->torch_wish);
}

static int count_numbers(const char *version)
{
	int count = 1;
	for (; *version; version++)
		if (*version == '.')
			count++;
	return count;
}

/* Compares the first `numbers` of each, where a missing one is 0. */
static int compare_cut(const char *a, const char *b, int numbers)
{
	auto_free char *long_a = xasprintf("%s.0.0", a);
	auto_free char *long_b = xasprintf("%s.0.0", b);
	return version_compare(version_cut(long_a, numbers).text,
			       version_cut(long_b, numbers).text);
}

static bool clause_allows(const char *clause, const char *version)
{
	auto_free char *bound = xstrdup(clause + strspn(clause, OPERATORS));
	int numbers = count_numbers(version);
	if (text_ends_with(bound, ".*")) {
		bound[strlen(bound) - strlen(".*")] = '\0';
		if (count_numbers(bound) < numbers)
			numbers = count_numbers(bound);
	}
	if (!version_is_valid(bound, 1, 3))
		return true;
	int order = compare_cut(version, bound, numbers);
	if (text_after(clause, "~=") && count_numbers(bound) > 1)
		return order >= 0 && compare_cut(version, bound, count_numbers(bound) - 1) == 0;
	if (text_after(clause, "!="))
		return order != 0;
	if (order == 0)
		return strchr(clause, '=') != NULL;
	return *clause == (order < 0 ? '<' : '>');
}

bool python_range_allows(const struct strvec *range, const char *version)
{
	strvec_each (clause, range)
		if (!clause_allows(clause, version))
			return false;
	return true;
}
