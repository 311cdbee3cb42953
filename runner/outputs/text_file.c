#include "outputs/text_file.h"

#include "util/file.h"

struct place text_file_identify(const struct text_file *file, const char *path)
{
	struct place place = places_identify(file->places, path);
	if (file->is_copied && place.has_usual_spelling)
		place_clear(&place);
	return place;
}

struct found_path text_file_path_at(const struct text_file *file, const char *text, size_t at)
{
	struct found_path found = {.length = places_path_length(file->places, text, at)};
	if (!found.length)
		return found;
	auto_free char *path = xstrndup(text + at, found.length);
	found.place = text_file_identify(file, path);
	return found;
}

void found_path_clear(struct found_path *found)
{
	place_clear(&found->place);
}

char *text_file_way_to(const struct text_file *file, const char *folder, const char *rest)
{
	struct strbuf way = STRBUF_INIT;
	strbuf_adds(&way, folder);
	for (const char *slash = strchr(file->path, '/'); slash; slash = strchr(slash + 1, '/'))
		strbuf_adds(&way, "/..");
	if (*rest)
		strbuf_addf(&way, "/%s", rest);
	return strbuf_take(&way);
}

char *text_file_link_option(const char *path)
{
	const char *name = path_name(path), *stem = text_after(name, "lib");
	if (stem && text_ends_with(name, ".a"))
		return xasprintf("-l:%s", name);
	const char *end = stem ? strstr(stem, ".so.") : NULL;
	if (stem && text_ends_with(stem, ".so"))
		end = strrchr(stem, '.');
	return end ? xasprintf("-l%.*s", (int)(end - stem), stem) : NULL;
}

bool text_file_is_usual_folder(const struct place *place)
{
	if (place->kind == PLACE_TOOLKIT)
		return same(path_name(place->path), "stubs");
	if (place->kind == PLACE_PACKAGES)
		return same(place->rest, "include") || same(place->rest, "lib") ||
		       same(place->rest, "lib64");
	return place->kind == PLACE_TOOLCHAIN || place->kind == PLACE_SYSTEM;
}
