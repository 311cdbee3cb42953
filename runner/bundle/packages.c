#include "bundle/packages.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "box/owners.h"
#include "bundle/originals.h"
#include "channel/fetch.h"
#include "record/folder.h"
#include "util/file.h"

enum { RECORD_LIMIT = 1 << 26 };

void package_clear(struct package *package)
{
	cleanup_free(&package->name);
	cleanup_free(&package->folder);
	cleanup_free(&package->description);
	strvec_clear(&package->licences);
	strvec_clear(&package->licence_names);
}

static void describe(struct package *package, const char *name, const char *version,
		     const char *licence)
{
	package->name = xstrdup(name);
	package->description = *licence ? xasprintf("%s %s (%s)", name, version, licence)
					: xasprintf("%s %s", name, version);
}

/* Links are not followed, since a build may have left one that leads anywhere on this host. */
static void add_licence(struct package *package, const char *dir, const char *path,
			const char *name)
{
	struct error ignored = ERROR_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	struct tree_entry entry;
	if (tree_open(&tree, dir, &ignored) < 0 || tree_find(&tree, path, &entry, &ignored) < 0 ||
	    !S_ISREG(entry.st.st_mode) || strvec_has(&package->licence_names, name))
		return;
	strvec_push_owned(&package->licences, path_join(dir, path));
	strvec_push(&package->licence_names, name);
}

static bool is_named_as_licence(const char *name)
{
	static const char *const globs[] = {"licen[cs]e*", "copying*", "copyright*", "notice*",
					    "eula*"};
	for (size_t i = 0; i < COUNT(globs); i++)
		if (fnmatch(globs[i], name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

/* Adds all that lies in a folder below `dir`, under its path from that folder or from `dir`. */
static void add_folder(struct package *package, const char *dir, const char *folder,
		       bool keeps_folder)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	struct tree_entry entry;
	auto_free char *whole = path_join(dir, folder);
	if (tree_open(&tree, dir, &ignored) == 0 &&
	    tree_find(&tree, folder, &entry, &ignored) == 0 && S_ISDIR(entry.st.st_mode))
		tree_list(whole, &paths, &ignored);
	strvec_each (path, &paths) {
		auto_free char *inside = path_join(folder, path);
		add_licence(package, dir, inside, keeps_folder ? inside : path);
	}
}

static void add_licences_at_top(struct package *package, const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		if (is_named_as_licence(name))
			add_licence(package, dir, name, name);
		/* The folder of the REUSE specification. Any other may hold a licence's code. */
		if (same(name, "LICENSES"))
			add_folder(package, dir, name, true);
	}
}

void package_of_source(struct package *package, const char *folder, const char *dir)
{
	package->folder = xstrdup(folder);
	add_licences_at_top(package, dir);
}

static void add_owned_licences(struct package *package, const char *layer_dir, const char *name,
			       const json_t *owner)
{
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	auto_free char *own_dir = path_join(OWNERS_LICENCES, name);
	json_get_texts(json_object_get(owner, "licence_files"), &files);
	strvec_each (file, &files) {
		const char *own = path_below(file, own_dir);
		add_licence(package, layer_dir, file,
			    own ? own : path_below(file, OWNERS_LICENCES));
	}
}

static bool has_same_licence(const struct package *package, const char *path)
{
	struct error ignored = ERROR_INIT;
	struct sha256 wanted, there;
	if (file_hash_at(AT_FDCWD, path, &wanted, &ignored) < 0)
		return false;
	strvec_each (licence, &package->licences)
		if (file_hash_at(AT_FDCWD, licence, &there, &ignored) == 0 &&
		    same(there.hex, wanted.hex))
			return true;
	return false;
}

/* Only shared libraries have an owner on record. A header gets each of the toolkit's licences. */
static void of_toolkit(struct package *package, const struct box *box, const char *layer_dir)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	auto_free char *dir = path_join(layer_dir, OWNERS_LICENCES);
	describe(package, "cuda", box->pins.of[LAYER_CUDA]->version, "");
	tree_list(dir, &paths, &ignored);
	strvec_each (path, &paths) {
		auto_free char *whole = path_join(dir, path);
		if (!has_same_licence(package, whole))
			add_licence(package, dir, path, path);
	}
}

static void from_owners(struct package *package, const char *layer_dir, const char *library)
{
	auto_json json_t *owners = record_read(layer_dir, OWNERS_FILE);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(owners, &names);
	strvec_each (name, &names) {
		const json_t *owner = json_object_get(owners, name);
		auto_clear(strvec) struct strvec libraries = STRVEC_INIT;
		json_get_texts(json_object_get(owner, "libraries"), &libraries);
		if (!strvec_has(&libraries, library))
			continue;
		describe(package, name, json_get_text(owner, "version"),
			 json_get_text(owner, "license"));
		add_owned_licences(package, layer_dir, name, owner);
		return;
	}
}

/* A cross gcc's libstdc++ and libgcc_s come in packages that have no text of gcc's licence. */
static void add_gccs_licence(struct package *package, const struct cell *cell,
			     const char *layer_dir)
{
	auto_json json_t *owners = record_read(layer_dir, OWNERS_FILE);
	auto_free char *gcc = xasprintf("gcc_impl_%s", cell->platform->conda_subdir);
	add_owned_licences(package, layer_dir, gcc, json_object_get(owners, gcc));
}

