#include "build/makefile.h"

#include "util/file.h"
#include "util/json.h"
#include "util/text.h"

#define BLANKS " \t\r"
enum { FILE_MAX = 4 << 20, VALUE_MAX = 100000 };

struct reading {
	struct make_targets *targets;
	struct tree *source;
	const struct strvec *paths;
	const char *dir; /* The Makefile's. */
	json_t *variables;
};

/* What it cannot work out becomes '?', so that the word which holds it names no file. */
static char *expanded(const struct reading *reading, const char *text)
{
	struct strbuf result = STRBUF_INIT;
	for (const char *c = text; *c && result.len < VALUE_MAX; c++) {
		if (*c != '$' || (c[1] != '(' && c[1] != '{')) {
			strbuf_addc(&result, *c);
			continue;
		}
		const char *start = c + 2;
		c++;
		for (int depth = 1; depth && c[1];) {
			c++;
			if (*c == '(' || *c == '{')
				depth++;
			else if (*c == ')' || *c == '}')
				depth--;
		}
		auto_free char *name = xstrndup(start, c > start ? c - start : 0);
		const char *value = json_string_value(json_object_get(reading->variables, name));
		strbuf_adds(&result, value ? value : "?");
	}
	return strbuf_take(&result);
}

static char *path_of(const struct reading *reading, const char *word)
{
	auto_free char *joined = path_join(reading->dir, word);
	return path_normalize(joined);
}

/* Both have a '%'. A file that fits the first is a target if the second then names a file. */
static void add_pattern(const struct reading *reading, const char *target, const char *prerequisite)
{
	auto_free char *pattern = path_of(reading, target);
	auto_free char *from = path_of(reading, prerequisite);
	char *percent = strchr(pattern, '%');
	if (!percent)
		return;
	*percent = '\0';
	const char *ending = percent + 1;
	strvec_each (path, reading->paths) {
		const char *rest = text_after(path, pattern);
		if (!rest || !text_ends_with(rest, ending))
			continue;
		auto_free char *stem = xstrndup(rest, strlen(rest) - strlen(ending));
		auto_clear(strbuf) struct strbuf needed = STRBUF_INIT;
		strbuf_adds(&needed, from);
		strbuf_replace(&needed, "%", stem);
		if (tree_has(reading->source, needed.data))
			pathset_add(&reading->targets->all, path);
	}
}

static void read_rule(const struct reading *reading, const char *before, const char *after)
{
	/* In "TARGETS: PATTERN: PREREQUISITES", the pattern serves as well as the targets. */
	const char *colon = strchr(after, ':');
	auto_free char *pattern = colon ? xstrndup(after, colon - after) : NULL;
	if (pattern && strchr(pattern, '%')) {
		read_rule(reading, pattern, colon + 1);
		return;
	}
	auto_clear(strvec) struct strvec targets = STRVEC_INIT;
	auto_clear(strvec) struct strvec prerequisites = STRVEC_INIT;
	strvec_split(&targets, before, BLANKS "&");
	strvec_split(&prerequisites, after, BLANKS ":");
	strvec_each (target, &targets) {
		auto_free char *path = path_of(reading, target);
		/* Objects are known by their names. */
		if (!prerequisites.count || text_ends_with(target, ".o"))
			continue;
		strvec_each (prerequisite, &prerequisites)
			if (strchr(target, '%') && strchr(prerequisite, '%'))
				add_pattern(reading, target, prerequisite);
		pathset_add(&reading->targets->all, path);
		if (same(reading->dir, "."))
			pathset_add(&reading->targets->of_top, path);
	}
}

static void read_line(const struct reading *reading, const char *line)
{
	auto_free char *written = xstrndup(line, strcspn(line, "#;"));
	auto_free char *text = expanded(reading, written);
	char *sign = text + strcspn(text, ":=");
	const char *equals = sign + strspn(sign, ":");
	if (*equals != '=') {
		if (*sign == ':') {
			*sign = '\0';
			read_rule(reading, text, sign + 1);
		}
		return;
	}
	auto_free char *name = xstrndup(text, strcspn(text, BLANKS ":+?="));
	auto_free char *value = text_trimmed(equals + 1, strlen(equals + 1));
	if (equals > text && equals[-1] == '+')
		replace_text(&value,
			     xasprintf("%s %s", json_get_text(reading->variables, name), value));
	json_set_text(reading->variables, name, value);
}

static bool read_text(struct tree *source, const char *path, struct strbuf *text)
{
	struct error ignored = ERROR_INIT;
	struct tree_entry entry;
	return tree_find(source, path, &entry, &ignored) == 0 && S_ISREG(entry.st.st_mode) &&
	       file_read_at(entry.dir_fd, entry.name, FILE_MAX, text, &ignored) == 0;
}

/* After a build among the sources, what add_custom_command() made lies beside its CMakeLists.txt.
 */
static void read_cmake_lists(const struct reading *reading, const char *path)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	if (read_text(reading->source, path, &text))
		strvec_split(&words, text.data, BLANKS "\n()\"");
	bool is_output = false;
	strvec_each (word, &words) {
		if (text_is_made_of(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")) {
			is_output = same(word, "OUTPUT") || same(word, "BYPRODUCTS");
		} else if (is_output) {
			const char *variable_end = strstr(word, "_DIR}/");
			auto_free char *output = path_of(
				reading, variable_end ? strchr(variable_end, '/') + 1 : word);
			pathset_add(&reading->targets->all, output);
		}
	}
}

static void read_makefile(const struct reading *reading, const char *path)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (!read_text(reading->source, path, &text))
		return;
	strbuf_replace(&text, "\\\r\n", " ");
	strbuf_replace(&text, "\\\n", " ");
	char *state = NULL;
	for (char *line = strtok_r(text.data, "\n", &state); line;
	     line = strtok_r(NULL, "\n", &state))
		if (*line != '\t')
			read_line(reading, line + strspn(line, BLANKS));
}

static bool is_hand_written_makefile(struct tree *source, const char *path)
{
	const char *name = path_name(path);
	if (!same(name, "Makefile") && !same(name, "makefile") && !same(name, "GNUmakefile") &&
	    !text_ends_with(name, ".mk"))
		return false;
	/* An autotools release has rules for `configure` and its kin, which must not be made anew.
	 */
	auto_free char *template = xasprintf("%s.in", path);
	return !tree_has(source, template);
}

void makefile_find_targets(struct make_targets *targets, struct tree *source,
			   const struct strvec *paths)
{
	struct reading reading = {targets, source, paths, ".", NULL};
	/* Cython goes by times too. */
	add_pattern(&reading, "%.c", "%.pyx");
	add_pattern(&reading, "%.cpp", "%.pyx");
	strvec_each (path, paths) {
		bool is_cmake = same(path_name(path), "CMakeLists.txt");
		if (!is_cmake && !is_hand_written_makefile(source, path))
			continue;
		auto_free char *dir = path_dir(path);
		auto_json json_t *variables = json_object();
		reading.dir = dir;
		reading.variables = variables;
		if (is_cmake)
			read_cmake_lists(&reading, path);
		else
			read_makefile(&reading, path);
	}
}

void make_targets_clear(struct make_targets *targets)
{
	pathset_clear(&targets->all);
	pathset_clear(&targets->of_top);
}
