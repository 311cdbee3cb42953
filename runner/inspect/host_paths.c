#include "inspect/host_paths.h"

#include <fcntl.h>

#include "inspect/locations.h"
#include "inspect/message_place.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/text.h"

#define NAME_SIGNS "._+-~@%"
#define HEADING "==> "
/* Files come and go while a build runs. */
#define ANSWER_SECONDS 1.0

enum { PATH_MAX_BYTES = 2000 };

void host_paths_clear(struct host_paths *paths)
{
	json_decref(take_ptr(&paths->answers));
	json_decref(take_ptr(&paths->odd_names));
}

static void forget_old_answers(struct host_paths *paths)
{
	if (paths->answers && clock_now() - paths->asked_since < ANSWER_SECONDS)
		return;
	host_paths_clear(paths);
	paths->answers = json_object();
	paths->odd_names = json_object();
	paths->asked_since = clock_now();
}

/*
 * The box's programs and system folders are named for what they are, not to be opened:
 * "/bin/sh: foo: not found", "--prefix=/usr".
 */
static bool is_to_stay(const struct path_map *map, const char *seen)
{
	static const char *const programs[] = {"/bin", "/sbin", "/usr/bin"};
	static const char *const system[] = {"/usr", "/etc", "/var", "/lib", "/lib64"};
	for (size_t i = 0; i < COUNT(programs); i++)
		if (path_below(seen, programs[i]))
			return true;
	if (path_below(seen, BOX_CUDA) || text_after(seen, BOX_CUDA "-"))
		return false;
	for (size_t i = 0; i < COUNT(system); i++) {
		auto_free char *there =
			path_below(seen, system[i]) ? path_map_locate(map, seen) : NULL;
		/* In paths mode the work folder may be in /var. */
		if (there && !same(there, seen) && path_is_dir(there))
			return true;
	}
	return false;
}

const char *host_paths_of(struct host_paths *paths, const char *start, const char *end)
{
	forget_old_answers(paths);
	auto_free char *seen = xstrndup(start, end - start);
	json_t *answer = json_object_get(paths->answers, seen);
	if (!answer) {
		auto_free char *host =
			is_to_stay(paths->map, seen) ? NULL : path_map_host(paths->map, seen);
		answer = host ? json_string_nocheck(host) : json_null();
		json_object_set_new_nocheck(paths->answers, seen, answer);
	}
	return json_string_value(answer);
}

static bool is_in_name(char c)
{
	bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
	return is_letter || (c >= '0' && c <= '9') || (unsigned char)c >= 0x80 ||
	       (c && strchr(NAME_SIGNS, c));
}

static bool is_curly_quote(const char *text)
{
	return (unsigned char)*text >= 0x80 && (text_after(text, "‘") || text_after(text, "’"));
}

/* The end of the longest run of plain names and slashes. */
static const char *plain_end(const char *at)
{
	while (*at == '/' || (is_in_name(*at) && !is_curly_quote(at)))
		at++;
	return at;
}

/* The user's folder stands in for its copy, where a listing would pass for one by the step. */
static char *folder_to_list(const struct path_map *map, const char *seen)
{
	auto_free char *host = path_map_host(map, seen);
	return host && map->live && path_below(host, map->live) && path_is_dir(host)
		       ? take_ptr(&host)
		       : path_map_locate(map, seen);
}

/* The names in a folder that have a space, a bracket or the like in them. */
static const json_t *odd_names_in(struct host_paths *paths, const char *start, const char *end)
{
	forget_old_answers(paths);
	auto_free char *seen = xstrndup(start, end - start);
	json_t *odd = json_object_get(paths->odd_names, seen);
	if (odd)
		return odd;
	odd = json_array();
	json_object_set_new_nocheck(paths->odd_names, seen, odd);
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_free char *dir = folder_to_list(paths->map, seen);
	if (dir)
		path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names)
		if (*plain_end(name) && !strchr(name, '\n'))
			json_array_append_new(odd, json_string_nocheck(name));
	return odd;
}

/* Only the folder can tell whether a space ends a path, or is in a name. */
static const char *path_end(struct host_paths *paths, const char *start)
{
	const char *end = plain_end(start);
	while (end - start < PATH_MAX_BYTES) {
		const char *name = (const char *)memrchr(start, '/', end - start) + 1;
		const json_t *odd = odd_names_in(paths, start, name);
		const char *longest = end;
		for (size_t i = 0; i < json_array_size(odd); i++) {
			const char *rest =
				text_after(name, json_string_value(json_array_get(odd, i)));
			if (rest && rest > longest && (*rest == '.' || !is_in_name(*rest)))
				longest = rest;
		}
		if (longest == end || *longest != '/')
			return longest;
		end = plain_end(longest);
	}
	return end;
}

