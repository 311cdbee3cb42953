#include "recipe/copy.h"

#include <ctype.h>
#include <strings.h>

#include "recipe/inifile.h"
#include "recipe/recipe.h"
#include "recipe/tokens.h"
#include "recipe/url.h"
#include "util/text.h"

static const char *next_line(const char *line)
{
	line += strcspn(line, "\r\n");
	return line + (text_after(line, "\r\n") ? 2 : *line != '\0');
}

static bool is_blank_or_comment(const char *line)
{
	return strchr("\r\n;#", line[strspn(line, " \t")]);
}

static bool is_test_section(const struct ini_section *section)
{
	return strcspn(section->name, " \t") == strlen("test") &&
	       strncasecmp(section->name, "test", strlen("test")) == 0;
}

char *recipe_copy_scrubbed(const char *text)
{
	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	auto_clear(strvec) struct strvec tokens = STRVEC_INIT;
	strvec_push(&texts, text);
	tokens_list(&texts, &tokens);
	auto_free char *without_tokens = tokens_removed(text, &tokens);
	return url_scrubbed(without_tokens);
}

char *recipe_copy_for_build(const char *written)
{
	/* First, since it may be [test] that shows a variable to be a token. */
	auto_free char *text = recipe_copy_scrubbed(written);
	/* One that does not parse is copied as far as it goes; it cannot be built anyway. */
	struct error ignored = ERROR_INIT;
	auto_clear(inifile) struct inifile file = {0};
	inifile_parse(&file, "", text, strlen(text), &ignored);

	/* Blank lines and comments go with the line that follows them. */
	auto_clear(strbuf) struct strbuf kept = STRBUF_INIT;
	const char *start = text;
	size_t section = 0;
	bool in_test = false;
	int number = 1;
	for (const char *line = text; *line; line = next_line(line), number++) {
		for (; section < file.count && file.items[section].line <= number; section++)
			in_test = is_test_section(&file.items[section]);
		if (is_blank_or_comment(line) && *next_line(line))
			continue;
		if (!in_test)
			strbuf_add(&kept, start, next_line(line) - start);
		start = next_line(line);
	}
	while (kept.len && isspace((unsigned char)kept.data[kept.len - 1]))
		strbuf_truncate(&kept, kept.len - 1);
	strbuf_addc(&kept, '\n');
	return strbuf_take(&kept);
}

char *recipe_copy_without_credentials(const char *text)
{
	auto_free char *scrubbed = strstr(text, "://") ? recipe_copy_scrubbed(text) : NULL;
	if (!scrubbed || same(scrubbed, text))
		return NULL;
	struct error ignored = ERROR_INIT;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	bool is_recipe = recipe_parse(&recipe, "", text, strlen(text), &ignored) == 0 &&
			 (recipe_find(&recipe, KEY_BUILD, NULL, NULL) ||
			  recipe_find(&recipe, KEY_WHEEL, NULL, NULL));
	return is_recipe ? take_ptr(&scrubbed) : NULL;
}
