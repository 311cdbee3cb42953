#include "inspect/log.h"

#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "config/profile.h"
#include "util/file.h"
#include "util/text.h"

enum { LINE_SHOWN = 400, LINES_BEFORE = 3, DETAIL_LINES = 2, CONTEXT_BYTES = 20000 };
enum { MESSAGE_BYTES = 4000, MESSAGE_LINES = 8 };

static void compile(regex_t *regex, const struct ini_section *section)
{
	auto_clear(strvec) struct strvec patterns = STRVEC_INIT;
	strvec_split(&patterns, profile_value(section, "patterns"), "\n");
	auto_free char *any = strvec_join(&patterns, "|");
	if (regcomp(regex, any, REG_EXTENDED | REG_NOSUB) != 0)
		bug("a pattern of [%s] does not compile", section->name);
}

/* Returns the first line, cut short and made printable, and moves `text` past it. */
static char *take_at_most(size_t most, const char **text, const char *end)
{
	const char *start = *text, *newline = memchr(start, '\n', end - start);
	size_t length = (newline ? newline : end) - start;
	*text = newline ? newline + 1 : end;
	auto_free char *printable = text_printable(start, length < most ? length : most);
	size_t kept = strcspn(printable, "\n");
	return xstrndup(printable, kept);
}

static char *take_line(const char **text, const char *end)
{
	return take_at_most(LINE_SHOWN, text, end);
}

static bool fits_section(const char *name, const char *line)
{
	regex_t regex;
	compile(&regex, profile("errors", name));
	bool fits = regexec(&regex, line, 0, NULL, 0) == 0;
	regfree(&regex);
	return fits;
}

static size_t indent_at(const char *line, const char *end)
{
	const char *at = line;
	while (at < end && *at == ' ')
		at++;
	return at - line;
}

/* Copies the log, without the indent that pip and its like give to the output of a build. */
static void unwrap(struct strbuf *plain, const char *text, const char *end)
{
	regex_t wrapper;
	compile(&wrapper, profile("errors", "wrappers"));
	size_t wrapping = 0;
	strbuf_adds(plain, "");
	while (text < end) {
		const char *start = text;
		size_t indent = indent_at(start, end);
		auto_free char *line = take_line(&text, end);
		if (indent < wrapping && line[strspn(line, " ")])
			wrapping = 0;
		start += indent < wrapping ? indent : wrapping;
		strbuf_add(plain, start, text - start);
		if (indent && regexec(&wrapper, line, 0, NULL, 0) == 0)
			wrapping = indent_at(text, end);
	}
	regfree(&wrapper);
}

/* Whether the line belongs to the message before it: it is indented, empty, or gcc's note. */
static bool goes_on_at(const char *text, const char *end)
{
	auto_free char *line = take_line(&text, end);
	return *line == ' ' || !*line || strstr(line, ": note: ");
}

/* The line at `text`, joined with those that go on from it. */
static char *message_at(const char *text, const char *end)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	do {
		auto_free char *line = take_at_most(MESSAGE_BYTES, &text, end);
		strvec_push_owned(&lines, text_trimmed(line, strlen(line)));
	} while (lines.count < MESSAGE_LINES && text < end && goes_on_at(text, end));
	auto_free char *joined = strvec_join(&lines, " ");
	return text_trimmed(joined, strlen(joined));
}

/* CMake and gfortran say what is wrong on another line than where. */
static char *with_details(const char *line, const char *rest, const char *end)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, line);
	bool goes_on = text_ends_with(line, ":");
	for (int lines = 0; goes_on && lines < DETAIL_LINES && rest < end && *rest == ' ';
	     lines++) {
		auto_free char *next = take_line(&rest, end);
		strbuf_addf(&text, " %s", next + strspn(next, " "));
	}
	return text_trimmed(text.data, text.len);
}

static char *without_source_folder(const char *line)
{
	struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, line);
	strbuf_replace(&text, "/build/src/", "");
	return strbuf_take(&text);
}

/* An echo only says that something before it has failed. */
static bool is_telling(const char *line, const regex_t *echo)
{
	bool is_blank = !line[strspn(line, " \t")];
	return !is_blank && regexec(echo, line, 0, NULL, 0) != 0;
}

/* Where the first telling line that `wanted` fits starts, or NULL. */
static const char *find_first_line(const char *text, const char *end, const regex_t *wanted,
				   const regex_t *echo)
{
	while (text < end) {
		const char *start = text;
		auto_free char *line = take_line(&text, end);
		if (regexec(wanted, line, 0, NULL, 0) == 0 && is_telling(line, echo))
			return start;
	}
	return NULL;
}

