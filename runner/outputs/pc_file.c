#include "outputs/pc_file.h"

#include <strings.h>

#include "util/text.h"

/* Variables may refer to each other in a loop. */
enum { EXPANSIONS_MAX = 200 };

static void parse_line(struct pc_line *line)
{
	auto_clear(strbuf) struct strbuf joined = STRBUF_INIT;
	strbuf_adds(&joined, line->text);
	strbuf_replace(&joined, "\\\n", "");
	const char *start = joined.data + strspn(joined.data, " \t");
	size_t length = strspn(start, LETTERS DIGITS "_.");
	const char *sign = start + length + strspn(start + length, " \t");
	if (!length || (*sign != '=' && *sign != ':'))
		return;
	line->name = xstrndup(start, length);
	line->is_variable = *sign == '=';
	const char *end = sign + 1;
	while (*end && (*end != '#' || end[-1] == '\\'))
		end++;
	line->value = text_trimmed(sign + 1, end - sign - 1);
}

void pc_file_parse(struct pc_file *file, const char *text)
{
	while (*text) {
		size_t length = strcspn(text, "\n");
		while (length && text[length] && text[length - 1] == '\\')
			length += 1 + strcspn(text + length + 1, "\n");
		struct pc_line *line = array_push(file);
		line->text = xstrndup(text, length);
		parse_line(line);
		text += text[length] ? length + 1 : length;
	}
}

void pc_file_clear(struct pc_file *file)
{
	array_each (line, file) {
		cleanup_free(&line->text);
		cleanup_free(&line->name);
		cleanup_free(&line->value);
	}
	cleanup_free(&file->items);
	file->count = 0;
}

static const char *value_of(const struct pc_file *file, const char *name)
{
	const char *value = "";
	array_each (line, file)
		if (line->is_variable && same(line->name, name))
			value = line->value;
	return value;
}

char *pc_file_expand(const struct pc_file *file, const char *dir, const char *text)
{
	char *result = xstrdup(text);
	for (int i = 0; i < EXPANSIONS_MAX; i++) {
		const char *start = strstr(result, "${"), *end = start ? strchr(start, '}') : NULL;
		if (!end)
			break;
		auto_free char *name = xstrndup(start + 2, end - start - 2);
		const char *value = same(name, "pcfiledir") ? dir : value_of(file, name);
		replace_text(&result,
			     xasprintf("%.*s%s%s", (int)(start - result), result, value, end + 1));
	}
	return result;
}

bool pc_line_has_flags(const struct pc_line *line)
{
	return line->name && !line->is_variable &&
	       (strncasecmp(line->name, "Cflags", 6) == 0 || text_after(line->name, "Libs"));
}

void pc_line_set(struct pc_line *line, const char *value)
{
	if (same(line->value, value))
		return;
	const char *sign = line->is_variable ? "=" : ":";
	const char *space = line->is_variable || !*value ? "" : " ";
	replace_text(&line->text, xasprintf("%s%s%s%s", line->name, sign, space, value));
	replace_text(&line->value, xstrdup(value));
}
