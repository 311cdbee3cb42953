#include "record/folder.h"

#include "util/file.h"
#include "util/text.h"

json_t *record_read(const char *folder, const char *name)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = path_join(folder, name);
	auto_json json_t *record = json_read(path, &ignored);
	return json_is_object(record) ? json_incref(record) : NULL;
}

int record_write(const char *folder, const char *name, const json_t *json, struct error *err)
{
	auto_free char *path = path_join(folder, name);
	return json_write(json, path, err);
}

char *record_field(const char *text, size_t most)
{
	size_t length = strnlen(text, most);
	/* Do not cut a character in two. Its later bytes all start with the bits 10. */
	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	auto_free char *printable = text_printable(text, length);
	struct strbuf field = STRBUF_INIT;
	strbuf_adds(&field, printable);
	strbuf_replace(&field, "\t", "\\x09");
	strbuf_replace(&field, "\n", "\\x0a");
	if (text[length])
		strbuf_adds(&field, "...");
	return strbuf_take(&field);
}
