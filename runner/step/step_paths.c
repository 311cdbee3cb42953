#include "step/step_paths.h"

#include "inspect/message_place.h"
#include "record/folder.h"
#include "util/file.h"
#include "util/text.h"

enum { SETTLED_MAX = 100000, KEY_TAIL_BYTES = 24 };

static void move_folder(struct path_map *map, const char *from, const char *to, const char *name)
{
	auto_free char *before = path_join(from, name);
	auto_free char *after = path_join(to, name);
	path_map_move(map, before, after);
}

void step_paths_open(struct step_paths *paths, const struct attempt *attempt, const struct box *box,
		     const struct box_visit *visit, const struct sandbox_plan *plan)
{
	*paths = (struct step_paths){
		.attempt = attempt, .host.map = &paths->map, .settled = json_object()};
	paths->build_tree = path_join(visit->work, "build");
	path_map_read(&paths->map, box, plan, attempt->source->dir, attempt->source->files);
	if (attempt->published) {
		move_folder(&paths->map, attempt->work, attempt->published, OUTPUTS_DIR);
		move_folder(&paths->map, attempt->folder, attempt->published, OUTPUTS_DIR);
	}
	relative_paths_open(&paths->relative, &paths->map, plan->cwd);
	strvec_push_owned(&paths->relative.roots, box_plan_translate(box, visit, "/build"));
	strvec_push_owned(&paths->relative.roots, box_plan_translate(box, visit, "/tmp"));
	if (visit->source)
		strvec_push(&paths->relative.roots, plan->cwd);
}

void step_paths_clear(struct step_paths *paths)
{
	if (!paths->attempt)
		return;
	relative_paths_clear(&paths->relative);
	host_paths_clear(&paths->host);
	path_map_clear(&paths->map);
	json_decref(paths->settled);
	cleanup_free(&paths->build_tree);
	cleanup_free(&paths->last_written);
	cleanup_free(&paths->last_host);
	*paths = (struct step_paths){0};
}

static void expect_failure(struct step_paths *paths)
{
	const struct attempt *attempt = paths->attempt;
	relative_paths_search_all(&paths->relative);
	if (paths->is_failing || !attempt->failed_tree)
		return;
	paths->is_failing = true;
	path_map_move(&paths->map, attempt->work, attempt->failed_tree);
	move_folder(&paths->map, attempt->work, attempt->failed_tree, OUTPUTS_DIR);
	host_paths_clear(&paths->host);
}

void step_paths_end(struct step_paths *paths, bool has_failed)
{
	const struct attempt *attempt = paths->attempt;
	if (has_failed) {
		expect_failure(paths);
	} else if (paths->is_failing) {
		paths->is_failing = false;
		path_map_move(&paths->map, attempt->work, NULL);
		move_folder(&paths->map, attempt->work, attempt->published, OUTPUTS_DIR);
		host_paths_clear(&paths->host);
	}
}

static bool has_error(const struct strbuf *text)
{
	static const char *const signs[] = {
		"error:",      "error #",  "Error:",	"ERROR:",
		"CMake Error", "FAILED: ", "Traceback", "undefined reference"};
	for (size_t i = 0; i < COUNT(signs); i++)
		if (memmem(text->data, text->len, signs[i], strlen(signs[i])))
			return true;
	return false;
}

/* The path and the start of the message. CMake's message is on other lines, which get joined. */
static char *key_of(const struct location *location, const char *start)
{
	size_t tail = strnlen(location->end, KEY_TAIL_BYTES);
	char *key = xstrndup(start, location->end - start + tail);
	char *rest = key + (location->end - start);
	rest[strcspn(rest, "\r\n")] = '\0';
	if (strstr(rest, " ("))
		*strstr(rest, " (") = '\0';
	return key;
}

/* A line that is repeated lacks the lines around it, by which it was told. */
static char *find_relative(struct step_paths *paths, const struct location *location,
			   const char *start, bool is_repeated)
{
	auto_free char *key = key_of(location, start);
	const json_t *settled = json_object_get(paths->settled, key);
	if (is_repeated && settled)
		return xstrdup(json_string_value(settled));
	char *seen = relative_paths_find(&paths->relative, location, start);
	if (!settled && json_object_size(paths->settled) < SETTLED_MAX)
		json_object_set_new_nocheck(paths->settled, key,
					    seen ? json_string_nocheck(seen) : json_null());
	return seen;
}