/* Where the last telling line starts, or NULL. */
static const char *find_last_line(const char *text, const char *end, const regex_t *echo)
{
	const char *found = NULL;
	while (text < end) {
		const char *start = text;
		auto_free char *line = take_line(&text, end);
		if (is_telling(line, echo))
			found = start;
	}
	return found;
}

/*
 * A few lines before the line at `found`, what follows it, and the log's end, where tools sum up.
 */
static char *context_of(const char *text, const char *found, const char *end)
{
	const char *start = found;
	for (int lines = 0; start > text && found - start < CONTEXT_BYTES; start--) {
		if (start[-1] != '\n')
			continue;
		if (lines == LINES_BEFORE)
			break;
		lines++;
	}

	const char *stop = end - found > CONTEXT_BYTES ? found + CONTEXT_BYTES : end;
	const char *last = end - stop > CONTEXT_BYTES ? end - CONTEXT_BYTES : stop;
	auto_free char *around = text_printable(start, stop - start);
	auto_free char *ending = text_printable(last, end - last);
	return xasprintf("%s\n%s", around, ending);
}

/* The same, for a section of profiles/messages.ini. */
static const char *find_message(const char *name, const char *text, const char *end,
				const regex_t *echo)
{
	regex_t wanted;
	compile(&wanted, profile("messages", name));
	const char *found = find_first_line(text, end, &wanted, echo);
	regfree(&wanted);
	return found;
}

/* The line that names the first failed test, or NULL. `exception` is pytest's first, or NULL. */
static char *failed_test(const char *text, const char *end, const char *exception,
			 const regex_t *echo)
{
	const char *found = find_message("failed tests", text, end, echo), *rest = found;
	if (!found)
		return NULL;
	auto_free char *line = take_line(&rest, end);
	if (!exception || !find_message("files not collected", found, rest, echo))
		return text_trimmed(line, strlen(line));
	auto_free char *reason = take_line(&exception, end);
	return xasprintf("%s - %s", line, reason + strspn(reason + 1, " ") + 1);
}

struct log_error log_first_error(const char *log, size_t length)
{
	auto_clear(strbuf) struct strbuf plain = STRBUF_INIT;
	unwrap(&plain, log, log + length);
	const struct ini_section *echoes = profile("errors", "echoes");
	const char *text = plain.data, *end = text + plain.len, *found = NULL;
	regex_t echo, wanted;
	compile(&echo, echoes);
	bool is_of_build_tool = false;
	array_each (section, profile_file("errors")) {
		if (found || profile_value(section, "not_first"))
			continue;
		compile(&wanted, section);
		found = find_first_line(text, end, &wanted, &echo);
		is_of_build_tool = found && same(section->name, "compilers and linkers");
		regfree(&wanted);
	}
	/* A test's name is what a person needs, but the cause is where its output has an error. */
	auto_free char *test = NULL;
	if (!is_of_build_tool) {
		const char *exception = find_message("exceptions under pytest", text, end, &echo);
		test = failed_test(text, end, exception, &echo);
		if (exception && (!found || exception < found))
			found = exception;
	}
	if (!found)
		found = find_last_line(text, end, &echo);
	regfree(&echo);
	if (!found)
		return (struct log_error){xstrdup(""), xstrdup(""), xstrdup(""), xstrdup("")};

	const char *rest = found;
	auto_free char *line = take_line(&rest, end);
	struct log_error first = {.as_printed =
					  test ? take_ptr(&test) : with_details(line, rest, end)};
	first.line = without_source_folder(first.as_printed);
	bool is_whole = fits_section("whole in themselves", line);
	if (is_whole && !fits_section("explained below", line)) {
		rest = found;
		first.message = take_at_most(MESSAGE_BYTES, &rest, end);
	} else {
		first.message = message_at(found, end);
	}
	first.context = is_whole ? xstrdup(first.message) : context_of(text, found, end);
	return first;
}

void log_error_clear(struct log_error *error)
{
	cleanup_free(&error->line);
	cleanup_free(&error->as_printed);
	cleanup_free(&error->context);
	cleanup_free(&error->message);
}

char *log_tail(const char *path, size_t lines, size_t bytes)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	bool cut = false;
	if (fd >= 0) {
		cut = lseek(fd, -(off_t)bytes, SEEK_END) > 0;
		file_read_fd(fd, bytes, &text, &ignored);
	}
	size_t end = text.len;
	if (end && text.data[end - 1] == '\n')
		end--;
	size_t start = end;
	for (size_t newlines = 0; start; start--) {
		if (text.data[start - 1] != '\n')
			continue;
		newlines++;
		if (newlines == lines)
			break;
	}

	auto_free char *printable = text_printable(text.data + start, end - start);
	return xasprintf("%s%s", cut && !start ? "[...] " : "", printable);
}