/* Whether the slash starts a path, and is not in the middle of one, as in $HOME/out or a URL. */
static bool starts_path(const char *text, const char *slash)
{
	static const char *const options[] = {"-I", "-L", "-B", "-isystem", "‘", "@"};
	if (slash[1] == '/')
		return false;
	for (size_t i = 0; i < COUNT(options); i++) {
		size_t length = strlen(options[i]), before = slash - text;
		if (before >= length && text_after(slash - length, options[i]) &&
		    (before == length || !is_in_name(text[before - length - 1])))
			return true;
	}
	return slash == text ||
	       !(is_in_name(slash[-1]) || (slash[-1] && strchr("/})*]", slash[-1])));
}

/*
 * If the text at `start` is a path in `live`, gives the relative spelling of as much of it as it
 * shares with the reader's folder, and where that part ends. Else NULL.
 */
static char *shorten_start(const char *start, const char *live, const char *reader,
			   const char **end)
{
	const char *rest = live && reader ? text_after(start, live) : NULL;
	if (!rest || *rest != '/')
		return NULL;
	auto_free char *shared = xstrdup(path_below(reader, live) ? reader : live);
	while (!(rest = text_after(start, shared)) || *rest != '/')
		replace_text(&shared, path_dir(shared));
	auto_free char *relative = path_relative(shared, reader);
	if (strlen(relative) >= strlen(shared))
		return NULL;
	*end = rest + 1;
	if (*relative)
		return xasprintf("%s%s", relative, text_ends_with(relative, "/") ? "" : "/");
	/* Else the name would pass for an option or a home, or there would be none. */
	return xstrdup(is_in_name(**end) && **end != '-' && **end != '~' ? "" : "./");
}

static char *shortened(const char *host, const char *live, const char *reader)
{
	auto_free char *as_folder = xasprintf("%s/", host);
	const char *rest;
	auto_free char *start = shorten_start(as_folder, live, reader, &rest);
	if (!start)
		return xstrdup(host);
	char *path = xasprintf("%s%s", start, rest);
	path[strlen(path) - 1] = '\0';
	return path;
}

/* A full stop ends the sentence, and a last slash can stay where it is. */
static const char *without_punctuation(const char *start, const char *end)
{
	if (end - start > 2 && end[-1] == '.' && end[-2] != '.' && end[-2] != '/')
		end--;
	while (end - start > 1 && end[-1] == '/')
		end--;
	return end;
}

/* What to put for the path at `start`, or NULL. Either way it sets `end`. */
static char *replacement_for(struct host_paths *paths, const char *start, const char *reader,
			     const char **end)
{
	const char *live = paths->map->live;
	*end = path_end(paths, start);
	if (*end - start >= PATH_MAX_BYTES)
		return NULL;
	*end = without_punctuation(start, *end);
	/* Locations are the host's already, which matters if the live folder is, say, /build. */
	auto_free char *path = xstrndup(start, *end - start);
	const char *copy = paths->map->copy;
	bool is_in_copy = copy && !same(copy, live) && path_below(path, copy);
	bool is_of_host = live && path_below(path, live) && !is_in_copy && location_line_at(*end) &&
			  path_exists(path);
	const char *host = is_of_host ? NULL : host_paths_of(paths, start, *end);
	return host ? shortened(host, live, reader) : shorten_start(start, live, reader, end);
}

void host_paths_rewrite(struct host_paths *paths, struct styled *styled, const char *reader)
{
	auto_free char *from = reader ? path_absolute(reader) : NULL;
	auto_clear(splices) struct splices splices = {0};
	const char *text = styled->text.data, *stop = text + styled->text.len;
	for (const char *at = text, *end; at < stop; at = end) {
		end = at + 1;
		if (*at == *HEADING && (at == text || at[-1] == '\n') && text_after(at, HEADING))
			end = strchrnul(at, '\n');
		if (*at != '/' || !starts_path(text, at) || !message_place_is_at(text, at))
			continue;
		char *host = replacement_for(paths, at, from, &end);
		if (host)
			*array_push(&splices) = (struct splice){at - text, end - text, host};
	}
	styled_splice(styled, &splices);
}

char *host_paths_shorten(const char *text, const char *live, const char *reader)
{
	auto_free char *from = path_absolute(reader);
	const char *end_of_tests = text_after(text, "test: ") ? strchrnul(text, '\n') : text;
	struct strbuf result = STRBUF_INIT;
	for (const char *at = text, *end; *at; at = end) {
		bool is_indented = *at == ' ' && (at == text || at[-1] == '\n');
		end = is_indented ? strchrnul(at, '\n') : at + 1;
		bool is_path = *at == '/' && starts_path(text, at);
		if (is_path && at < end_of_tests)
			is_path = message_place_is_at(text + strlen("test: "), at);
		auto_free char *start = is_path ? shorten_start(at, live, from, &end) : NULL;
		if (start)
			strbuf_adds(&result, start);
		else
			strbuf_add(&result, at, end - at);
	}
	return strbuf_take(&result);
}
