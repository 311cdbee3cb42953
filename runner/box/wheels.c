#include "box/wheels.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "box/built_wheels.h"
#include "box/entry_point.h"
#include "store/unpack.h"
#include "util/file.h"

enum { SCRIPT_LIMIT = 1 << 20 };

/* A wheel's files go to site-packages, except those in NAME.data/SCHEME/, which go by SCHEME. */
static char *installed_path(const char *path, const void *site)
{
	if (fnmatch("*.data/*/*", path, FNM_PATHNAME | FNM_LEADING_DIR) != 0)
		return path_join(site, path);
	const char *scheme = strchr(path, '/') + 1;
	const char *rest = strchr(scheme, '/') + 1;
	if (path_below(scheme, "data"))
		return xstrdup(rest);
	if (path_below(scheme, "scripts"))
		return path_join("bin", rest);
	if (path_below(scheme, "headers"))
		return path_join("include", rest);
	return path_join(site, rest);
}

struct finishing {
	struct assembly *assembly;
	const char *site;
};

/*
 * Makes a script executable, since a zip need not record modes. A first line of "#!python" stands
 * for whichever Python installs the wheel, and is replaced.
 */
static int finish_script(struct finishing *finishing, const struct tree_entry *entry,
			 struct error *err)
{
	struct assembly *assembly = finishing->assembly;
	auto_free char *path = installed_path(entry->path, finishing->site);
	struct tree_entry program = *entry;
	program.st.st_mode |= S_IXUSR;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	bool names_python =
		file_read_at(entry->dir_fd, entry->name, SCRIPT_LIMIT, &text, err) == 0 &&
		text_after(text.data, "#!python");
	if (!names_python) {
		if (entry->st.st_mode & S_IXUSR)
			return 0;
		return tree_put_copy(&assembly->tree, path, &program, TREE_EPOCH, NULL, err);
	}
	auto_free char *prefix = box_layer_prefix(assembly->box, LAYER_PACKAGES);
	auto_free char *script =
		xasprintf("#!%s/bin/python%s", prefix, text.data + strcspn(text.data, "\n"));
	return tree_put_bytes(&assembly->tree, path, script, strlen(script), &program.st, err);
}

static int write_entry_points(struct assembly *assembly, const struct tree_entry *entry,
			      struct error *err)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	if (file_read_at(entry->dir_fd, entry->name, SCRIPT_LIMIT, &text, err) < 0)
		return -1;
	strvec_split(&lines, text.data, "\n");
	bool wanted = false;
	strvec_each (line, &lines) {
		if (*line == '[')
			wanted = same(line, "[console_scripts]");
		else if (wanted && !strchr("#;", *line) &&
			 entry_point_write(assembly, line, LAYER_PACKAGES, err) < 0)
			return -1;
	}
	return 0;
}

static int finish_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct finishing *finishing = context;
	if (S_ISDIR(entry->st.st_mode)) {
		bool is_at_top = !strchr(entry->path, '/');
		bool is_metadata = text_ends_with(entry->name, ".data") ||
				   text_ends_with(entry->name, ".dist-info");
		return is_at_top && !is_metadata ? TREE_SKIP : 0;
	}
	if (S_ISREG(entry->st.st_mode) &&
	    fnmatch("*.data/scripts/*", entry->path, FNM_PATHNAME) == 0)
		return finish_script(finishing, entry, err);
	if (S_ISREG(entry->st.st_mode) &&
	    fnmatch("*.dist-info/entry_points.txt", entry->path, FNM_PATHNAME) == 0)
		return write_entry_points(finishing->assembly, entry, err);
	return 0;
}

static int copy_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct finishing *finishing = context;
	if (!S_ISREG(entry->st.st_mode))
		return 0;
	auto_free char *path = installed_path(entry->path, finishing->site);
	return tree_put_copy(&finishing->assembly->tree, path, entry, TREE_EPOCH, NULL, err);
}

/* Its files are copied, since no pinned tree holds them that the layer could be checked against. */
static int install_built(struct finishing *finishing, const struct pin *sdist,
			 const struct pinset *build, struct error *err)
{
	const struct store *store = finishing->assembly->store;
	auto_free char *wheel =
		built_wheels_path(BUILT_IN(finishing->assembly->box), store, sdist, build);
	if (!path_exists(wheel))
		return fail(
			err,
			"the store lacks the wheel that is built from %s; 'cudabox run' builds it",
			sdist->path);
	auto_free char *scratch = scratch_make_dir(&store->scratch, "built", err);
	if (!scratch)
		return -1;
	auto_free char *dir = path_join(scratch, "files");
	if (unpack_archive(wheel, sdist->name, dir, UNPACK_LIMITS, err) < 0) {
		unlink(wheel);
		return fail_advise(err, "Run again, and its wheel is built anew.");
	}
	if (tree_walk(dir, copy_entry, finishing, err) < 0 ||
	    tree_walk(dir, finish_entry, finishing, err) < 0)
		return fail_wrap(err, "cannot install the wheel of %s", sdist->path);
	return tree_remove(scratch, err);
}

int wheels_assemble(struct assembly *assembly, struct error *err)
{
	auto_free char *site = box_site_packages(assembly->box);
	const struct placement placement = {.place = installed_path, .context = site};
	const struct pinset *set = assembly->box->pins.of[assembly->layer];
	array_each (build, &set->sdists)
		if (install_built(&(struct finishing){assembly, site},
				  pins_find(&set->pins, build->key), build, err) < 0)
			return -1;
	array_each (pin, &set->pins) {
		if (pinsets_find(&set->sdists, pin->name))
			continue;
		auto_free char *dir = store_path(assembly->store, STORE_TREES, pin->sha256.hex);
		if (merge_archive(assembly, pin, &placement, err) < 0)
			return -1;
		if (tree_walk(dir, finish_entry, &(struct finishing){assembly, site}, err) < 0)
			return fail_wrap(err, "cannot install %s", pin->path);
	}
	return 0;
}

int wheels_announce(struct assembly *assembly, struct error *err)
{
	/*
	 * The wheels go before conda-forge's packages in sys.path, since pip chose a wheel only
	 * where no such package would do.
	 */
	auto_free char *site = box_site_packages(assembly->box);
	auto_free char *path = path_join(site, "cudabox.pth");
	auto_free char *line = xasprintf(
		"import os, site, sys; n = len(sys.path); "
		"any(map(site.addsitedir, filter(os.path.isdir, os.environ.get('CUDABOX_WHEELS', "
		"'" BOX_LAYERS "/pip/%s').split(':')))); "
		"sys.path[n - 1:] = sys.path[n:] + sys.path[n - 1:n]\n",
		site);
	return merge_text(assembly, path, line, err);
}
