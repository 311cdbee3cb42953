#include "init/create.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <unistd.h>

#include "init/cibuildwheel.h"
#include "init/draft.h"
#include "init/fetched.h"
#include "init/parent.h"
#include "init/scanner.h"
#include "init/systems.h"
#include "init/template.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

static int refuse_existing(const char *path, struct error *err)
{
	return fail_usage(err, "%s is there already; move it away to get a new one", path);
}

static int write_new(const char *path, const char *text, struct error *err)
{
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0 && errno == EEXIST)
		return refuse_existing(path, err);
	if (fd < 0)
		return fail_errno(err, "cannot write %s", path);
	if (file_write_fd(fd, text, strlen(text), err) == 0)
		return 0;
	unlink(path);
	return fail_wrap(err, "%s", path);
}

/* Writes to created->path. `top` is the scanned folder, and `name` the project's, for messages. */
static int write_recipe(struct created *created, struct scan *scan, const char *top,
			struct draft_source source, const char *name, struct error *err)
{
	if (!scan->system) {
		auto_free char *known = systems_titles();
		return fail_usage(err,
				  "%s has no .cu file, and no build file of %s.\n"
				  "'man cudabox' shows how to write a recipe by hand.",
				  name, known);
	}
	const struct cpu_level *cpu = cpu_host_level();
	if (!cpu)
		cpu = cpu_level(platform_host(), NULL);
	auto_clear(cibuildwheel) struct cibuildwheel cibw = {0};
	const char *folder = source.address ? source.address : ".";
	const struct cibw_source place = {top, source.rev || source.sha256 ? NULL : folder};
	if (cibuildwheel_read(&cibw, scan, place, err) < 0)
		return -1;
	const struct gpus *gpus = gpu_probe();
	const struct versions versions = draft_versions(scan, gpus);
	auto_free char *draft = draft_recipe(scan, source, gpus, gnu_get_libc_version(), cpu);
	auto_free char *keys = cibuildwheel_apply(&cibw, scan, &versions, draft);
	auto_free char *comments = cibuildwheel_notes(&cibw, "; ");
	created->text = xasprintf("%s%s%s", comments, *comments ? "\n" : "", keys);
	created->title = template_value(scan->system, "template", "title", &scan->clues);
	created->has_prefetch = template_value(scan->system, "build", "prefetch", &scan->clues);
	if (write_new(created->path, created->text, err) < 0)
		return -1;
	auto_free char *shown = url_scrubbed(keys);
	console_line("Wrote %s, for a %s project:\n\n" DIM "%s" PLAIN, created->path,
		     created->title, shown);
	auto_free char *notes = cibuildwheel_notes(&cibw, "");
	if (*notes)
		console_line("%s", notes);
	if (scan->empty_submodules.count) {
		auto_free char *names = strvec_join(&scan->empty_submodules, ", ");
		console_line("These submodules are empty, so the recipe knows nothing of them: %s",
			     names);
	}
	return 0;
}

int create_recipe(struct created *created, const char *dir, struct store *store, struct error *err)
{
	if (!path_is_dir(dir))
		return fail_usage(err, "%s is not a folder", dir);
	created->path = path_join(dir, "recipe.ini");
	auto_clear(parent) struct parent parent = parent_find(dir);
	auto_free char *top = parent.source ? path_join(dir, parent.source) : xstrdup(dir);
	auto_clear(scan) struct scan scan = {.dir = xstrdup(parent.dir)};
	if (scanner_read(&scan, top, store->settings, err) < 0)
		return -1;
	if (scan.system || !parent.source)
		return write_recipe(created, &scan, top,
				    (struct draft_source){.address = parent.source}, dir, err);
	/* The checkout around the folder ignores it, so it is no part of that source. */
	auto_clear(scan) struct scan alone = {0};
	if (scanner_read(&alone, dir, store->settings, err) < 0)
		return -1;
	return write_recipe(created, &alone, dir, (struct draft_source){0}, dir, err);
}

int create_recipe_for_address(struct created *created, const char *address, struct store *store,
			      struct error *err)
{
	created->path = xstrdup("recipe.ini");
	if (path_exists(created->path))
		return refuse_existing(created->path, err);
	if (strpbrk(address, "\"\r\n"))
		return fail_usage(err, "a recipe cannot hold an address with a \" or a line break");
	auto_clear(fetched) struct fetched fetched = {0};
	auto_clear(scan) struct scan scan = {0};
	if (fetched_get(&fetched, address, store, err) < 0 ||
	    scanner_read(&scan, fetched.dir, store->settings, err) < 0)
		return -1;
	scan.is_checkout = fetched.commit != NULL;
	const struct draft_source source = {
		.address = address, .rev = fetched.commit, .sha256 = fetched.sha256};
	auto_free char *name = url_shown(address);
	return write_recipe(created, &scan, fetched.dir, source, name, err);
}

void created_clear(struct created *created)
{
	cleanup_free(&created->path);
	cleanup_free(&created->text);
}
