#include "recipe/requirements_file.h"

#include <ctype.h>

#include "util/file.h"
#include "util/text.h"
#include "util/url.h"

enum { FILE_LIMIT = 16 * 1000000 };

/* Each half of a surrogate pair is encoded on its own, which does no harm in a comment. */
static void add_as_utf8(struct strbuf *text, unsigned unit)
{
	if (unit < 0x80) {
		strbuf_addc(text, (char)unit);
		return;
	}
	if (unit < 0x800) {
		strbuf_addc(text, (char)(0xc0 | unit >> 6));
	} else {
		strbuf_addc(text, (char)(0xe0 | unit >> 12));
		strbuf_addc(text, (char)(0x80 | (unit >> 6 & 0x3f)));
	}
	strbuf_addc(text, (char)(0x80 | (unit & 0x3f)));
}

/* `pip freeze >FILE` in PowerShell writes UTF-16. */
static void decode(struct strbuf *text, const struct strbuf *file)
{
	bool is_big_endian = text_after(file->data, "\xfe\xff");
	if (!is_big_endian && !text_after(file->data, "\xff\xfe")) {
		size_t mark = text_after(file->data, "\xef\xbb\xbf") ? 3 : 0;
		strbuf_add(text, file->data + mark, file->len - mark);
		return;
	}
	for (size_t at = 2; at + 1 < file->len; at += 2) {
		unsigned first = (unsigned char)file->data[at];
		unsigned second = (unsigned char)file->data[at + 1];
		add_as_utf8(text, is_big_endian ? first << 8 | second : second << 8 | first);
	}
}

/* A comment starts with a '#' at the start of a word. */
static void add_line(struct requirements_file *file, const char *line, int number)
{
	auto_free char *scrubbed = url_scrubbed(line);
	const char *end = scrubbed;
	while (*end && !(*end == '#' && (end == scrubbed || isspace((unsigned char)end[-1]))))
		end++;
	auto_free char *text = text_trimmed(scrubbed, end - scrubbed);
	if (*text)
		*array_push(file) = (struct requirements_line){take_ptr(&text), number};
}

static void split(struct requirements_file *file, const char *text)
{
	auto_clear(strbuf) struct strbuf joined = STRBUF_INIT;
	int first = 1;
	for (int number = 1; *text; number++) {
		size_t length = strcspn(text, "\r\n");
		bool is_comment = text[strspn(text, " \t")] == '#';
		bool goes_on = length && text[length - 1] == '\\' && !is_comment;
		if (!is_comment)
			strbuf_add(&joined, text, goes_on ? length - 1 : length);
		text += length;
		if (*text)
			text += text_after(text, "\r\n") ? 2 : 1;
		if (goes_on && *text)
			continue;
		add_line(file, joined.data, first);
		strbuf_truncate(&joined, 0);
		first = number + 1;
	}
}

int requirements_file_read(struct requirements_file *file, const char *path, struct error *err)
{
	auto_clear(strbuf) struct strbuf bytes = STRBUF_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read(path, FILE_LIMIT, &bytes, err) < 0) {
		err->status = EXIT_USAGE;
		return -1;
	}
	decode(&text, &bytes);
	if (strlen(text.data) != text.len)
		return fail_usage(err, "%s is not text; save it as UTF-8", path);
	split(file, text.data);
	return 0;
}

void requirements_file_clear(struct requirements_file *file)
{
	array_each (line, file)
		cleanup_free(&line->text);
	cleanup_free(&file->items);
	file->count = 0;
}
