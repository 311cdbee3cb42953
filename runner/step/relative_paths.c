#include "step/relative_paths.h"

#include <fcntl.h>
#include <stdlib.h>

#include "util/file.h"
#include "util/interrupt.h"
#include "util/text.h"
#include "util/tree.h"

#define IDENTIFIER LETTERS DIGITS "_"

/* An index is kept for so many times as long as it took to make. */
enum { INDEX_LIFE = 20 };
enum { CANDIDATES_MAX = 2000, TEXTS_MAX_BYTES = 32 << 20, ENTERED_MAX = 1000 };

void relative_paths_open(struct relative_paths *paths, const struct path_map *map,
			 const char *start)
{
	*paths = (struct relative_paths){
		.map = map, .start = xstrdup(start), .texts = json_object()};
}

void relative_paths_clear(struct relative_paths *paths)
{
	strvec_clear(&paths->roots);
	strvec_clear(&paths->entered);
	cleanup_free(&paths->start);
	json_decref(take_ptr(&paths->index));
	json_decref(take_ptr(&paths->texts));
}

void relative_paths_search_all(struct relative_paths *paths)
{
	if (paths->listed)
		paths->index_due = 0;
	paths->listed = NULL;
}

/* "make[1]", for a line that starts with "make[1]: ". */
static char *speaker_of(const char *line)
{
	line += strspn(line, " ");
	return xstrndup(line, strcspn(line, ": \n"));
}

static void follow_line(struct relative_paths *paths, const char *line)
{
	auto_free char *speaker = speaker_of(line);
	const char *said = line + strspn(line, " ") + strlen(speaker);
	const char *entering = text_after(said, ": Entering directory ");
	const char *quoted = entering ? entering : text_after(said, ": Leaving directory ");
	size_t length = quoted ? strcspn(quoted, "\r\n") : 0;
	if (length <= strlen("''"))
		return;
	auto_free char *written = xstrndup(quoted + 1, length - strlen("''"));
	auto_free char *dir = path_join(paths->start, written);
	auto_free char *item = xasprintf("%s=%s", speaker, dir);
	/* ninja never says that it leaves. */
	if (same(speaker, "ninja")) {
		strvec_set(&paths->entered, speaker, dir);
	} else if (entering && paths->entered.count < ENTERED_MAX) {
		strvec_push(&paths->entered, item);
	} else {
		for (size_t i = paths->entered.count; i-- > 0;) {
			if (same(paths->entered.items[i], item)) {
				strvec_remove(&paths->entered, i);
				break;
			}
		}
	}
}

void relative_paths_follow(struct relative_paths *paths, const char *text, const char *end)
{
	static const char sign[] = "ing directory ";
	for (const char *at = text, *found; (found = memmem(at, end - at, sign, strlen(sign)));) {
		const char *before = memrchr(at, '\n', found - at);
		const char *after = memchr(found, '\n', end - found);
		follow_line(paths, before ? before + 1 : at);
		at = after ? after + 1 : end;
	}
}

static void add_to_index(json_t *index, const char *root, const char *path)
{
	json_t *namesakes = json_object_get(index, path_name(path));
	if (!namesakes) {
		namesakes = json_array();
		json_object_set_new_nocheck(index, path_name(path), namesakes);
	}
	auto_free char *seen = path_join(root, path);
	json_array_append_new(namesakes, json_string_nocheck(seen));
}

struct indexing {
	json_t *index;
	const char *root;
};

static int index_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	const struct indexing *indexing = context;
	if (S_ISDIR(entry->st.st_mode)) {
		bool can_enter = (entry->st.st_mode & S_IRUSR) && (entry->st.st_mode & S_IXUSR);
		return can_enter && !same(entry->name, ".git") ? 0 : TREE_SKIP;
	}
	add_to_index(indexing->index, indexing->root, entry->path);
	return 0;
}

static void forget_texts(struct relative_paths *paths)
{
	json_object_clear(paths->texts);
	paths->texts_size = 0;
}

/* NULL if a walk fails, as when the build removes a folder. Half an index would hide namesakes. */
static json_t *make_index(const struct relative_paths *paths)
{
	struct error ignored = ERROR_INIT;
	auto_json json_t *index = json_object();
	if (paths->listed) {
		strvec_each (path, paths->listed)
			add_to_index(index, paths->start, path);
		return take_ptr(&index);
	}
	strvec_each (root, &paths->roots) {
		auto_free char *dir = path_map_locate(paths->map, root);
		struct indexing indexing = {index, root};
		if (dir && tree_walk(dir, index_entry, &indexing, &ignored) < 0)
			return NULL;
	}
	return take_ptr(&index);
}

