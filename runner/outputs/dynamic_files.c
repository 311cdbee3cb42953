#include "outputs/dynamic_files.h"

#include "outputs/checksums.h"
#include "util/text.h"

static void removal_clear(struct removal *removal)
{
	strvec_clear(&removal->entries);
	strvec_clear(&removal->needs);
	strvec_clear(&removal->folders);
	strvec_clear(&removal->plugins);
}

void dynamic_files_clear(struct dynamic_files *outputs)
{
	array_each (binary, &outputs->binaries) {
		cleanup_free(&binary->path);
		linkage_clear(&binary->linkage);
		removal_clear(&binary->removal);
	}
	array_each (name, &outputs->names)
		cleanup_free(&name->path);
	cleanup_free(&outputs->binaries.items);
	cleanup_free(&outputs->names.items);
	cleanup_free(&outputs->dir);
	strvec_clear(&outputs->links);
	pathset_clear(&outputs->summed);
	strvec_clear(&outputs->kept_for_sum);
	strvec_clear(&outputs->kept_for_data);
	tree_clear(&outputs->tree);
}

void dynamic_files_add_name(struct dynamic_files *outputs, const char *path, size_t binary)
{
	*array_push(&outputs->names) = (struct file_name){xstrdup(path), binary};
}

static int note_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct dynamic_files *outputs = context;
	if (S_ISLNK(entry->st.st_mode))
		strvec_push(&outputs->links, entry->path);
	if (!S_ISREG(entry->st.st_mode))
		return 0;
	auto_clear(elf_image) struct elf_image image = {0};
	if (elf_image_map_at(&image, entry->dir_fd, entry->name, err) < 0)
		return -1;
	if (!elf_image_find_tables(&image, outputs->platform)) {
		checksums_add_names(&outputs->summed, (struct bytes){image.data, image.length});
		return 0;
	}
	dynamic_files_add_name(outputs, entry->path, outputs->binaries.count);
	*array_push(&outputs->binaries) =
		(struct dynamic_file){.path = xstrdup(entry->path), .linkage = linkage_of(&image)};
	return 0;
}

int dynamic_files_read(struct dynamic_files *outputs, struct step_runner *runner, const char *out,
		       struct error *err)
{
	outputs->attempt = runner->attempt;
	outputs->platform = runner->attempt->box->cell->platform;
	outputs->runner = runner;
	outputs->dir = path_absolute(out);
	if (tree_open(&outputs->tree, out, err) < 0 || tree_walk(out, note_entry, outputs, err) < 0)
		return -1;
	strvec_each (link, &outputs->links) {
		const struct dynamic_file *binary = dynamic_files_at(outputs, link);
		if (binary)
			dynamic_files_add_name(outputs, link, binary - outputs->binaries.items);
	}
	return 0;
}

const struct dynamic_file *dynamic_files_at(const struct dynamic_files *outputs, const char *path)
{
	auto_free char *whole = xasprintf("%s/%s", outputs->dir, path);
	auto_free char *real = path_exists(whole) ? path_absolute(whole) : NULL;
	const char *inside = real ? path_below(real, outputs->dir) : NULL;
	array_each (binary, &outputs->binaries)
		if (same(binary->path, inside))
			return binary;
	return NULL;
}

void relative_dir_clear(struct relative_dir *way)
{
	cleanup_free(&way->entry);
}

struct relative_dir relative_dir_between(const char *from, const char *to)
{
	auto_clear(strvec) struct strvec here = STRVEC_INIT;
	auto_clear(strvec) struct strvec there = STRVEC_INIT;
	strvec_split(&here, same(from, ".") ? NULL : from, "/");
	strvec_split(&there, same(to, ".") ? NULL : to, "/");
	size_t shared = 0;
	while (shared < here.count && shared < there.count &&
	       same(here.items[shared], there.items[shared]))
		shared++;
	struct strbuf entry = STRBUF_INIT;
	strbuf_adds(&entry, "$ORIGIN");
	for (size_t i = shared; i < here.count; i++)
		strbuf_adds(&entry, "/..");
	for (size_t i = shared; i < there.count; i++)
		strbuf_addf(&entry, "/%s", there.items[i]);
	return (struct relative_dir){
		.ups = here.count - shared,
		.downs = there.count - shared,
		.entry = strbuf_take(&entry),
	};
}

struct relative_dir relative_dir_to(const char *dir, const struct file_name *name)
{
	auto_free char *its_dir = path_dir(name->path);
	return relative_dir_between(dir, its_dir);
}

int file_name_compare_distance(const char *dir, const struct file_name *first,
			       const struct file_name *second)
{
	auto_clear(relative_dir) struct relative_dir one = relative_dir_to(dir, first);
	auto_clear(relative_dir) struct relative_dir other = relative_dir_to(dir, second);
	if (one.ups != other.ups)
		return one.ups < other.ups ? -1 : 1;
	if (one.downs != other.downs)
		return one.downs < other.downs ? -1 : 1;
	return 0;
}

bool dynamic_files_have_same_bytes(const struct dynamic_files *outputs, const char *first,
				   const char *second)
{
	struct sha256 one, other;
	struct error ignored = ERROR_INIT;
	return file_hash_at(outputs->tree.fd, first, &one, &ignored) == 0 &&
	       file_hash_at(outputs->tree.fd, second, &other, &ignored) == 0 &&
	       same(one.hex, other.hex);
}

/* Stubs are there to be linked against, not to be loaded. */
static bool can_serve_as(const struct file_name *name, const char *library)
{
	if (!same(path_name(name->path), library))
		return false;
	auto_free char *dir = path_dir(name->path);
	return !same(path_name(dir), "stubs");
}

const struct file_name *dynamic_files_nearest(const struct dynamic_files *outputs, const char *dir,
					      const char *library)
{
	const struct file_name *nearest = NULL;
	array_each (name, &outputs->names)
		if (can_serve_as(name, library) &&
		    (!nearest || file_name_compare_distance(dir, name, nearest) < 0))
			nearest = name;
	return nearest;
}

const struct file_name *dynamic_files_rival(const struct dynamic_files *outputs, const char *dir,
					    const struct file_name *chosen)
{
	const struct file_name *rival = NULL;
	array_each (name, &outputs->names)
		if (name->binary != chosen->binary && can_serve_as(name, path_name(chosen->path)) &&
		    (!rival || file_name_compare_distance(dir, name, rival) < 0) &&
		    !dynamic_files_have_same_bytes(outputs, name->path, chosen->path))
			rival = name;
	return rival;
}

bool dynamic_files_is_needed(const struct dynamic_files *outputs, const char *library)
{
	array_each (binary, &outputs->binaries)
		if (strvec_has(&binary->linkage.needs, library))
			return true;
	return false;
}

const struct ini_section *dynamic_file_nvidia_group(const struct dynamic_file *binary)
{
	return groups_find_nvidias(path_name(binary->path));
}

bool dynamic_files_is_build_dir(const struct dynamic_files *outputs, const char *entry)
{
	return path_below(entry, "/out") || path_below(entry, "/build") ||
	       path_below(entry, outputs->attempt->work);
}
