#include "config/toml.h"

#include <regex.h>
#include <stdlib.h>

#include "util/text.h"

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
/* Arrays and tables within each other, and parts of a key. Both would use up the stack. */
enum { DEPTH_LIMIT = 64 };

/* How a table or array came to be, which decides what may still be added to it. */
enum birth {
	BY_VALUE,	   /* As {...} or [...]: nothing. */
	BY_LONGER_HEADING, /* As the a of [a.b]: it may yet get a heading of its own. */
	BY_HEADING,
	BY_DOTTED_KEY, /* As the a of a.b = 1: more such keys, and headings below it. */
};

struct parser {
	const char *at;
	const char *problem;
	json_t *births; /* By the address of each table, as text. */
	int depth;
	regex_t scalar;
};

static bool refuse(struct parser *parser, const char *problem)
{
	parser->problem = problem;
	return false;
}

static bool take(struct parser *parser, const char *text)
{
	const char *after = text_after(parser->at, text);
	if (after)
		parser->at = after;
	return after != NULL;
}

static void skip(struct parser *parser, const char *characters)
{
	parser->at += strspn(parser->at, characters);
}

static void skip_to_line_end(struct parser *parser)
{
	skip(parser, BLANKS);
	if (*parser->at == '#')
		parser->at += strcspn(parser->at, "\n");
}

static void skip_empty_lines(struct parser *parser)
{
	do
		skip_to_line_end(parser);
	while (take(parser, "\n"));
}

static void add_character(struct strbuf *text, unsigned long code)
{
	if (code < 0x80) {
		strbuf_addc(text, (char)code);
		return;
	}
	static const unsigned long limits[] = {0x80, 0x800, 0x10000, 0x110000};
	static const unsigned char marks[] = {0, 0xc0, 0xe0, 0xf0};
	int more = 1;
	while (code >= limits[more])
		more++;
	strbuf_addc(text, (char)(marks[more] | code >> (6 * more)));
	while (more--)
		strbuf_addc(text, (char)(0x80 | (code >> (6 * more) & 0x3f)));
}

static bool read_code(struct parser *parser, size_t digits, struct strbuf *text)
{
	auto_free char *hex = xstrndup(parser->at, strnlen(parser->at, digits));
	unsigned long code = strtoul(hex, NULL, 16);
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	if (strspn(hex, HEX_DIGITS) < digits || is_surrogate || code > 0x10ffff)
		return refuse(parser, "this escape names no character");
	parser->at += digits;
	add_character(text, code ? code : 0xfffd);
	return true;
}

/* Reads what follows a backslash. */
static bool read_escape(struct parser *parser, bool has_lines, struct strbuf *text)
{
	static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\033\"\\";
	if (has_lines && parser->at[strspn(parser->at, BLANKS)] == '\n') {
		skip(parser, BLANKS "\n");
		return true;
	}
	if (take(parser, "x"))
		return read_code(parser, 2, text);
	if (take(parser, "u"))
		return read_code(parser, 4, text);
	if (take(parser, "U"))
		return read_code(parser, 8, text);
	const char *letter = strchrnul(letters, *parser->at);
	if (!*letter)
		return refuse(parser, "unknown escape; write \\\\ for a backslash");
	strbuf_addc(text, meanings[letter - letters]);
	parser->at++;
	return true;
}

static bool read_string(struct parser *parser, bool may_have_lines, struct strbuf *text)
{
	const char *start = parser->at;
	bool has_escapes = *start == '"';
	const char *one = has_escapes ? "\"" : "'", *three = has_escapes ? "\"\"\"" : "'''";
	bool has_lines = may_have_lines && take(parser, three);
	take(parser, has_lines ? "\n" : one);
	while (!take(parser, has_lines ? three : one)) {
		if (!*parser->at || (*parser->at == '\n' && !has_lines)) {
			parser->at = start;
			return refuse(parser, "this string has no end");
		}
		if (!has_escapes || !take(parser, "\\"))
			strbuf_addc(text, *parser->at++);
		else if (!read_escape(parser, has_lines, text))
			return false;
	}
	/* The text itself may end in up to two quotes. */
	for (int i = 0; has_lines && i < 2 && take(parser, one); i++)
		strbuf_adds(text, one);
	return true;
}