static void renew_index(struct relative_paths *paths)
{
	double started = clock_now();
	if (started < paths->index_due)
		return;
	json_t *index = make_index(paths);
	if (index) {
		json_decref(paths->index);
		paths->index = index;
	}
	forget_texts(paths);
	paths->index_due = clock_now() + INDEX_LIFE * (clock_now() - started);
}

static void list_candidates(struct relative_paths *paths, const char *path, struct strvec *found)
{
	renew_index(paths);
	auto_free char *normal = path_normalize(path);
	const char *tail = normal;
	while (text_after(tail, "../"))
		tail += strlen("../");
	auto_free char *ending = xasprintf("/%s", tail);
	const json_t *namesakes = json_object_get(paths->index, path_name(tail));
	for (size_t i = 0; i < json_array_size(namesakes); i++) {
		const char *seen = json_string_value(json_array_get(namesakes, i));
		if (text_ends_with(seen, ending))
			strvec_push(found, seen);
	}
}

/* NULL if it cannot be read. The result lasts until the next call. */
static const char *text_of(struct relative_paths *paths, const char *seen)
{
	const json_t *known = json_object_get(paths->texts, seen);
	if (known)
		return json_string_value(known);
	struct error ignored = ERROR_INIT;
	struct stat st;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_free char *host =
		paths->listed ? path_map_host(paths->map, seen) : path_map_locate(paths->map, seen);
	auto_close int fd = host ? file_open_regular_at(AT_FDCWD, host, &st, &ignored) : -1;
	if (fd < 0 || file_read_fd(fd, TEXTS_MAX_BYTES, &text, &ignored) < 0)
		return NULL;
	if (paths->texts_size + text.len > TEXTS_MAX_BYTES)
		forget_texts(paths);
	json_t *kept = json_string_nocheck(text.data);
	json_object_set_new_nocheck(paths->texts, seen, kept);
	paths->texts_size += text.len;
	return json_string_value(kept);
}

/* The line at `text` in lower case, without what tools print each in their own way. */
static char *squeezed(const char *text)
{
	auto_clear(strbuf) struct strbuf kept = STRBUF_INIT;
	for (; *text && *text != '\n'; text++)
		if (*text > ' ' && *text <= '~')
			strbuf_addc(&kept, *text);
	return text_lowered(kept.data);
}

/* What a message says is in its file. */
struct evidence {
	char *text;	 /* On the location's line, squeezed; with no line, anywhere. Or NULL. */
	bool is_certain; /* A file that lacks it is not the one. nvcc quotes with macros expanded.
			  */
};

static void evidence_clear(struct evidence *evidence)
{
	cleanup_free(&evidence->text);
}

/* The last identifier of the name in "undefined reference to `ns::f(int)'". */
static char *symbol_in(const char *message)
{
	const char *name = message + strcspn(message, "`\n");
	if (*name != '`')
		return NULL;
	const char *end = name + strcspn(name, "(<['\n"), *start = end;
	while (strchr(IDENTIFIER, start[-1]))
		start--;
	return start < end ? xstrndup(start, end - start) : NULL;
}

/* The line at `text`, squeezed, and with those macros put back that most CUDA code has. */
static char *with_cuda_macros(const char *text)
{
	static const char *const names[] = {"global", "device", "host", "shared", "constant"};
	auto_free char *expanded = squeezed(text);
	struct strbuf line = STRBUF_INIT;
	strbuf_adds(&line, expanded);
	for (size_t i = 0; i < COUNT(names) && strstr(line.data, "__attribute__"); i++) {
		auto_free char *attribute = xasprintf("__attribute__((%s))", names[i]);
		auto_free char *macro = xasprintf("__%s__", names[i]);
		strbuf_replace(&line, attribute, macro);
	}
	return strbuf_take(&line);
}

static struct evidence evidence_of(const struct location *location)
{
	if (location->kind == LOCATION_SECTION)
		return (struct evidence){symbol_in(location->end), true};
	if (location->kind != LOCATION_LINE)
		return (struct evidence){0};
	const char *after = location->end + 1 + strspn(location->end + 1, DIGITS);
	const char *command = text_after(after, " (");
	if (command && text_after(command + strspn(command, IDENTIFIER), ")")) {
		auto_free char *name = xstrndup(command, strspn(command, IDENTIFIER));
		return (struct evidence){squeezed(name), true};
	}
	const char *lead = location->line_start + strspn(location->line_start, " ");
	if (text_after(lead, "In file included from ") || text_after(lead, "from "))
		return (struct evidence){xstrdup("include"), false};

