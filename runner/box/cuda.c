#include "box/cuda.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "box/borrowed.h"
#include "box/shim.h"
#include "channel/channel.h"
#include "channel/listed.h"
#include "util/file.h"

/* A path below the toolkit's folder for the platform. */
static char *in_target(const struct assembly *assembly, const char *path)
{
	return path_join(assembly->box->cell->platform->cuda_target, path);
}

struct placing {
	const struct pin *pin;
	const struct cell *cell;
};

static char *place(const char *path, const void *context)
{
	const struct placing *placing = context;
	return channel_of(placing->pin)->place_in_toolkit(path, placing->pin, placing->cell);
}

static int merge_pin(struct assembly *assembly, const struct pin *pin, struct error *err)
{
	if (!channel_of(pin)->place_in_toolkit)
		return fail(err, "%s is pinned from the channel '%s', which has no toolkits",
			    pin->name, pin->channel);
	const struct placing placing = {.pin = pin, .cell = assembly->box->cell};
	const struct placement placement = {.place = place, .context = &placing};
	return merge_archive(assembly, pin, &placement, err);
}

/* Puts the box's paths into a .pc file, and offers cudart-12.6.pc as cudart.pc too. */
static int fix_pkgconfig_file(struct assembly *assembly, const char *dir, const char *name,
			      struct error *err)
{
	auto_free char *path = path_join(dir, name);
	auto_clear(strbuf) struct strbuf old = STRBUF_INIT;
	if (merge_read(assembly, path, &old, err) < 0)
		return 0;
	bool is_driver =
		text_after(name, "cuda-") || same(name, "cuda.pc") || text_after(name, "nvidia-ml");
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_addf(&text,
		    "cudaroot=" BOX_CUDA
		    "\nlibdir=${cudaroot}/lib64%s\nincludedir=${cudaroot}/include\n",
		    is_driver ? "/stubs" : "");
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, old.data, "\n");
	strvec_each (line, &lines)
		if (!text_after(line, "cudaroot=") && !text_after(line, "libdir=") &&
		    !text_after(line, "includedir="))
			strbuf_addf(&text, "%s\n", line);

	const char *dash = strrchr(name, '-');
	auto_free char *plain = dash && strchr(DIGITS, dash[1])
					? xasprintf("%s/%.*s.pc", dir, (int)(dash - name), name)
					: xstrdup(path);
	if (merge_text(assembly, path, text.data, err) < 0)
		return -1;
	return merge_text(assembly, plain, text.data, err);
}

static int fix_pkgconfig(struct assembly *assembly, struct error *err)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_free char *dir = in_target(assembly, LAYOUT_PKGCONFIG);
	auto_free char *within = xasprintf("%s/.", dir);
	int dir_fd = tree_parent(&assembly->tree, within, true, err);
	if (dir_fd < 0 || path_list_at(dir_fd, ".", &names, err) < 0)
		return -1;
	strvec_each (name, &names)
		if (text_ends_with(name, ".pc") && fix_pkgconfig_file(assembly, dir, name, err) < 0)
			return -1;
	return 0;
}

static int write_versions(struct assembly *assembly, struct error *err)
{
	const struct pinset *set = assembly->box->pins.of[LAYER_CUDA];
	const char *version = set->release ? set->release : set->version;
	auto_free char *full =
		xasprintf("%s%s", version, version_is_valid(version, 2, 2) ? ".0" : "");
	auto_free char *text = xasprintf("CUDA Version %s\n", full);
	auto_json json_t *json =
		json_pack("{s:{s:s, s:s}}", "cuda", "name", "CUDA SDK", "version", full);
	auto_free char *json_text = json_format(json);
	if (tree_put_text(&assembly->tree, "version.txt", text, err) < 0)
		return -1;
	return tree_put_text(&assembly->tree, "version.json", json_text, err);
}

/* For a channel whose nvcc.profile is made for another layout. `files` is its `toolkit_files`. */
static int restore_profile(struct assembly *assembly, const char *files, struct error *err)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (merge_files(assembly, files, err) < 0 ||
	    merge_read(assembly, "bin/nvcc.profile", &text, err) < 0)
		return -1;
	auto_free char *cccl = in_target(assembly, "include/cccl");
	if (tree_has(&assembly->tree, cccl))
		strbuf_adds(&text, "SYSTEM_INCLUDES += \"-isystem\" "
				   "\"$(TOP)/$(_TARGET_DIR_)/include/cccl\" $(_SPACE_)\n");
	return tree_put_text(&assembly->tree, "bin/nvcc.profile", text.data, err);
}

/* The real nvcc must stay in its folder. The shim takes its name. */
static int make_room_for_shim(struct assembly *assembly, struct error *err)
{
	struct tree_entry nvcc;
	if (tree_find(&assembly->tree, "bin/nvcc", &nvcc, err) < 0 || !S_ISREG(nvcc.st.st_mode))
		return fail(err, "the pinned archives hold no bin/nvcc");
	if (renameat(nvcc.dir_fd, "nvcc", nvcc.dir_fd, "nvcc.real") < 0)
		return fail_errno(err, "cannot rename nvcc");
	return shim_replace_nvcc(assembly, &nvcc.st, err);
}

static int link_to_target(struct assembly *assembly, const char *link, const char *folder,
			  struct error *err)
{
	auto_free char *target = in_target(assembly, folder);
	return tree_put_symlink(&assembly->tree, link, target, err);
}

int cuda_assemble(struct assembly *assembly, struct error *err)
{
	/* The borrowed libraries come first, so that the toolkit's own files replace theirs. */
	auto_clear(pins) struct pins borrowed = PINS_INIT;
	borrowed_list(assembly->box->cell, &assembly->box->pins, &borrowed);
	array_each (pin, &borrowed)
		if (merge_pin(assembly, pin, err) < 0)
			return -1;
	const struct pins *pins = &assembly->box->pins.of[LAYER_CUDA]->pins;
	array_each (pin, pins)
		if (merge_pin(assembly, pin, err) < 0)
			return -1;
	if (link_to_target(assembly, "include", "include", err) < 0 ||
	    link_to_target(assembly, "lib", "lib", err) < 0 ||
	    link_to_target(assembly, "lib64", "lib", err) < 0)
		return -1;
	/* Some releases of nvcc, CMake and Meson look for the target's folder by another name. */
	const struct platform *platform = assembly->box->cell->platform;
	const char *alias = platform_value(platform, "cuda_target_alias");
	if (alias &&
	    tree_put_symlink(&assembly->tree, alias, path_name(platform->cuda_target), err) < 0)
		return -1;
	const char *files = channel_of(&pins->items[0])->toolkit_files;
	if (files && restore_profile(assembly, files, err) < 0)
		return -1;
	if (fix_pkgconfig(assembly, err) < 0 || write_versions(assembly, err) < 0)
		return -1;
	return make_room_for_shim(assembly, err);
}
