#include "channel/solver.h"

#include <stdlib.h>
#include <string.h>

#include "channel/channel.h"
#include "channel/fetch.h"
#include "channel/micromamba.h"
#include "store/download.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

/* After this many conflicts, the old pins are given up together. */
enum { PATIENCE = 8 };

void question_clear(struct question *question)
{
	strvec_clear(&question->specs);
	strvec_clear(&question->optional);
	strvec_clear(&question->constraints);
}

void question_add(struct strvec *specs, const char *package)
{
	int length = (int)strcspn(package, " ");
	const char *version = package[length] ? package + length + 1 : "";
	bool is_series = text_is_made_of(version, LETTERS DIGITS "._");
	strvec_pushf(specs, "%.*s%s%s%s", length, package, *version ? " " : "", version,
		     is_series ? ".*" : "");
}

/* Gets the micromamba that profiles/sources.ini pins into the store, and returns its path. */
static char *fetch_micromamba(const struct store *store, struct error *err)
{
	auto_free char *section = xasprintf("micromamba %s", platform_host()->name);
	const struct ini_section *pinned = profile("sources", section);
	if (!pinned) {
		fail(err, "cudabox pins none for %s", platform_host()->title);
		return NULL;
	}
	auto_free char *path = platform_expand(platform_host(), profile_value(pinned, "path"));
	auto_clear(pins) struct pins pins = PINS_INIT;
	const struct pin_fields fields = {
		.channel = CHANNEL_CONDA,
		.name = "micromamba",
		.path = path,
		.version = profile_value(pinned, "version"),
		.sha256 = profile_value(pinned, "sha256"),
		.size = strtoll(profile_value(pinned, "size"), NULL, 10),
	};
	if (pins_add(&pins, fields, err) < 0 || fetch_trees(store, &pins, err) < 0)
		return NULL;
	auto_free char *tree = store_path(store, STORE_TREES, fields.sha256);
	return path_join(tree, "bin/micromamba");
}

static int find_micromamba(struct resolver *resolver, struct error *err)
{
	if (!resolver->micromamba)
		resolver->micromamba = path_find_program("micromamba");
	if (!resolver->micromamba)
		resolver->micromamba = fetch_micromamba(resolver->store, err);
	if (resolver->micromamba)
		return 0;
	/*
	 * The advice for a lock's pin does not fit this one, so it is dropped. And without a
	 * solver, conda-forge is as good as unreachable.
	 */
	if (err->kind == ERROR_NOT_FOUND || err->kind == ERROR_UNREACHABLE) {
		auto_free char *summary = error_summary(err);
		error_set(err, err->status, 0, "%s", summary);
		err->kind = ERROR_UNREACHABLE;
	}
	return fail_wrap(err, "micromamba is not on PATH, and is needed to lock");
}

