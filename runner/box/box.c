#include "box/box.h"

#include <string.h>

#include "util/embedded.h"
#include "util/file.h"

static void add_section(struct digest *digest, const char *file, const char *name)
{
	const struct ini_section *section = profile(file, name);
	for (size_t i = 0; section && i < section->count; i++) {
		/* What to ask the solver for does not shape a layer; its answer, the pins, does. */
		if (same(section->items[i].key, "packages"))
			continue;
		digest_add_field(digest, section->items[i].key);
		digest_add_field(digest, section->items[i].value);
	}
}

static void add_inputs(struct digest *digest, const struct box *box, enum layer layer)
{
	const struct cell *cell = box->cell;
	const struct pinset *set = box->pins.of[layer];
	array_each (pin, &set->pins) {
		digest_add_field(digest, pin->name);
		digest_add_field(digest, pin->sha256.hex);
	}
	add_section(digest, "layers", "unpack");
	add_section(digest, "layers", "every layer");
	add_section(digest, "layers", layer_names[layer]);
	if (layer == LAYER_COMPILER) {
		digest_add_field(digest, cell->compiler.family);
		digest_add_field(digest, cxx_runtime_names[box->cxx_runtime]);
		digest_add_field(digest, profile_value(profile("glibc", cell->glibc), "old_abi")
						 ? "old"
						 : "");
	} else if (layer == LAYER_CUDA) {
		digest_add_field(digest, cell->toolkit.minor.text);
		digest_add_field(digest, set->release ? set->release : "");
		add_section(digest, "files", "conda-forge toolkit");
	}
}

static void add_support_inputs(struct digest *digest, const struct box *box)
{
	digest_add_field(digest, box->ids[LAYER_BASE].hex);
	digest_add_field(digest, box->ids[LAYER_COMPILER].hex);
	for (const struct embedded *file = embedded_files; file->path; file++)
		if (text_after(file->path, "runner/box/inside/"))
			digest_add_field(digest, file->text);
}

static void add_root_inputs(struct digest *digest, const struct box *box)
{
	for (enum layer layer = 0; layer < LAYER_ROOT; layer++)
		digest_add_field(digest, layer == LAYER_CCACHE ? "" : box->ids[layer].hex);
	strvec_each (arch, &box->cell->archs)
		digest_add_field(digest, arch);
	add_section(digest, "files", "root");
	add_section(digest, "files", "root links");
}

bool box_init(struct box *box, const struct cell *cell, const struct lock *lock)
{
	*box = (struct box){.cell = cell, .cxx_runtime = cell->cxx_runtime};
	if (!lock_pins_of(lock, cell, &box->pins))
		return false;
	const struct pinset *packages = box->pins.of[LAYER_PACKAGES];
	if (box->cxx_runtime == CXX_UNSET)
		box->cxx_runtime = packages && packages->has_cxx ? CXX_FULL : CXX_BASELINE;

	for (enum layer layer = 0; layer < LAYERS_ALL; layer++) {
		if (layer < LAYERS_PINNED && !box->pins.of[layer])
			continue;
		struct digest digest = DIGEST_INIT;
		auto_free char *heading = xasprintf("%s %d", layer_names[layer], BOX_REVISION);
		digest_add_field(&digest, heading);
		if (layer == LAYER_SUPPORT)
			add_support_inputs(&digest, box);
		else if (layer == LAYER_ROOT)
			add_root_inputs(&digest, box);
		else
			add_inputs(&digest, box, layer);
		box->ids[layer] = digest_finish(&digest);
	}
	return true;
}

bool box_has(const struct box *box, enum layer layer)
{
	return *box->ids[layer].hex;
}