	const char *next = strchr(location->end, '\n');
	if (!next)
		return (struct evidence){0};
	char *margin;
	next += 1 + strspn(next + 1, " ");
	if (*next != '\n' && strtol(next, &margin, 10) == location->line &&
	    text_after(margin, " |"))
		return (struct evidence){squeezed(margin + strlen(" |")), true};
	auto_free char *quote = with_cuda_macros(next);
	return (struct evidence){*quote ? take_ptr(&quote) : NULL, false};
}

enum fit { FIT_NOT, FIT_POSSIBLY, FIT_WELL };

static enum fit fit_of(const char *text, const struct location *location,
		       const struct evidence *evidence)
{
	for (long line = 1; text && line < location->line; line++) {
		text = strchr(text, '\n');
		text = text ? text + 1 : NULL;
	}
	if (!text)
		return FIT_NOT;
	auto_free char *line = location->line ? squeezed(text) : NULL;
	if (evidence->text && strstr(line ? line : text, evidence->text))
		return FIT_WELL;
	return evidence->is_certain ? FIT_NOT : FIT_POSSIBLY;
}

static bool leads_to(const char *dir, const char *path, const char *seen)
{
	auto_free char *joined = path_join(dir, path);
	auto_free char *normal = path_normalize(joined);
	return same(normal, seen);
}

/* The one candidate that the path leads to from an entered folder. `speaker` may be NULL. */
static const char *only_entered(const struct relative_paths *paths, const char *path,
				const struct strvec *candidates, const char *speaker)
{
	const char *found = NULL;
	strvec_each (item, &paths->entered) {
		const char *dir = strchr(item, '=') + 1;
		if (speaker && text_after(item, speaker) != dir - 1)
			continue;
		strvec_each (seen, candidates) {
			if (!leads_to(dir, path, seen))
				continue;
			if (found && found != seen)
				return NULL;
			found = seen;
		}
	}
	return found;
}

/* A library that was built elsewhere names its own util.c too, when one of its checks fails. */
static bool is_from_a_tool(const struct location *location)
{
	static const char *const signs[] = {": error",	 ": fatal",	": warning", ": note",
					    " ERROR: ",	 ": *** ",	": In ",     ": At ",
					    " at line ", "compilation", "from ",     "File \""};
	size_t length = strcspn(location->line_start, "\n");
	for (size_t i = 0; i < COUNT(signs); i++)
		if (memmem(location->line_start, length, signs[i], strlen(signs[i])))
			return true;
	return false;
}

static const char *choose_unproven(const struct relative_paths *paths,
				   const struct location *location, const char *path,
				   const struct strvec *possible)
{
	if (possible->count == 1 &&
	    (is_from_a_tool(location) || leads_to(paths->start, path, possible->items[0])))
		return possible->items[0];
	/* make names its own files from its own folder. */
	auto_free char *speaker = speaker_of(location->line_start);
	return only_entered(paths, path, possible, speaker);
}

char *relative_paths_find(struct relative_paths *paths, const struct location *location,
			  const char *start)
{
	auto_free char *path = xstrndup(start, location->end - start);
	auto_clear(strvec) struct strvec candidates = STRVEC_INIT;
	list_candidates(paths, path, &candidates);
	if (!candidates.count || candidates.count > CANDIDATES_MAX)
		return NULL;
	auto_clear(evidence) struct evidence evidence = evidence_of(location);
	auto_clear(strvec) struct strvec proven = STRVEC_INIT;
	auto_clear(strvec) struct strvec possible = STRVEC_INIT;
	strvec_each (seen, &candidates) {
		enum fit fit = fit_of(text_of(paths, seen), location, &evidence);
		if (fit == FIT_WELL)
			strvec_push(&proven, seen);
		else if (fit == FIT_POSSIBLY)
			strvec_push(&possible, seen);
	}
	if (proven.count == 1)
		return xstrdup(proven.items[0]);
	if (proven.count)
		return xstrdup(only_entered(paths, path, &proven, NULL));
	return xstrdup(choose_unproven(paths, location, path, &possible));
}
