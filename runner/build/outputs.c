#include "build/outputs.h"

#include <fcntl.h>
#include <string.h>

#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

enum { LINKS_MAX = 40 };

static int describe_entry(const struct tree_entry *entry, void *outputs, struct error *err)
{
	if (S_ISLNK(entry->st.st_mode)) {
		auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
		if (!target)
			return fail_errno(err, "cannot read /out/%s", entry->path);
		json_put(outputs, entry->path, json_pack("{s:o}", "link", json_text(target)));
	} else if (S_ISREG(entry->st.st_mode)) {
		struct sha256 sha256;
		if (file_hash_at(entry->dir_fd, entry->name, &sha256, err) < 0)
			return -1;
		json_put(outputs, entry->path,
			 json_pack("{s:s, s:I, s:b}", "sha256", sha256.hex, "size",
				   (json_int_t)entry->st.st_size, "executable",
				   (entry->st.st_mode & S_IXUSR) != 0));
	} else if (!S_ISDIR(entry->st.st_mode)) {
		return fail_check(
			err,
			"/out/%s is a special file; only files, folders and links can be outputs",
			entry->path);
	}
	return 0;
}

/* Resolves as the kernel would, but on the list: "a/.." leaves the folder if a is a link to ".". */
static bool stays_inside(const json_t *outputs, const char *link)
{
	auto_clear(strbuf) struct strbuf place = STRBUF_INIT;
	auto_free char *rest = xstrdup(link);
	for (int links = 0; *rest && links <= LINKS_MAX;) {
		size_t length = strcspn(rest, "/"), before = place.len;
		auto_free char *name = xstrndup(rest, length);
		replace_text(&rest, xstrdup(rest + length + (rest[length] == '/')));
		if (same(name, "..")) {
			if (!place.len)
				return false;
			strbuf_truncate(&place, strrchr(place.data, '/') - place.data);
		} else if (*name && !same(name, ".")) {
			strbuf_addf(&place, "/%s", name);
			const char *target =
				json_get_text(json_object_get(outputs, place.data + 1), "link");
			if (*target == '/')
				return false;
			if (*target) {
				replace_text(&rest, xasprintf("%s/%s", target, rest));
				strbuf_truncate(&place, before);
				links++;
			}
		}
	}
	return true;
}

json_t *outputs_describe(const char *dir, struct error *err)
{
	auto_json json_t *outputs = json_object();
	if (tree_walk(dir, describe_entry, outputs, err) < 0)
		return NULL;
	const char *path;
	json_t *output;
	json_object_foreach (outputs, path, output) {
		if (json_object_get(output, "link") && !stays_inside(outputs, path)) {
			fail_check(err,
				   "/out/%s is a link to %s, which leads out of the outputs; copy "
				   "the file, or make the link relative",
				   path, json_get_text(output, "link"));
			return NULL;
		}
	}
	return json_incref(outputs);
}

static int normalize_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)context;
	mode_t mode = S_ISDIR(entry->st.st_mode) || entry->st.st_mode & S_IXUSR ? 0755 : 0644;
	if (!S_ISLNK(entry->st.st_mode) && fchmodat(entry->dir_fd, entry->name, mode, 0) < 0)
		return fail_errno(err, "cannot set the mode of /out/%s", entry->path);
	return 0;
}

int outputs_normalize(const char *dir, struct error *err)
{
	const struct tree_entry top = {"", AT_FDCWD, dir, {.st_mode = S_IFDIR}};
	return normalize_entry(&top, NULL, err) < 0 ? -1
						    : tree_walk(dir, normalize_entry, NULL, err);
}
