#include "init/cibw_cell.h"

#include <regex.h>

#include "box/places.h"
#include "config/profile.h"
#include "recipe/target.h"
#include "recipe/toolkit.h"
#include "util/file.h"
#include "util/text.h"

#define NAME_CHARACTERS LETTERS DIGITS "_-."
#define TOOLKIT "/usr/local/cuda"

static bool search(const char *pattern_name, const char *text, regmatch_t *groups, size_t count)
{
	const char *pattern = profile_value(profile("cibuildwheel", "commands"), pattern_name);
	regex_t regex;
	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE) != 0)
		bug("profiles/cibuildwheel.ini has a wrong pattern for %s", pattern_name);
	bool is_found = regexec(&regex, text, count, groups, 0) == 0;
	regfree(&regex);
	return is_found;
}

bool cibw_fits(const char *pattern_name, const char *text)
{
	return search(pattern_name, text, NULL, 0);
}

bool cibw_find_cuda(const struct cibw_cell *cell, const char *text)
{
	regmatch_t groups[4];
	if (!search("cuda_version", text, groups, COUNT(groups)))
		return false;
	if (!cell->scan->wanted_cuda)
		cell->scan->wanted_cuda =
			xasprintf("%.2s.%c", text + groups[2].rm_so, text[groups[3].rm_so]);
	return true;
}

/* What follows a path of the container at `at`, whose place in the box is added; or NULL. */
static const char *add_container_path(struct strbuf *result, const char *at)
{
	const char *after = text_after(at, "/project");
	if (after && !strspn(after, NAME_CHARACTERS)) {
		strbuf_adds(result, BOX_SOURCE);
		return after;
	}
	after = text_after(at, TOOLKIT "-");
	if (!after || !strspn(after, DIGITS))
		return NULL;
	strbuf_adds(result, TOOLKIT);
	return after + strspn(after, DIGITS ".");
}

/* The same for a placeholder. A '#' before one keeps it as it is. */
static const char *add_placeholder(struct strbuf *result, const char *at, const char *dir)
{
	auto_free char *package = same(dir, ".") ? xstrdup(BOX_SOURCE) : path_join(BOX_SOURCE, dir);
	const struct {
		const char *name, *value;
	} placeholders[] = {{"{project}", BOX_SOURCE},
			    {"{package}", package},
			    {"{wheel}", "$(echo /out/*.whl)"}};
	bool is_kept = *at == '#';
	for (size_t i = 0; i < COUNT(placeholders); i++) {
		const char *after = text_after(is_kept ? at + 1 : at, placeholders[i].name);
		if (after) {
			strbuf_adds(result, is_kept ? placeholders[i].name : placeholders[i].value);
			return after;
		}
	}
	return NULL;
}

char *cibw_with_box_paths(const struct cibw_cell *cell, const char *text)
{
	struct strbuf result = STRBUF_INIT;
	for (const char *at = text; *at;) {
		bool follows_option = at - text >= 2 && at[-2] == '-' && strchr("IL", at[-1]);
		bool starts_path = at == text || strchr(" \t\n=:;,'\"(", at[-1]) || follows_option;
		const char *after = add_placeholder(&result, at, cell->scan->dir);
		if (!after && starts_path)
			after = add_container_path(&result, at);
		if (after)
			at = after;
		else
			strbuf_addc(&result, *at++);
	}
	return strbuf_take(&result);
}

/* They stay only in an Arm cell that has no others, since NVIDIA builds for Jetson separately. */
static void drop_jetsons(struct strvec *archs, const struct cibw_cell *cell)
{
	bool is_for_jetson = true;
	strvec_each (arch, archs)
		if (!target_arch_is_jetsons(arch) || !target_has_arch(cell->platform, arch))
			is_for_jetson = false;
	for (size_t i = archs->count; !is_for_jetson && i-- > 0;) {
		if (!target_arch_is_jetsons(archs->items[i]))
			continue;
		if (target_has_arch(cell->platform, archs->items[i]))
			cibw_lose(cell->config, "arch", archs->items[i],
				  "it is a Jetson's, and the Arm cells are for servers");
		strvec_remove(archs, i);
	}
}

bool cibw_set_archs(const struct cibw_cell *cell, const char *list, bool is_for_cmake)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	strvec_split(&items, list, "; \t\n'\"\\");
	strvec_each (item, &items) {
		size_t length = strcspn(item, "+-");
		auto_clear(strbuf) struct strbuf number = STRBUF_INIT;
		strbuf_add(&number, item, length);
		strbuf_replace(&number, ".", "");
		auto_free char *range = toolkit_arch_range(number.data);
		if (!range)
			return false;
		/* For CMake, a bare number asks for PTX too. */
		bool has_ptx = is_for_cmake ? !same(item + length, "-real") : item[length] == '+';
		auto_free char *arch = xasprintf("%s%s", number.data, has_ptx ? "+ptx" : "");
		strvec_push_new(&archs, arch);
	}
	drop_jetsons(&archs, cell);
	if (!archs.count)
		return false;
	strvec_each (arch, &archs) {
		auto_free char *number = xstrndup(arch, strcspn(arch, "+"));
		strvec_push_new(&cell->scan->wanted_archs, number);
	}
	auto_free char *joined = strvec_join(&archs, ", ");
	strvec_set(cell->settings, "cuda.arch", joined);
	return true;
}

void cibw_find_archs(const struct cibw_cell *cell, const char *text)
{
	static const char name[] = "CMAKE_CUDA_ARCHITECTURES=";
	const char *found = strstr(text, name);
	if (!found)
		return;
	const char *start = found + strlen(name);
	auto_free char *list = xstrndup(start, strcspn(start, " \t\n"));
	cibw_set_archs(cell, list, true);
}