/* Pushes the paths in a wheel's RECORD, but for those that it has to quote. */
static void list_recorded(const char *site, const char *info, struct strvec *paths)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = xasprintf("%s/%s/RECORD", site, info);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	file_read(path, RECORD_LIMIT, &text, &ignored);
	strvec_split(&lines, text.data, "\n");
	strvec_each (line, &lines)
		strvec_push_owned(paths, xstrndup(line, strcspn(line, ",")));
}

static void from_wheels(struct package *package, const char *site, const char *library)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, site, &names, &ignored);
	strvec_each (info, &names) {
		auto_clear(strvec) struct strvec paths = STRVEC_INIT;
		if (fnmatch("*-*.dist-info", info, 0) == 0)
			list_recorded(site, info, &paths);
		if (!strvec_has(&paths, library))
			continue;
		auto_free char *name = xstrndup(info, strcspn(info, "-"));
		const char *rest = info + strlen(name) + 1;
		auto_free char *version = xstrndup(rest, strlen(rest) - strlen(".dist-info"));
		describe(package, name, version, "");
		strvec_each (path, &paths) {
			const char *in_info = path_below(path, info);
			bool is_licence = path_below(in_info ? in_info : "", "licenses") ||
					  (is_named_as_licence(path_name(path)) &&
					   fnmatch("*.py*", path, 0) != 0);
			if (is_licence)
				add_licence(package, site, path, in_info ? in_info : path);
		}
		return;
	}
}

/* For a layer that keeps no owners, and so no licences. Its packages lie as they are packed. */
static int from_trees(struct package *package, const struct staging *staging, enum layer layer,
		      const char *library, struct error *err)
{
	const struct store *store = staging->runner->attempt->store;
	const struct pins *pins = &staging->box->pins.of[layer]->pins;
	if (fetch_trees(store, pins, err) < 0)
		return fail_wrap(err, "cannot get the licence of %s", path_name(library));
	array_each (pin, pins) {
		auto_free char *dir = store_path(store, STORE_TREES, pin->sha256.hex);
		auto_free char *file = path_join(dir, library);
		if (!path_exists(file))
			continue;
		describe(package, pin->name, pin->version, pin->license);
		add_folder(package, dir, "info/licenses", false);
		break;
	}
	return 0;
}

/* Where `make install` and distributions put a licence, beside manuals: share/doc/NAME/COPYING. */
static void add_licences_among_documents(struct package *package, const char *dir)
{
	auto_clear(package) struct package documents = {0};
	add_folder(&documents, dir, "share/doc", false);
	strvec_each (name, &documents.licence_names) {
		auto_free char *path = path_join("share/doc", name);
		if (is_named_as_licence(path_name(name)))
			add_licence(package, dir, path, name);
	}
}

/* A use has no record of its parts, so each of its libraries gets all of its licences. */
static void from_use(struct package *package, const struct box_use *use)
{
	package->use = use;
	package->name = xstrdup(use->name);
	package->folder = path_join("use", use->name);
	package->description = xasprintf("[use %s]", use->name);
	add_licences_at_top(package, use->dir);
	add_folder(package, use->dir, OWNERS_LICENCES, false);
	add_licences_among_documents(package, use->dir);
}

static int from_layer(struct package *package, const struct staging *staging,
		      const struct box_copy *copy, struct error *err)
{
	const struct box *box = staging->box;
	const struct layer_row *row = layer_row(copy->layer);
	const char *inside = originals_path_in(box, copy->layer, copy->original);
	auto_free char *layer_dir = box_layer_dir(box, copy->layer);
	if (row->assembly == ASSEMBLE_WHEELS) {
		auto_free char *site = box_site_packages(box);
		auto_free char *site_dir = path_join(layer_dir, site);
		if (path_below(inside, site))
			from_wheels(package, site_dir, path_below(inside, site));
		return 0;
	}
	if (!row->keeps_owners)
		return from_trees(package, staging, copy->layer, inside, err);
	from_owners(package, layer_dir, inside);
	if (!package->name && copy->layer == LAYER_CUDA)
		of_toolkit(package, box, layer_dir);
	if (!package->licences.count && copy->layer == LAYER_COMPILER && cell_is_cross(box->cell))
		add_gccs_licence(package, box->cell, layer_dir);
	return 0;
}

int package_of(struct package *package, const struct staging *staging, const struct box_copy *copy,
	       struct error *err)
{
	if (copy->layer == LAYERS_ALL) {
		const struct box_use *use = box_uses_holding(&staging->uses, copy->original);
		if (!use)
			return fail(err, "%s is in no layer of the box, and in no [use]",
				    copy->original);
		from_use(package, use);
		return 0;
	}
	if (from_layer(package, staging, copy, err) < 0)
		return -1;
	if (!package->name) {
		const char *name = path_name(copy->original);
		package->name = xstrndup(name, 1 + strcspn(name + 1, "."));
		package->description = xasprintf("the box's %s layer", layer_name(copy->layer));
	}
	package->folder = xstrdup(package->name);
	return 0;
}
