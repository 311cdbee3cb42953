#include "init/consent.h"

#include <stdio.h>
#include <unistd.h>

#include "init/permission.h"
#include "util/console.h"
#include "util/url.h"

static bool ask_to_fetch(const char *url)
{
	if (!isatty(STDIN_FILENO) || !console_is_terminal())
		return false;
	auto_free char *shown = url_scrubbed(url);
	console_line("The build wants %s\nFetch it, and pin it in the lock? [y/N]", shown);
	char answer[16] = "";
	return fgets(answer, sizeof(answer), stdin) && (*answer == 'y' || *answer == 'Y');
}

bool consent_covers(struct consent *consent, const struct fix *fix)
{
	auto_clear(strvec) struct strvec urls = STRVEC_INIT;
	permission_list_urls(fix, &urls);
	strvec_each (url, &urls) {
		if (strvec_has(&consent->agreed, url))
			continue;
		if (strvec_has(&consent->declined, url) || !ask_to_fetch(url)) {
			strvec_push_new(&consent->declined, url);
			return false;
		}
		strvec_push(&consent->agreed, url);
	}
	return true;
}

void consent_clear(struct consent *consent)
{
	strvec_clear(&consent->agreed);
	strvec_clear(&consent->declined);
}