static int copy_index(const struct store *store, const char *channel, const char *dir,
		      const char *subdir, struct error *err)
{
	static const char *const names[] = {"repodata.json.zst", "repodata.json"};
	const uint64_t limit = 2 * 1000000000ULL;
	auto_free char *folder = path_join(dir, subdir);
	if (path_make_dirs(folder, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(names); i++) {
		auto_free char *place = path_join(subdir, names[i]);
		auto_free char *url = settings_url_below(channel, place);
		auto_free char *file = path_join(dir, place);
		if (download_one(url, file, limit, store->settings->timeout, err) == 0)
			return 0;
		if (err->kind != ERROR_NOT_FOUND)
			return -1;
	}
	/* To the solver's callers, ERROR_NOT_FOUND would mean that a package is lacking. */
	return fail_as(err, ERROR_UNREACHABLE);
}

/* micromamba cannot keep a query at the end of its requests, so it gets a copy of the indexes. */
static char *copy_channel(const struct store *store, const char *channel,
			  const struct platform *platform, struct error *err)
{
	auto_free char *dir =
		xasprintf("%s/channel-%s", store->scratch.path, platform->conda_subdir);
	if (path_exists(dir))
		return url_of_path(dir);
	auto_free char *staged = scratch_make_dir(&store->scratch, "channel", err);
	if (!staged || copy_index(store, channel, staged, platform->conda_subdir, err) < 0 ||
	    copy_index(store, channel, staged, "noarch", err) < 0)
		return NULL;
	if (rename(staged, dir) < 0 && !path_exists(dir)) {
		fail_errno(err, "cannot write %s", dir);
		return NULL;
	}
	return url_of_path(dir);
}

static json_t *ask(const struct request *request, const struct question *question,
		   const struct strvec *kept, struct conflict *conflict, struct error *err)
{
	const struct cell *cell = request->cell;
	const struct store *store = request->resolver->store;
	const char *mirror = channel_conda.base_url(store);
	auto_free char *copy = NULL;
	if (mirror && strchr(mirror, '?')) {
		copy = copy_channel(store, mirror, cell->platform, err);
		if (!copy)
			return NULL;
		mirror = copy;
	}
	const struct micromamba_system system = {
		.platform = cell->platform,
		.glibc = cell->glibc,
		.cuda = question->with_cuda && cell->cuda ? cell->toolkit.minor.text : NULL,
	};
	auto_clear(process) struct process process = PROCESS_INIT;
	if (micromamba_prepare(&process, store, request->resolver->micromamba,
			       mirror ? mirror : CHANNEL_CONDA, system, err) < 0)
		return NULL;
	strvec_push(&process.argv, "--dry-run");
	if (question->alone)
		strvec_push(&process.argv, "--no-deps");
	strvec_extend(&process.argv, &question->specs);
	strvec_extend(&process.argv, &question->optional);

	auto_clear(strvec) struct strvec constraints = STRVEC_INIT;
	strvec_extend(&constraints, &question->constraints);
	strvec_extend(&constraints, kept);
	auto_free char *list = strvec_join(&constraints, ",");
	if (*list)
		strvec_set(&process.env, "MAMBA_PINNED_PACKAGES", list);
	else
		strvec_push(&process.argv, "--no-pin");

	/* The copy has another address in each run, so its index is not worth keeping. */
	auto_json json_t *answer = copy ? micromamba_run(&process, conflict, err)
					: micromamba_solve(&process, store, conflict, err);
	if (!answer)
		return NULL;
	json_t *packages = json_object_get(json_object_get(answer, "actions"), "LINK");
	if (json_array_size(packages))
		return json_incref(packages);
	fail(err, "micromamba chose no packages; is it older than 1.5?");
	return NULL;
}

static char *package_of(const char *spec)
{
	return xstrndup(spec, strcspn(spec, " ="));
}

/* Removes the optional specs that the conflict blames. False if it blames none. */
static bool drop_optional(struct strvec *optional, const struct conflict *conflict)
{
	size_t before = optional->count;
	for (size_t i = optional->count; i-- > 0;) {
		auto_free char *package = package_of(optional->items[i]);
		if (!conflict_blames_package(conflict, package))
			continue;
		console_line("  conda-forge has no %s that fits; going without it", package);
		strvec_remove(optional, i);
	}
	return optional->count < before;
}

/* The same for the specs that hold packages at their previous pins. */
static bool drop_kept(struct strvec *kept, const struct conflict *conflict)
{
	size_t before = kept->count;
	for (size_t i = kept->count; i-- > 0;) {
		auto_free char *package = package_of(kept->items[i]);
		if (conflict_blames_constraint(conflict, package))
			strvec_remove(kept, i);
	}
	return kept->count < before;
}

json_t *solver_solve(const struct request *request, struct question *question,
		     struct conflict *conflict, struct error *err)
{
	conflict_set(conflict, "");
	if (find_micromamba(request->resolver, err) < 0)
		return NULL;
	auto_clear(strvec) struct strvec kept = STRVEC_INIT;
	if (request->previous)
		array_each (pin, &request->previous->pins)
			if (channel_of(pin) == &channel_conda)
				strvec_push_owned(&kept, micromamba_exact_spec(pin));

	/* The previous pins are given up first, and only then the optional packages. */
	for (int conflicts = 0;; conflicts++) {
		json_t *packages = ask(request, question, &kept, conflict, err);
		if (packages || err->kind != ERROR_NOT_FOUND)
			return packages;
		if (!kept.count) {
			if (!drop_optional(&question->optional, conflict))
				return NULL;
		} else if (conflicts >= PATIENCE || !drop_kept(&kept, conflict)) {
			strvec_clear(&kept);
		}
	}
}
