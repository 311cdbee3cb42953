#include "ask/unused.h"

#include "ask/build_trees.h"
#include "config/profile.h"
#include "recipe/torch.h"
#include "recipe/used.h"

/* Whether one of the words of a text fits a list in [unused] of profiles/ask.ini. */
static bool has_word(const char *text, const char *list)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	strvec_split(&words, text, " \t\n;&|()\"'");
	profile_list(&globs, profile("ask", "unused"), list);
	strvec_each (word, &words)
		if (strvec_matches(&globs, word))
			return true;
	return false;
}

/* Whether a command of the project's own may compile, unseen by Ninja. */
static bool has_hidden_compile(const char *plan)
{
	for (const char *at = plan; (at = strstr(at, " COMMAND = ")); at++) {
		auto_free char *command = xstrndup(at, strcspn(at, "\n"));
		if (has_word(command, "builders") || has_word(command, "inner_builds"))
			return true;
	}
	return false;
}

/* Appends the headers that the tree's compiles have read, and its commands. False if in doubt. */
static bool read_tree(struct strbuf *evidence, struct build_trees *trees, const char *dir)
{
	size_t start = evidence->len;
	if (!build_trees_read(trees, dir, "build.ninja", evidence) ||
	    has_hidden_compile(evidence->data + start) ||
	    !build_trees_read(trees, dir, ".ninja_deps", evidence))
		return false;
	/* The paths in .ninja_deps lie between binary numbers. */
	for (size_t i = start; i < evidence->len; i++)
		if (!evidence->data[i])
			evidence->data[i] = '\n';
	return true;
}

static bool read_evidence(struct strbuf *evidence, const struct attempt *attempt,
			  const json_t *loads)
{
	const struct cell *cell = attempt->box->cell;
	for (enum step step = 0; step < STEP_COUNT; step++) {
		if (!cell->scripts[step])
			continue;
		if (has_word(cell->scripts[step], "builders"))
			return false;
		strbuf_addf(evidence, "%s\n", cell->scripts[step]);
	}
	auto_clear(strvec) struct strvec others = STRVEC_INIT;
	json_get_keys(loads, &others);
	strvec_extend(&others, &cell->variables);
	strvec_each (text, &others)
		strbuf_addf(evidence, "%s\n", text);

	auto_clear(build_trees) struct build_trees trees = BUILD_TREES_INIT;
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	build_trees_find(&trees, attempt->work);
	strvec_extend(&dirs, &trees.cmake);
	strvec_extend(&dirs, &trees.meson);
	strvec_each (dir, &dirs)
		if (!read_tree(evidence, &trees, dir))
			return false;
	return dirs.count > 0;
}

static bool is_mentioned(const char *library, const char *evidence)
{
	return strcasestr(evidence, library) != NULL;
}

/* It would be in the box even if the recipe did not list it. */
static bool is_needed_by_another(const char *library, const struct cell *cell, const char *evidence)
{
	const struct ini_section *judged = profile("ask", "unused");
	strvec_each (other, &cell->libraries) {
		auto_free char *name = requirement_name(other);
		bool stays =
			!profile_matches(judged, "libraries", name) || is_mentioned(name, evidence);
		if (stays && profile_matches(profile("libraries", name), "needs", library))
			return true;
	}
	return false;
}

void unused_list_libraries(struct strvec *names, const struct attempt *attempt, const json_t *loads)
{
	const struct cell *cell = attempt->box->cell;
	auto_clear(strvec) struct strvec listed = STRVEC_INIT;
	strvec_each (item, &cell->libraries) {
		auto_free char *name = requirement_name(item);
		if (profile_matches(profile("ask", "unused"), "libraries", name) &&
		    !used_names_library(cell, name))
			strvec_push(&listed, name);
	}
	auto_clear(strbuf) struct strbuf evidence = STRBUF_INIT;
	if (!listed.count || cell->wheel.dir || !read_evidence(&evidence, attempt, loads))
		return;
	strvec_each (name, &listed)
		if (!is_mentioned(name, evidence.data) &&
		    !is_needed_by_another(name, cell, evidence.data))
			strvec_push(names, name);
}
