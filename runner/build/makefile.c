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
	const char *dir;	  /* The Makefile's. */
	json_t *variables;	  /* Of all Makefiles together, since one may include another. */
	struct strvec recursions; /* The words of the rules that run make, in the top folder. */
	bool only_variables;
	bool is_run;	    /* Whether the top folder's Makefile leads to this one. */
	struct strvec rule; /* The targets of the rule whose commands come next. */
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
			pathset_add(&reading->targets->generated, path);
	}
}

/* For a target that is not known: the files beside its prerequisite that differ only in ending. */
static void add_namesakes(const struct reading *reading, const char *prerequisite)
{
	auto_free char *path = path_of(reading, prerequisite);
	const char *ending = strrchr(path_name(path), '.');
	/* A header is no sign that the source file of its name is generated. */
	if (!ending || text_after(ending, ".h") || text_after(ending, ".cuh") || same(ending, ".o"))
		return;
	auto_free char *stem = xstrndup(path, ending - path);
	strvec_each (other, reading->paths) {
		const char *rest = text_after(other, stem);
		if (rest && (!*rest || *rest == '.') && !strchr(rest, '/') && !same(other, path))
			pathset_add(&reading->targets->generated, other);
	}
}

static void add_target(const struct reading *reading, const char *target,
		       const struct strvec *prerequisites)
{
	/* ".y.c:" is the old way to say "%.c: %.y". */
	const char *second =
		*target == '.' && !strchr(target, '/') ? strchr(target + 1, '.') : NULL;
	if (second && !prerequisites->count) {
		auto_free char *to = xasprintf("%%%s", second);
		auto_free char *from = xasprintf("%%%.*s", (int)(second - target), target);
		add_pattern(reading, to, from);
	}
	strvec_each (prerequisite, prerequisites) {
		if (strchr(target, '%') && strchr(prerequisite, '%'))
			add_pattern(reading, target, prerequisite);
		else if (same(target, "?"))
			add_namesakes(reading, prerequisite);
	}
	auto_free char *path = path_of(reading, target);
	if (prerequisites->count)
		pathset_add(&reading->targets->generated, path);
}

static void read_rule(struct reading *reading, const char *before, const char *after)
{
	/* In "TARGETS: PATTERN: PREREQUISITES", the pattern serves as well as the targets. */
	const char *colon = strchr(after, ':');
	auto_free char *pattern = colon ? xstrndup(after, colon - after) : NULL;
	if (pattern && strchr(pattern, '%')) {
		read_rule(reading, pattern, colon + 1);
		return;
	}
	auto_clear(strvec) struct strvec prerequisites = STRVEC_INIT;
	strvec_clear(&reading->rule);
	strvec_split(&reading->rule, before, BLANKS "&");
	strvec_split(&prerequisites, after, BLANKS ":");
	/* Objects are known by their names. */
	strvec_each (target, &reading->rule)
		if (!text_ends_with(target, ".o"))
			add_target(reading, target, &prerequisites);
}

static void read_command(struct reading *reading, const char *written)
{
	auto_free char *command = expanded(reading, written);
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, command, BLANKS "/;&()@");
	if (same(reading->dir, ".") && (strstr(written, "MAKE") || strvec_has(&words, "make"))) {
		strvec_extend(&reading->recursions, &words);
		strvec_each (target, &reading->rule)
			strvec_split(&reading->recursions, target, "/");
	}
	if (!reading->is_run)
		return;
	if (strvec_has(&words, "ln") || strstr(written, "LN_S"))
		pathset_add(&reading->targets->linked_dirs, reading->dir);
	bool builds = strstr(written, "MAKE") || strstr(written, "AR)") || strstr(written, "CC)") ||
		      strstr(written, "CXX)") || strstr(written, "FC)") ||
		      strstr(written, " -o ") || strvec_has(&words, "make") ||
		      strvec_has(&words, "ar") || strvec_has(&words, "-c");
	if (!builds || strvec_has(&words, "wget") || strvec_has(&words, "curl"))
		return;
	strvec_each (target, &reading->rule) {
		auto_free char *path = path_of(reading, target);
		pathset_add(&reading->targets->buildable, path);
	}
}

