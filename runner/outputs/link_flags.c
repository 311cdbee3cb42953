#include "outputs/link_flags.h"

#include <ctype.h>

#include "util/strbuf.h"
#include "util/text.h"

/* Longer ones first. A space stands for the border between two words. */
static const struct {
	const char *start;
	enum flag_kind kind;
} options[] = {
	{"-isystem ", FLAG_HEADERS},
	{"-isystem", FLAG_HEADERS},
	{"-I ", FLAG_HEADERS},
	{"-I", FLAG_HEADERS},
	{"-L ", FLAG_LIBRARIES},
	{"-L", FLAG_LIBRARIES},
	{"-Wl,-rpath-link -Wl,", FLAG_LIBRARIES},
	{"-Wl,-rpath-link,", FLAG_LIBRARIES},
	{"-Wl,-rpath-link=", FLAG_LIBRARIES},
	{"-Wl,-rpath -Wl,", FLAG_RPATH},
	{"-Wl,-rpath,", FLAG_RPATH},
	{"-Wl,-rpath=", FLAG_RPATH},
	{"-Wl,-R,", FLAG_RPATH},
	{"-Wl,-R", FLAG_RPATH},
	{"-R", FLAG_RPATH},
};

/* Splits at white space that is neither quoted nor escaped. The words keep their quotes. */
static void split_words(struct strvec *words, const char *text)
{
	while (*text) {
		size_t length = 0;
		for (char quote = 0; text[length]; length++) {
			char c = text[length];
			if (!quote && isspace((unsigned char)c))
				break;
			if (c == '\\' && text[length + 1])
				length++;
			else if (c == quote)
				quote = 0;
			else if (!quote && (c == '"' || c == '\''))
				quote = c;
		}
		if (length)
			strvec_push_owned(words, xstrndup(text, length));
		text += length ? length : 1;
	}
}

static char *unquoted(const char *text)
{
	struct strbuf plain = STRBUF_INIT;
	for (; *text; text++)
		if (*text != '"' && *text != '\'')
			strbuf_addc(&plain, *text);
	return strbuf_take(&plain);
}

/* Returns how many of the words the flag takes. */
static size_t parse_flag(struct flag *flag, const char *word, const char *next)
{
	auto_free char *both = xasprintf("%s %s", word, next ? next : "");
	for (size_t i = 0; i < COUNT(options); i++) {
		bool takes_two = strchr(options[i].start, ' ') != NULL;
		auto_free char *plain = unquoted(takes_two ? both : word);
		const char *path = text_after(plain, options[i].start);
		if (!path || !*path)
			continue;
		*flag = (struct flag){options[i].kind, xstrdup(takes_two ? both : word),
				      xstrdup(path)};
		return takes_two ? 2 : 1;
	}
	auto_free char *plain = unquoted(word);
	flag->text = xstrdup(word);
	if (*plain == '/' || *plain == '$') {
		flag->kind = FLAG_FILE;
		flag->path = take_ptr(&plain);
	}
	return 1;
}

void flags_parse(struct flags *flags, const char *text)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	split_words(&words, text);
	for (size_t i = 0; i < words.count;)
		i += parse_flag(array_push(flags), words.items[i], words.items[i + 1]);
}

void flags_clear(struct flags *flags)
{
	array_each (flag, flags) {
		cleanup_free(&flag->text);
		cleanup_free(&flag->path);
	}
	cleanup_free(&flags->items);
	flags->count = 0;
}
