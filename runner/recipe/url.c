#include "recipe/url.h"

#include <string.h>

#include "util/file.h"
#include "util/text.h"

char *url_escaped(const char *path)
{
	struct strbuf url = STRBUF_INIT;
	for (; *path; path++) {
		if (strchr(LETTERS DIGITS "/._-+~=,", *path))
			strbuf_addc(&url, *path);
		else
			strbuf_addf(&url, "%%%02X", (unsigned char)*path);
	}
	return strbuf_take(&url);
}

/* A parameter of any other name may be a secret. */
static void add_plain_parameters(struct strbuf *url, const char *query)
{
	static const char *const plain[] = {"ref",    "sha",  "at",   "h",	  "id",	 "p",
					    "a",      "sf",   "tag",  "branch",	  "rev", "version",
					    "format", "path", "file", "filename", "name"};
	auto_clear(strvec) struct strvec parameters = STRVEC_INIT;
	strvec_split(&parameters, query, "&;");
	char separator = '?';
	strvec_each (parameter, &parameters) {
		for (size_t i = 0; i < COUNT(plain); i++) {
			const char *rest = text_after(parameter, plain[i]);
			if (rest && *rest == '=') {
				strbuf_addf(url, "%c%s", separator, parameter);
				separator = '&';
			}
		}
	}
}

char *url_shown(const char *url)
{
	const char *host = strstr(url, "://");
	if (!host)
		return xstrdup(url);
	host += 3;
	const char *path = host + strcspn(host, "/"), *at = memrchr(host, '@', path - host);
	const char *token = text_after(path, "/t/");
	const char *rest = token ? token + strcspn(token, "/") : path, *query = strchr(rest, '?');
	const char *name = at ? at + 1 : host;
	/* ssh's user names the service, and is no secret. */
	if (text_after(url, "ssh://") && at && !memchr(host, ':', at - host))
		name = host;

	struct strbuf shown = STRBUF_INIT;
	strbuf_addf(&shown, "%.*s%.*s%s%.*s", (int)(host - url), url, (int)(path - name), name,
		    token ? "/t/..." : "", (int)strcspn(rest, "?"), rest);
	add_plain_parameters(&shown, query ? query + 1 : NULL);
	return strbuf_take(&shown);
}

char *url_scrubbed(const char *text)
{
	struct strbuf scrubbed = STRBUF_INIT;
	while (*text) {
		size_t length = strcspn(text, " \t\n'\"");
		auto_free char *word = xstrndup(text, length ? length : 1);
		auto_free char *shown = url_shown(word);
		strbuf_adds(&scrubbed, shown);
		text += strlen(word);
	}
	return strbuf_take(&scrubbed);
}

bool url_is_remote(const char *text)
{
	size_t head = strcspn(text, ":/");
	return strstr(text, "://") || (text[head] == ':' && memchr(text, '@', head));
}

char *url_of_path(const char *path)
{
	auto_free char *absolute = path_absolute(path);
	auto_free char *escaped = url_escaped(absolute);
	return xasprintf("file://%s", escaped);
}