static void set_variable(const struct reading *reading, const char *text, const char *equals)
{
	auto_free char *name = xstrndup(text, strcspn(text, BLANKS ":+?="));
	auto_free char *value = text_trimmed(equals + 1, strlen(equals + 1));
	if (equals > text && equals[-1] == '+')
		replace_text(&value,
			     xasprintf("%s %s", json_get_text(reading->variables, name), value));
	json_set_text(reading->variables, name, value);
}

static void read_line(struct reading *reading, const char *line)
{
	auto_free char *written = xstrndup(line, strcspn(line, "#;"));
	auto_free char *text = expanded(reading, written);
	char *sign = text + strcspn(text, ":=");
	const char *equals = sign + strspn(sign, ":"), *rest = line + strlen(written);
	if (*equals == '=') {
		set_variable(reading, text, equals);
	} else if (*sign == ':' && !reading->only_variables) {
		*sign = '\0';
		read_rule(reading, text, sign + 1);
		if (*rest == ';')
			read_command(reading, rest + 1);
	}
}

static void read_makefile(struct reading *reading, const char *path)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (!tree_read_file(reading->source, path, FILE_MAX, &text))
		return;
	auto_free char *dir = path_dir(path);
	auto_free char *top = xstrndup(dir, strcspn(dir, "/"));
	reading->dir = dir;
	reading->is_run = same(dir, ".") || strvec_has(&reading->recursions, top);
	strvec_clear(&reading->rule);
	strbuf_replace(&text, "\\\r\n", " ");
	strbuf_replace(&text, "\\\n", " ");
	char *state = NULL;
	for (char *line = strtok_r(text.data, "\n", &state); line;
	     line = strtok_r(NULL, "\n", &state)) {
		if (*line != '\t')
			read_line(reading, line + strspn(line, BLANKS));
		else if (!reading->only_variables)
			read_command(reading, line + 1);
	}
	reading->dir = ".";
}

static bool is_hand_written_makefile(struct tree *source, const char *path)
{
	const char *name = path_name(path);
	bool is_makefile = text_after(name, "Makefile") || text_after(name, "makefile") ||
			   text_after(name, "Make.") || same(name, "GNUmakefile") ||
			   text_ends_with(name, ".mk") || text_ends_with(name, ".mak") ||
			   text_ends_with(name, ".make");
	if (!is_makefile || strstr(name, ".in.") || text_ends_with(name, ".in") ||
	    text_ends_with(name, ".am"))
		return false;
	/* An autotools release has rules for `configure` and its kin, which must not be made anew.
	 */
	auto_free char *template = xasprintf("%s.in", path);
	return !tree_has(source, template);
}

void makefile_find_targets(struct make_targets *targets, struct tree *source,
			   const struct strvec *paths)
{
	/* Those of the top folder come first, since they say which of the others are run. */
	auto_clear(strvec) struct strvec makefiles = STRVEC_INIT;
	auto_clear(strvec) struct strvec below = STRVEC_INIT;
	strvec_each (path, paths)
		if (is_hand_written_makefile(source, path))
			strvec_push(strchr(path, '/') ? &below : &makefiles, path);
	strvec_extend(&makefiles, &below);

	auto_json json_t *variables = json_object();
	struct reading reading = {.targets = targets,
				  .source = source,
				  .paths = paths,
				  .dir = ".",
				  .variables = variables,
				  .only_variables = true};
	strvec_each (path, &makefiles)
		read_makefile(&reading, path);
	reading.only_variables = false;
	strvec_each (path, &makefiles)
		read_makefile(&reading, path);
	/* Cython goes by times too, and so does a template's rule in any Makefile. */
	add_pattern(&reading, "%.c", "%.pyx");
	add_pattern(&reading, "%.cpp", "%.pyx");
	add_pattern(&reading, "%.h", "%.h.in");
	strvec_clear(&reading.recursions);
	strvec_clear(&reading.rule);
}

void make_targets_clear(struct make_targets *targets)
{
	pathset_clear(&targets->generated);
	pathset_clear(&targets->buildable);
	pathset_clear(&targets->linked_dirs);
}
