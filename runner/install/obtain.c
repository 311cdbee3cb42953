#include "install/obtain.h"

#include <unistd.h>

#include "init/fetched.h"
#include "init/parent.h"
#include "init/scanner.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

static char *find_sdist(const struct wanted *wanted, struct kept *kept, const struct target *target,
			bool upgrades, struct error *err)
{
	auto_free char *folder = path_join(kept->dir, "sdist");
	json_t *last = json_ensure(kept->notes, "sdist", json_object);
	console_status("  find       %s", wanted->name);
	json_t *found = target_ask(
		target, "find_sdist",
		json_pack("{s:o, s:o, s:o, s:b}", "line", json_text(wanted->address), "folder",
			  json_text(folder), "kept", upgrades ? json_object() : json_incref(last),
			  "offline", target->store->settings->offline),
		err);
	console_status("%s", "");
	if (!found)
		return NULL;
	const char *path = json_get_text(found, "path"), *last_path = json_get_text(last, "path");
	if (!same(path, last_path) && path_below(last_path, folder))
		unlink(last_path);
	json_object_set_new(kept->notes, "sdist", found);
	return xstrdup(path);
}

/* A build may need files above the folder, as a binding in a larger project does. */
static char *take_folder(struct obtained *obtained, const struct wanted *wanted)
{
	auto_free char *folder = path_join(wanted->address, obtained->scan.dir);
	auto_clear(parent) struct parent parent = parent_find(folder);
	auto_free char *above = path_join(folder, parent.source ? parent.source : ".");
	auto_free char *real = path_absolute(folder);
	obtained->address = path_absolute(above);
	const char *below = path_below(real, obtained->address);
	replace_text(&obtained->scan.dir, xstrdup(below && *below ? below : "."));
	return xstrdup(obtained->address);
}

/* Returns the folder in the store that has the files. */
static char *fetch(struct obtained *obtained, const struct wanted *wanted, struct kept *kept,
		   struct store *store, struct error *err)
{
	/* Offline, what the address led to last time stands, if the store still has it. */
	const json_t *last = json_object_get(kept->notes, "fetched");
	const char *asked = wanted->rev ? wanted->rev : "";
	bool cannot_have_moved = *asked && same(asked, json_get_text(last, "commit"));
	bool is_remote = url_is_remote(obtained->address);
	if (is_remote && (store->settings->offline || cannot_have_moved) &&
	    same(asked, json_get_text(last, "asked")) && path_is_dir(json_get_text(last, "dir"))) {
		obtained->rev = xstrdup(json_string_value(json_object_get(last, "commit")));
		obtained->sha256 = xstrdup(json_string_value(json_object_get(last, "sha256")));
		return xstrdup(json_get_text(last, "dir"));
	}
	auto_clear(fetched) struct fetched fetched = {0};
	if (fetched_get_at(&fetched, obtained->address, wanted->rev, store, err) < 0)
		return NULL;
	if (wanted->sha256 && !same(wanted->sha256, fetched.sha256)) {
		fail_check(err, "%s does not have the sha256 that its URL gives", wanted->name);
		return NULL;
	}
	obtained->rev = xstrdup(fetched.commit);
	/* The lock follows a local file by itself. */
	obtained->sha256 = is_remote ? xstrdup(fetched.sha256) : NULL;
	json_object_set_new(kept->notes, "fetched",
			    json_pack("{s:o, s:o, s:o, s:o}", "asked", json_text(asked), "dir",
				      json_text(fetched.dir), "commit", json_text(obtained->rev),
				      "sha256", json_text(obtained->sha256)));
	return take_ptr(&fetched.dir);
}

static int check_is_python_project(const char *top, const char *dir, const struct wanted *wanted,
				   struct error *err)
{
	auto_free char *pyproject = xasprintf("%s/%s/pyproject.toml", top, dir);
	auto_free char *setup = xasprintf("%s/%s/setup.py", top, dir);
	if (path_exists(pyproject) || path_exists(setup))
		return 0;
	return fail_usage(err,
			  "%s has no pyproject.toml or setup.py %s%s\n"
			  "Name the folder that has one; in a URL, with #subdirectory=FOLDER.",
			  wanted->name, same(dir, ".") ? "at its top" : "in ",
			  same(dir, ".") ? "" : dir);
}

int obtain(struct obtained *obtained, const struct wanted *wanted, struct kept *kept,
	   const struct target *target, bool upgrades, struct error *err)
{
	struct scan *scan = &obtained->scan;
	scan->system = xstrdup("wheel");
	scan->dir = xstrdup(wanted->subdirectory ? wanted->subdirectory : ".");
	auto_free char *top = NULL;
	if (wanted->kind == WANTED_FOLDER) {
		top = take_folder(obtained, wanted);
	} else {
		obtained->address = wanted->kind == WANTED_NAME
					    ? find_sdist(wanted, kept, target, upgrades, err)
					    : xstrdup(wanted->address);
		if (obtained->address)
			top = fetch(obtained, wanted, kept, target->store, err);
	}
	if (!top || check_is_python_project(top, scan->dir, wanted, err) < 0 ||
	    scanner_read(scan, top, target->store->settings, err) < 0)
		return -1;
	if (obtained->rev)
		scan->is_checkout = true;
	return 0;
}

void obtained_clear(struct obtained *obtained)
{
	cleanup_free(&obtained->address);
	cleanup_free(&obtained->rev);
	cleanup_free(&obtained->sha256);
	scan_clear(&obtained->scan);
}