char *box_describe(const struct box *box)
{
	const struct cell *cell = box->cell;
	const struct pinset *cuda = box->pins.of[LAYER_CUDA],
			    *packages = box->pins.of[LAYER_PACKAGES];
	struct strbuf text = STRBUF_INIT;
	if (cuda)
		strbuf_addf(&text, "CUDA %s (%s), ", cuda->version, cuda->pins.items[0].source);
	strbuf_addf(&text, "%s %s, glibc %s", cell->compiler.family,
		    box->pins.of[LAYER_COMPILER]->version, cell->glibc);
	const struct pin *python = packages ? pins_find(&packages->pins, "python") : NULL;
	if (python)
		strbuf_addf(&text, ", Python %s", python->version);
	if (box->cxx_runtime != CXX_BASELINE)
		strbuf_addf(&text, ", %s C++ runtime", cxx_runtime_names[box->cxx_runtime]);
	for (size_t i = 0; i < cell->archs.count; i++)
		strbuf_addf(&text, "%s sm_%s", i ? "" : ", for", cell->archs.items[i]);
	return strbuf_take(&text);
}

char *box_layer_name(const struct box *box, enum layer layer)
{
	return xasprintf("%s-%s", layer_names[layer], box->ids[layer].hex);
}

char *box_layer_dir(const struct box *box, const struct store *store, enum layer layer)
{
	auto_free char *name = box_layer_name(box, layer);
	return store_path(store, STORE_LAYERS, name);
}

char *box_layer_prefix(enum layer layer)
{
	return layer == LAYER_CUDA ? xstrdup(BOX_CUDA) : path_join(BOX_LAYERS, layer_names[layer]);
}

static void add_part(struct sandbox_plan *plan, const char *dir, const char *part,
		     const char *target)
{
	auto_free char *source = path_join(dir, part);
	sandbox_add(plan, MOUNT_READ_ONLY, source, target);
}

static void plan_layers(const struct box *box, const struct store *store, const char *other_root,
			struct sandbox_plan *plan)
{
	auto_free char *root =
		other_root ? xstrdup(other_root) : box_layer_dir(box, store, LAYER_ROOT);
	add_part(plan, root, "usr", "/usr");
	add_part(plan, root, "etc", "/etc");
	add_part(plan, root, "var", "/var");
	static const char *const links[][2] = {{"usr/bin", "/bin"},
					       {"usr/bin", "/sbin"},
					       {"usr/lib", "/lib"},
					       {"usr/lib64", "/lib64"}};
	for (size_t i = 0; i < COUNT(links); i++)
		sandbox_add(plan, MOUNT_SYMLINK, links[i][0], links[i][1]);

	for (enum layer layer = 0; layer < LAYER_ROOT; layer++) {
		auto_free char *dir = box_layer_dir(box, store, layer);
		auto_free char *prefix = box_layer_prefix(layer);
		if (box_has(box, layer))
			sandbox_add(plan, MOUNT_READ_ONLY, dir, prefix);
		if (layer == LAYER_BASE)
			add_part(plan, dir, BOX_SYSROOT "/usr/include", "/usr/include");
		/* Not a link: build systems find the toolkit from nvcc's real path. */
		if (layer == LAYER_SUPPORT && box_has(box, LAYER_CUDA))
			add_part(plan, dir, "bin/shim", BOX_CUDA "/bin/nvcc");
	}
}

int box_plan(const struct box *box, const struct store *store, const struct box_folders *folders,
	     struct sandbox_plan *plan, struct error *err)
{
	plan_layers(box, store, folders->root, plan);
	static const char *const writable[][2] = {
		{"build", "/build"}, {"tmp", "/tmp"}, {"home", "/home/builder"}};
	for (size_t i = 0; i < COUNT(writable); i++) {
		auto_free char *dir = path_join(folders->work, writable[i][0]);
		if (path_make_dirs(dir, err) < 0)
			return -1;
		sandbox_add(plan, MOUNT_WRITABLE, dir, writable[i][1]);
	}
	if (folders->source)
		sandbox_add(plan, MOUNT_WRITABLE, folders->source, BOX_SOURCE);
	sandbox_add(plan, folders->out_read_only ? MOUNT_READ_ONLY : MOUNT_WRITABLE, folders->out,
		    "/out");
	if (folders->cache)
		sandbox_add(plan, MOUNT_WRITABLE, folders->cache, "/var/cache/cudabox");
	plan->cwd = xstrdup(BOX_SOURCE);
	plan->anchor = path_join(folders->work, "root");
	if (path_make_dirs(plan->anchor, err) < 0 || path_make_dirs(folders->out, err) < 0)
		return -1;
	return folders->cache ? path_make_dirs(folders->cache, err) : 0;
}