static bool read_key(struct parser *parser, struct strvec *parts)
{
	do {
		skip(parser, BLANKS);
		auto_clear(strbuf) struct strbuf part = STRBUF_INIT;
		size_t length = strspn(parser->at, LETTERS DIGITS "_-");
		strbuf_add(&part, parser->at, length);
		parser->at += length;
		if (!length && *parser->at != '"' && *parser->at != '\'')
			return refuse(parser, "expected a key");
		if (!length && !read_string(parser, false, &part))
			return false;
		strvec_push(parts, part.data);
		if (parts->count + parser->depth > DEPTH_LIMIT)
			return refuse(parser, "this is nested too deeply");
		skip(parser, BLANKS);
	} while (take(parser, "."));
	return true;
}

static enum birth birth_of(const struct parser *parser, const json_t *value)
{
	auto_free char *address = xasprintf("%p", (const void *)value);
	return (enum birth)json_integer_value(json_object_get(parser->births, address));
}

static json_t *born(struct parser *parser, json_t *value, enum birth birth)
{
	auto_free char *address = xasprintf("%p", (void *)value);
	json_object_set_new(parser->births, address, json_integer(birth));
	return value;
}

/* The table that the last part of a key belongs in, or NULL. Missing tables get that birth. */
static json_t *descend(struct parser *parser, json_t *table, const struct strvec *parts,
		       enum birth birth)
{
	for (size_t i = 0; i + 1 < parts->count; i++) {
		json_t *next = json_object_get(table, parts->items[i]);
		if (!next) {
			next = born(parser, json_object(), birth);
			json_object_set_new(table, parts->items[i], next);
		}
		enum birth its = birth_of(parser, next);
		if (its == BY_VALUE || (birth == BY_DOTTED_KEY && its == BY_HEADING)) {
			refuse(parser, "this adds to something that is already defined in full");
			return NULL;
		}
		if (birth == BY_DOTTED_KEY)
			born(parser, next, birth);
		table = json_is_array(next) ? json_array_get(next, json_array_size(next) - 1)
					    : next;
	}
	return table;
}

static bool read_value(struct parser *parser, json_t **value);

static bool read_pair(struct parser *parser, json_t *table)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	if (!read_key(parser, &parts))
		return false;
	if (!take(parser, "="))
		return refuse(parser, "expected '=' after the key");
	table = descend(parser, table, &parts, BY_DOTTED_KEY);
	if (!table)
		return false;
	const char *name = parts.items[parts.count - 1];
	if (json_object_get(table, name))
		return refuse(parser, "this key is already defined");
	skip(parser, BLANKS);
	json_t *value = NULL;
	bool is_read = read_value(parser, &value);
	json_object_set_new(table, name, value);
	return is_read;
}

static bool read_item(struct parser *parser, json_t *array)
{
	json_t *value = NULL;
	bool is_read = read_value(parser, &value);
	json_array_append_new(array, value);
	return is_read;
}

/* Reads the members of an array or an inline table, and its closing bracket. */
static bool read_members(struct parser *parser, json_t *container)
{
	bool is_array = json_is_array(container);
	const char *close = is_array ? "]" : "}";
	if (++parser->depth > DEPTH_LIMIT)
		return refuse(parser, "this is nested too deeply");
	for (skip_empty_lines(parser); !take(parser, close); skip_empty_lines(parser)) {
		if (is_array ? !read_item(parser, container) : !read_pair(parser, container))
			return false;
		skip_empty_lines(parser);
		if (!take(parser, ",") && *parser->at != *close)
			return refuse(parser,
				      is_array ? "expected ',' or ']'" : "expected ',' or '}'");
	}
	parser->depth--;
	return true;
}

#define DECIMALS "[0-9](_?[0-9])*"
#define NUMBER "[+-]?(inf|nan|(0|[1-9](_?[0-9])*)(\\." DECIMALS ")?([eE][+-]?" DECIMALS ")?)"
#define OTHER_BASE "0x[0-9a-fA-F](_?[0-9a-fA-F])*|0o[0-7](_?[0-7])*|0b[01](_?[01])*"
#define MINUTE "[0-9]{2}:[0-9]{2}"
#define TIME MINUTE "(:[0-9]{2}(\\.[0-9]+)?)?"
#define DATE "[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ]" TIME "([Zz]|[+-]" MINUTE ")?)?"

