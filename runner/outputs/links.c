#include "outputs/links.h"

#include <fcntl.h>

#include "inspect/soname.h"
#include "util/text.h"

/* Whether one of NVIDIA's libraries among the outputs opens that name at run time. */
static bool is_opened(const struct dynamic_files *outputs, const char *library)
{
	if (!groups_find_nvidias(library))
		return false;
	array_each (binary, &outputs->binaries)
		if (dynamic_file_nvidia_group(binary) &&
		    profile_matches(dynamic_file_nvidia_group(binary), "opens", library))
			return true;
	return false;
}

/* As ldconfig would: `cp libk.so /out` leaves no libk.so.1, which is what programs ask for. */
static int link_sonames(struct dynamic_files *outputs, struct error *err)
{
	for (size_t i = 0; i < outputs->binaries.count; i++) {
		const struct dynamic_file *binary = &outputs->binaries.items[i];
		const char *soname = binary->linkage.soname;
		if (!soname || strchr(soname, '/') || soname_is_drivers(soname))
			continue;
		if (!dynamic_files_is_needed(outputs, soname) && !is_opened(outputs, soname))
			continue;
		auto_free char *dir = path_dir(binary->path);
		auto_free char *link = path_join(dir, soname);
		if (dynamic_files_nearest(outputs, dir, soname) || tree_has(&outputs->tree, link))
			continue;
		if (tree_put_symlink(&outputs->tree, link, path_name(binary->path), err) < 0)
			return -1;
		dynamic_files_add_name(outputs, link, i);
	}
	return 0;
}

/*
 * Whether the file is a part: a library that another of its group opens, as NVRTC does its
 * builtins.
 */
static bool is_part(const struct dynamic_file *binary, const struct ini_section *group)
{
	const char *soname = binary->linkage.soname;
	return soname && !strchr(soname, '/') && groups_find_nvidias(soname) == group &&
	       profile_matches(group, "opens", soname);
}

/* Whether the folder has that part under its SONAME, even if the part is of another release. */
static bool has_part(const struct dynamic_files *outputs, const char *dir, const char *soname)
{
	size_t stem = strcspn(soname, ".") + strlen(".so");
	array_each (name, &outputs->names) {
		const char *its_soname = outputs->binaries.items[name->binary].linkage.soname;
		auto_free char *its_dir = path_dir(name->path);
		if (same(its_dir, dir) && same(path_name(name->path), its_soname) &&
		    strncmp(its_soname, soname, stem) == 0)
			return true;
	}
	return false;
}

static int link_part(struct dynamic_files *outputs, const char *dir, size_t index,
		     struct error *err)
{
	const struct dynamic_file *part = &outputs->binaries.items[index];
	auto_free char *link = path_join(dir, part->linkage.soname);
	if (dynamic_files_at(outputs, link) || has_part(outputs, dir, part->linkage.soname))
		return 0;
	if (tree_has(&outputs->tree, link)) {
		fail_check(err, "/out/%s is opened at run time, and is not a library", link);
		return fail_advise(err, "Install /out/%s under that name.", part->path);
	}
	auto_free char *from = path_join(outputs->dir, link);
	auto_free char *from_dir = path_dir(from);
	auto_free char *to = path_join(outputs->dir, part->path);
	auto_free char *target = path_relative(to, from_dir);
	if (tree_put_symlink(&outputs->tree, link, target, err) < 0)
		return -1;
	dynamic_files_add_name(outputs, link, index);
	return 0;
}

/* NVIDIA's libraries look for their parts in the folder that they were opened in. */
static int link_parts(struct dynamic_files *outputs, struct error *err)
{
	for (size_t i = 0, count = outputs->names.count; i < count; i++) {
		const char *path = outputs->names.items[i].path;
		const struct dynamic_file *opener =
			&outputs->binaries.items[outputs->names.items[i].binary];
		const struct ini_section *group = dynamic_file_nvidia_group(opener);
		if (!group || is_part(opener, group))
			continue;
		auto_free char *dir = path_dir(path);
		for (size_t part = 0; part < outputs->binaries.count; part++)
			if (is_part(&outputs->binaries.items[part], group) &&
			    link_part(outputs, dir, part, err) < 0)
				return -1;
	}
	return 0;
}

int links_add(struct dynamic_files *outputs, struct error *err)
{
	return link_sonames(outputs, err) < 0 ? -1 : link_parts(outputs, err);
}

int links_check_essentials(const struct dynamic_files *outputs, const struct dynamic_file *binary,
			   const struct ini_section *group, struct error *err)
{
	const struct box *box = outputs->attempt->box;
	if (!profile_value(group, "essential") || !box_has(box, LAYER_CUDA))
		return 0;
	array_each (name, &outputs->names)
		if (profile_matches(group, "essential", path_name(name->path)))
			return 0;
	auto_free char *toolkit = box_layer_dir(box, LAYER_CUDA);
	auto_free char *dir = path_join(toolkit, "lib64");
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	if (path_list_at(AT_FDCWD, dir, &files, err) < 0)
		return -1;
	strvec_each (file, &files) {
		if (!profile_matches(group, "essential", file))
			continue;
		fail_check(err, "/out/%s opens %s at run time, which is not among the outputs",
			   binary->path, file);
		return fail_advise(err, "Copy all of its parts beside it, from $CUDA_HOME/lib64.");
	}
	return 0;
}