/* The splice's text is NULL if the location stays as it is. */
static struct splice splice_for(struct step_paths *paths, const struct location *location,
				const char *text, bool is_repeated)
{
	bool may_be_relative = true;
	for (const char *at = location->earliest; at < location->end; at++) {
		if (!location_may_start(location, at))
			continue;
		if (!message_place_is_location(location, at))
			continue;
		struct splice splice = {at - text, location->end - text, NULL};
		if (*at == '/') {
			splice.text = xstrdup(host_paths_of(&paths->host, at, location->end));
			/* The words that follow may be the rest of this path. */
			may_be_relative = false;
		} else if (may_be_relative) {
			splice.text = find_relative(paths, location, at, is_repeated);
			const char *seen = splice.text;
			const char *host =
				seen ? host_paths_of(&paths->host, seen, seen + strlen(seen))
				     : NULL;
			if (host)
				replace_text(&splice.text, xstrdup(host));
		}
		if (splice.text)
			return splice;
	}
	return (struct splice){.end = location->end - text};
}

/*
 * A location with no line is about the same file as the message beside it, if it is spelt alike.
 * `written` is that message's path, and `host` what was put for it, or NULL.
 */
static void follow_neighbour(struct splice *splice, const struct location *location,
			     const char *written, const char *host)
{
	if (splice->text || !host || text_after(location->earliest, written) != location->end)
		return;
	splice->start = splice->end - strlen(written);
	splice->text = xstrdup(host);
}

static char *replaced_by(const struct splice *splice, const char *text)
{
	return xstrndup(text + splice->start, splice->text ? splice->end - splice->start : 0);
}

/* There is a splice for each location. */
static void follow_neighbours(struct step_paths *paths, struct splices *splices,
			      const struct locations *locations, const char *text)
{
	for (size_t i = 0; i < splices->count; i++) {
		const struct location *location = &locations->items[i];
		struct splice *splice = &splices->items[i];
		if (location->kind == LOCATION_BEFORE && i + 1 < splices->count) {
			auto_free char *next = replaced_by(splice + 1, text);
			follow_neighbour(splice, location, next, splice[1].text);
		}
		if (location->kind == LOCATION_AFTER)
			follow_neighbour(splice, location, paths->last_written, paths->last_host);
		replace_text(&paths->last_written, replaced_by(splice, text));
		replace_text(&paths->last_host, xstrdup(splice->text));
	}
}

static void drop_empty(struct splices *splices)
{
	size_t kept = 0;
	array_each (splice, splices)
		if (splice->text)
			splices->items[kept++] = *splice;
	splices->count = kept;
}

static void locate(struct step_paths *paths, struct styled *output, bool is_repeated)
{
	const char *text = output->text.data, *followed = text;
	auto_clear(locations) struct locations locations = {0};
	auto_clear(splices) struct splices splices = {0};
	locations_find(&locations, text, output->text.len);
	array_each (location, &locations) {
		relative_paths_follow(&paths->relative, followed, location->line_start);
		followed = location->line_start;
		*array_push(&splices) = splice_for(paths, location, text, is_repeated);
	}
	relative_paths_follow(&paths->relative, followed, text + output->text.len);
	follow_neighbours(paths, &splices, &locations, text);
	drop_empty(&splices);
	styled_splice(output, &splices);
}

void step_paths_locate(struct step_paths *paths, struct styled *output)
{
	if (!paths->attempt)
		return;
	if (!paths->is_failing && has_error(&output->text))
		expect_failure(paths);
	locate(paths, output, false);
}

char *step_paths_repeat(struct step_paths *paths, const char *line)
{
	auto_clear(styled) struct styled text = STYLED_INIT;
	strbuf_adds(&text.text, line);
	locate(paths, &text, true);
	host_paths_rewrite(&paths->host, &text, NULL);
	return text_printable(text.text.data, text.text.len);
}

char *step_paths_host(struct step_paths *paths, const char *seen)
{
	const char *host = host_paths_of(&paths->host, seen, seen + strlen(seen));
	const char *shown = host ? host : seen;
	return text_printable(shown, strlen(shown));
}
