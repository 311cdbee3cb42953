#include "recipe/setting.h"

#include <fnmatch.h>
#include <string.h>

#include "config/platform.h"
#include "util/memory.h"
#include "util/text.h"

static bool fits(const char *glob, const char *name)
{
	return fnmatch(glob, name, FNM_CASEFOLD) == 0;
}

/* The platform that a name or a glob ends in, or NULL. */
static const struct platform *platform_at_end(const char *text)
{
	auto_free char *lowered = text_lowered(text);
	const char *dash = strrchr(lowered, '-');
	return dash ? platform_find(dash + 1) : NULL;
}

static char *without_last_part(const char *text)
{
	return xstrndup(text, strrchr(text, '-') - text);
}

bool glob_fits_cell(const char *glob, const char *cell_name)
{
	if (fits(glob, cell_name))
		return true;
	if (platform_at_end(cell_name)) {
		bool is_whole_name = !strpbrk(glob, "*?[");
		auto_free char *stem = without_last_part(cell_name);
		return !is_whole_name && fits(glob, stem);
	}
	if (platform_at_end(glob) != platform_default())
		return false;
	auto_free char *stem = without_last_part(glob);
	return fits(stem, cell_name);
}

bool setting_applies(const struct setting *setting, const char *cell_name)
{
	if (!setting->glob)
		return true;
	return cell_name && glob_fits_cell(setting->glob, cell_name);
}

struct setting setting_copy(const struct setting *setting)
{
	return (struct setting){
		.key = setting->key,
		.name = xstrdup(setting->name),
		.item = xstrdup(setting->item),
		.value = xstrdup(setting->value),
		.glob = xstrdup(setting->glob),
		.line = setting->line,
	};
}

void setting_clear(struct setting *setting)
{
	cleanup_free(&setting->name);
	cleanup_free(&setting->item);
	cleanup_free(&setting->value);
	cleanup_free(&setting->glob);
}
