/* The annotations of GitHub Actions, which show a failed cell's error beside its line of code. */
#include <stdlib.h>

#include "inspect/locations.h"
#include "record/report.h"
#include "util/console.h"
#include "util/file.h"

/* A property's value ends at a comma or a colon, and a message only with its line. */
static char *escaped(const char *text, const char *special)
{
	struct strbuf result = STRBUF_INIT;
	for (; *text; text++) {
		if (strchr(special, *text))
			strbuf_addf(&result, "%%%02X", *text);
		else
			strbuf_addc(&result, *text);
	}
	return strbuf_take(&result);
}

#define IN_MESSAGE "%\r\n"
#define IN_PROPERTY IN_MESSAGE ":,"

/* Adds the first place in the workspace that the error names, if there is one. */
static void add_place(struct strbuf *line, const struct result *result, const char *workspace)
{
	auto_free char *summary = error_summary(&result->problem);
	auto_clear(locations) struct locations locations = {0};
	locations_find(&locations, summary, strlen(summary));
	array_each (location, &locations) {
		for (const char *at = location->earliest; at < location->end; at++) {
			if (*at != '/' || !location_may_start(location, at))
				continue;
			auto_free char *path = xstrndup(at, location->end - at);
			const char *name = path_below(path, workspace);
			if (!name || !path_exists(path))
				continue;
			auto_free char *file = escaped(name, IN_PROPERTY);
			strbuf_addf(line, "file=%s,", file);
			if (location->line)
				strbuf_addf(line, "line=%ld,", location->line);
			return;
		}
	}
}

const char *report_workspace(void)
{
	const char *workspace = getenv("GITHUB_WORKSPACE");
	return workspace && *workspace ? workspace : ".";
}

void report_annotate(const struct results *results)
{
	if (!same(getenv("GITHUB_ACTIONS"), "true"))
		return;
	auto_free char *workspace = path_absolute(report_workspace());
	array_each (result, results) {
		if (!result->problem.status)
			continue;
		auto_clear(strbuf) struct strbuf place = STRBUF_INIT;
		add_place(&place, result, workspace);
		auto_free char *problem = result_problem(result, workspace);
		auto_free char *title = escaped(result->cell->name, IN_PROPERTY);
		auto_free char *message = escaped(problem, IN_MESSAGE);
		console_line("::%s %stitle=%s::%s", result_is_excused(result) ? "warning" : "error",
			     place.data, title, message);
	}
}
