#include "inspect/log.h"

#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "recipe/profile.h"
#include "util/file.h"
#include "util/text.h"

enum { LINE_SHOWN = 400 };

static void compile(regex_t *regex, const struct ini_section *section)
{
	auto_clear(strvec) struct strvec patterns = STRVEC_INIT;
	strvec_split(&patterns, profile_value(section, "patterns"), "\n");
	auto_free char *any = strvec_join(&patterns, "|");
	if (regcomp(regex, any, REG_EXTENDED | REG_NOSUB) != 0)
		bug("a pattern of [%s] does not compile", section->name);
}

static char *take_line(const char **text, const char *end)
{
	const char *start = *text, *newline = memchr(start, '\n', end - start);
	size_t length = (newline ? newline : end) - start;
	*text = start + length + (newline != NULL);
	auto_free char *printable =
		text_printable(start, length < LINE_SHOWN ? length : LINE_SHOWN);
	size_t kept = strcspn(printable, "\n");
	return xstrndup(printable, kept);
}

/* CMake and gfortran say what is wrong on another line than where. */
static char *with_details(const char *line, const char *rest, const char *end)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, line);
	for (int lines = 0; text_ends_with(line, ":") && lines < 2 && rest < end && *rest == ' ';
	     lines++) {
		auto_free char *next = take_line(&rest, end);
		strbuf_addf(&text, " %s", next + strspn(next, " "));
	}
	strbuf_replace(&text, "/build/src/", "");
	return text_trimmed(text.data, text.len);
}

static char *find_line(const char *text, const char *end, const regex_t *wanted,
		       const regex_t *echo)
{
	auto_free char *last = NULL;
	while (text < end) {
		auto_free char *line = take_line(&text, end);
		if (!line[strspn(line, " \t")] ||
		    (wanted && regexec(wanted, line, 0, NULL, 0) != 0) ||
		    regexec(echo, line, 0, NULL, 0) == 0)
			continue;
		if (wanted)
			return with_details(line, text, end);
		replace_text(&last, take_ptr(&line));
	}
	return take_ptr(&last);
}

char *log_first_error(const char *text, size_t length)
{
	const struct ini_section *echoes = profile("errors", "echoes");
	regex_t echo, wanted;
	compile(&echo, echoes);
	char *found = NULL;
	array_each (section, profile_file("errors")) {
		if (found || section == echoes)
			continue;
		compile(&wanted, section);
		found = find_line(text, text + length, &wanted, &echo);
		regfree(&wanted);
	}
	found = found ? found : find_line(text, text + length, NULL, &echo);
	regfree(&echo);
	return found ? found : xstrdup("");
}

char *log_tail(const char *path, size_t lines, size_t bytes)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	bool cut = fd >= 0 && lseek(fd, -(off_t)bytes, SEEK_END) > 0;
	if (fd >= 0)
		file_read_fd(fd, bytes, &text, &ignored);
	size_t end = text.len - (text.len && text.data[text.len - 1] == '\n'), start = end;
	while (start && (text.data[start - 1] != '\n' || --lines))
		start--;
	auto_free char *printable = text_printable(text.data + start, end - start);
	return xasprintf("%s%s", cut && !start ? "[...] " : "", printable);
}