static bool read_scalar(struct parser *parser, json_t **value)
{
	auto_free char *word = xstrndup(parser->at, strcspn(parser->at, ",]}#\n"));
	regmatch_t match;
	if (regexec(&parser->scalar, word, 1, &match, 0) != 0)
		return refuse(parser, "expected a value; text needs quotes");
	*value = json_stringn(word, match.rm_eo);
	parser->at += match.rm_eo;
	return true;
}

/* Even after a failure, the caller owns what is left in `value`. */
static bool read_value(struct parser *parser, json_t **value)
{
	if (*parser->at == '"' || *parser->at == '\'') {
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		bool is_read = read_string(parser, true, &text);
		*value = json_string(text.data);
		return is_read;
	}
	if (take(parser, "true"))
		*value = json_true();
	else if (take(parser, "false"))
		*value = json_false();
	else if (take(parser, "["))
		*value = json_array();
	else if (take(parser, "{"))
		*value = json_object();
	else
		return read_scalar(parser, value);
	return json_is_boolean(*value) || read_members(parser, *value);
}

/* Reads what follows the first '[', and points `table` at the table that it opens. */
static bool read_heading(struct parser *parser, json_t *root, json_t **table)
{
	bool is_array = take(parser, "[");
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	if (!read_key(parser, &parts))
		return false;
	if (!take(parser, is_array ? "]]" : "]"))
		return refuse(parser, "this heading is not closed");
	json_t *parent = descend(parser, root, &parts, BY_LONGER_HEADING);
	if (!parent)
		return false;
	const char *name = parts.items[parts.count - 1];
	json_t *old = json_object_get(parent, name);
	bool may_go_on = is_array ? json_is_array(old) && birth_of(parser, old) == BY_HEADING
				  : birth_of(parser, old) == BY_LONGER_HEADING;
	if (old && !may_go_on)
		return refuse(parser, "this table is already defined");
	*table = born(parser, json_ensure(parent, name, is_array ? json_array : json_object),
		      BY_HEADING);
	if (is_array) {
		json_t *item = json_object();
		json_array_append_new(*table, item);
		*table = item;
	}
	return true;
}

static bool check_characters(struct parser *parser, size_t length)
{
	const char *start = parser->at, *end = start + length;
	while (parser->at < end) {
		unsigned char byte = *parser->at;
		size_t size = text_utf8_length(parser->at, end - parser->at);
		if (!size || !byte)
			return refuse(parser, "not UTF-8 text; save it as UTF-8");
		if ((byte < ' ' && byte != '\t' && byte != '\n') || byte == 0x7f)
			return refuse(parser, "a control character must be written as an escape");
		parser->at += size;
	}
	parser->at = start;
	return true;
}

static bool read_document(struct parser *parser, json_t *root)
{
	json_t *table = root;
	take(parser, BYTE_ORDER_MARK);
	for (skip_empty_lines(parser); *parser->at; skip_empty_lines(parser)) {
		bool is_heading = take(parser, "[");
		if (is_heading ? !read_heading(parser, root, &table) : !read_pair(parser, table))
			return false;
		skip_to_line_end(parser);
		if (*parser->at && *parser->at != '\n')
			return refuse(parser, "expected the end of the line");
	}
	return true;
}

json_t *toml_parse(const char *name, const char *text, size_t length, struct error *err)
{
	auto_clear(strbuf) struct strbuf plain = STRBUF_INIT;
	for (size_t i = 0; i < length; i++)
		if (text[i] != '\r' || i + 1 == length || text[i + 1] != '\n')
			strbuf_addc(&plain, text[i]);
	auto_json json_t *births = json_object();
	auto_json json_t *root = json_object();
	struct parser parser = {.at = plain.data, .births = births};
	if (regcomp(&parser.scalar, "^(" NUMBER "|" OTHER_BASE "|" DATE "|" TIME ")", REG_EXTENDED))
		bug("the pattern for TOML's numbers is wrong");
	bool is_read = check_characters(&parser, plain.len) && read_document(&parser, root);
	regfree(&parser.scalar);
	if (is_read)
		return take_ptr(&root);
	int line = 1;
	for (const char *at = plain.data; at < parser.at; at++)
		if (*at == '\n')
			line++;
	fail_usage(err, "%s:%d: not valid TOML: %s", name, line, parser.problem);
	return NULL;
}

json_t *toml_get(const json_t *table, const char *path)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, path, ".");
	json_t *value = NULL;
	strvec_each (part, &parts)
		table = value = json_object_get(table, part);
	return value;
}
