#include "lock/key_text.h"

#include <stddef.h>
#include <string.h>

#define SEPARATOR "; "

/* What follows a key's head, in this order. A part is left out if its field is empty. */
static const struct part {
	const char *label;
	size_t offset;
} parts[] = {
	{"glibc ", offsetof(struct key_fields, glibc)},
	{"platform ", offsetof(struct key_fields, platform)},
	{"gcc ", offsetof(struct key_fields, gcc)},
	{"from ", offsetof(struct key_fields, from)},
	{"cuda ", offsetof(struct key_fields, cuda)},
	{"python ", offsetof(struct key_fields, python)},
	{"beside ", offsetof(struct key_fields, beside)},
	{"index ", offsetof(struct key_fields, index)},
	{"rev ", offsetof(struct key_fields, rev)},
	{"sha256 ", offsetof(struct key_fields, sha256)},
	{"", offsetof(struct key_fields, items)},
	{"for torch's ", offsetof(struct key_fields, torch_use)},
	{"for sm_", offsetof(struct key_fields, arch)},
};

/* A key's first word. NULL for a slot that has no key. */
static const char *word_of(int slot)
{
	if (slot == SLOT_ORIGIN)
		return "source";
	if (slot == SLOT_PREFETCH)
		return "prefetch";
	if (slot == SLOT_USE)
		return "use";
	return slot_is_layer(slot) && layer_is_pinned(slot) ? layer_name(slot) : NULL;
}

static void add_head(struct strbuf *text, const struct key_fields *fields)
{
	const char *const words[] = {word_of(fields->slot), fields->name, fields->version};
	for (size_t i = 0; i < COUNT(words); i++)
		if (words[i])
			strbuf_addf(text, "%s%s", text->len ? " " : "", words[i]);
}

char *key_text_label(const struct key_fields *fields)
{
	auto_clear(strbuf) struct strbuf head = STRBUF_INIT;
	add_head(&head, fields);
	return xstrndup(head.data, strcspn(head.data, ";"));
}

char *key_text_print(const struct key_fields *fields)
{
	struct strbuf text = STRBUF_INIT;
	add_head(&text, fields);
	for (size_t i = 0; i < COUNT(parts); i++) {
		const char *value = *(char *const *)((const char *)fields + parts[i].offset);
		if (value && *value)
			strbuf_addf(&text, SEPARATOR "%s%s", parts[i].label, value);
	}
	return strbuf_take(&text);
}

/* What follows the first word, and a space, of a head that starts with `slot`'s word; else NULL. */
static const char *after_word(const char *head, int slot)
{
	const char *rest = text_after(head, word_of(slot));
	return rest ? text_after(rest, " ") : NULL;
}

/* Reads "NAME" or "NAME VERSION". */
static void read_name_and_version(struct key_fields *fields, const char *text)
{
	size_t length = strcspn(text, " ");
	fields->name = xstrndup(text, length);
	fields->version = xstrdup(text_after(text + length, " "));
}

/* False, with the fields as they were, if the head is not one of that layer. */
static bool read_layer_head(struct key_fields *fields, const char *head,
			    const struct layer_row *row)
{
	if (!layer_is_pinned(row->layer))
		return false;
	if (row->asks != ASKS_TOOLKIT && row->asks != ASKS_COMPILER)
		return same(head, row->name);
	const char *rest = after_word(head, row->layer);
	if (!rest)
		return false;
	if (row->asks == ASKS_TOOLKIT)
		fields->version = xstrdup(rest);
	else
		read_name_and_version(fields, rest);
	return true;
}

/* The head is all that comes before the first part. Returns the slot that it names. */
static int read_head(struct key_fields *fields, const char *head)
{
	array_each (row, &all_layers)
		if (read_layer_head(fields, head, row))
			return row->layer;
	if (same(head, word_of(SLOT_PREFETCH)))
		return SLOT_PREFETCH;
	const char *origin = after_word(head, SLOT_ORIGIN);
	if (origin) {
		fields->name = xstrdup(origin);
		return SLOT_ORIGIN;
	}
	const char *use = after_word(head, SLOT_USE);
	if (use) {
		fields->name = xstrdup(use);
		return SLOT_USE;
	}
	read_name_and_version(fields, head);
	return SLOT_UNKNOWN;
}

/* Where the part, or the head, that starts at `text` ends. */
static const char *end_of_part(const char *text)
{
	const char *separator = strstr(text, SEPARATOR);
	return separator ? separator : text + strlen(text);
}

/* What follows the part's separator and label, if the text starts with them; else NULL. */
static const char *after_label(const char *text, const struct part *part)
{
	const char *rest = text_after(text, SEPARATOR);
	return rest ? text_after(rest, part->label) : NULL;
}

/*
 * The part without a label may hold the separator, as pip's markers do. It runs up to one of the
 * parts that come after it, from the index `later` on.
 */
static const char *end_of_items(const char *text, size_t later)
{
	for (; *text; text++)
		for (size_t i = later; i < COUNT(parts); i++)
			if (after_label(text, &parts[i]))
				return text;
	return text;
}

struct key_fields key_text_read(const char *text)
{
	struct key_fields fields = {0};
	const char *rest = end_of_part(text);
	auto_free char *head = xstrndup(text, rest - text);
	fields.slot = read_head(&fields, head);
	for (size_t i = 0; i < COUNT(parts); i++) {
		const char *value = after_label(rest, &parts[i]);
		if (!value)
			continue;
		const char *end = *parts[i].label ? end_of_part(value) : end_of_items(rest, i + 1);
		if (end > value)
			*(char **)((char *)&fields + parts[i].offset) =
				xstrndup(value, end - value);
		rest = end;
	}
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	strvec_split(&items, fields.items, ",");
	fields.has_all_libraries = fields.slot == LAYER_CUDA && strvec_has(&items, "all");
	return fields;
}
