/* The channel of wheels, from pip's indexes: for the layers pip and test-pip. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel/channel.h"
#include "channel/fetch.h"
#include "channel/local.h"
#include "channel/pip.h"
#include "channel/purl.h"
#include "channel/sdists.h"
#include "channel/solving.h"
#include "recipe/fix.h"
#include "recipe/pip_item.h"
#include "recipe/python_view.h"
#include "recipe/sections.h"
#include "recipe/torch.h"
#include "store/checked.h"
#include "store/publish.h"
#include "store/unpack.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

struct choice {
	char *name, *file;
	const char *version, *license, *sha256;
	const char *link; /* Where pip found it. */
	const char *url; /* NULL unless a requirement named it by that, and not through an index. */
};

static void choice_clear(struct choice *choice)
{
	cleanup_free(&choice->name);
	cleanup_free(&choice->file);
}

static struct choice read_choice(const json_t *item)
{
	const json_t *about = json_object_get(item, "metadata"),
		     *download = json_object_get(item, "download_info");
	const char *last = path_name(json_get_text(download, "url"));

	const char *license = json_get_text(about, "license_expression");
	if (!*license)
		license = json_get_text(about, "license");
	struct choice choice = {
		.name = requirement_name(json_get_text(about, "name")),
		.file = url_decoded_path(last),
		.link = json_get_text(download, "url"),
		.version = json_get_text(about, "version"),
		/* Some wheels have their licence's whole text in place of its name. */
		.license = strlen(license) < 100 && !strchr(license, '\n') ? license : "",
		.sha256 = json_get_text(
			json_object_get(json_object_get(download, "archive_info"), "hashes"),
			"sha256"),
	};
	if (json_is_true(json_object_get(item, "is_direct")))
		choice.url = json_get_text(download, "url");
	return choice;
}

/* `path` is NULL for a file that pip has said where to find. */
static int pin_file(const struct pip *pip, const struct choice *choice, const char *path,
		    struct pins *pins, struct error *err)
{
	const struct pin_fields fields = {
		.channel = CHANNEL_PYPI,
		.path = choice->file,
		.name = choice->name,
		.version = choice->version,
		.license = choice->license,
		.sha256 = choice->sha256,
	};
	if (!path)
		return pip_files_pin(pip->files, pip->store, fields, pins, err);
	return publish_archive(pip->store, path, fields, pins, err);
}

static const char *who_names_url(const json_t *chosen, const char *name)
{
	for (size_t i = 0; i < json_array_size(chosen); i++) {
		const json_t *about = json_object_get(json_array_get(chosen, i), "metadata");
		auto_clear(strvec) struct strvec lines = STRVEC_INIT;
		json_get_texts(json_object_get(about, "requires_dist"), &lines);
		strvec_each (line, &lines) {
			auto_free char *needed = requirement_name(line);
			if (same(needed, name) && strchr(line, '@'))
				return json_get_text(about, "name");
		}
	}
	return "a requirement";
}

/*
 * A lock holds no address, so other machines will ask an index for this wheel. It is therefore
 * taken from one here too, even if the store has it.
 */
static int pin_from_url(const struct pip *pip, const json_t *chosen, const struct choice *choice,
			struct pins *pins, struct error *err)
{
	auto_clear(strvec) struct strvec wanted = STRVEC_INIT;
	strvec_pushf(&wanted, "%s==%s", choice->name, choice->version);
	auto_free char *dir = pip_download(pip, &wanted, err);
	if (!dir && err->kind != ERROR_NOT_FOUND)
		return -1;
	auto_free char *path = dir ? path_join(dir, choice->file) : NULL;
	if (path && checked_matches(path, choice->sha256))
		return pin_file(pip, choice, path, pins, err);
	auto_free char *shown = url_shown(choice->url);
	auto_free char *heading = sections_heading(pip->cell, KEY_PIP_INDEX);
	return fail_usage(
		err,
		"%s needs the wheel at %s, and no index has that file.\n"
		"A lock holds no address of a wheel. Download it into a folder, and name that "
		"as 'pip_index' in [%s].",
		who_names_url(chosen, choice->name), shown, heading);
}

enum which_wheels { ONLY_TORCH, ALL_BUT_TORCH };

/* No index tells a wheel's size, and not every index its hash, so a new wheel is downloaded. */
static int pin_choices(const struct pip *pip, const json_t *chosen, enum which_wheels which,
		       struct pins *pins, struct error *err)
{
	auto_clear(strvec) struct strvec missing = STRVEC_INIT;
	auto_json json_t *awaited = json_array();
	for (size_t i = 0; i < json_array_size(chosen); i++) {
		auto_clear(choice) struct choice choice = read_choice(json_array_get(chosen, i));
		enum which_wheels group = same(choice.name, "torch") ? ONLY_TORCH : ALL_BUT_TORCH;
		if (group != which)
			continue;
		if (choice.url) {
			if (pin_from_url(pip, chosen, &choice, pins, err) < 0)
				return -1;
		} else if (!pip_files_have(pip->files, pip->store, choice.sha256)) {
			strvec_pushf(&missing, "%s==%s", choice.name, choice.version);
			json_array_append(awaited, json_array_get(chosen, i));
		} else if (pin_file(pip, &choice, NULL, pins, err) < 0) {
			return -1;
		}
	}
	auto_free char *dir = missing.count ? pip_download(pip, &missing, err) : NULL;
	for (size_t i = 0; i < missing.count; i++) {
		auto_clear(choice) struct choice choice = read_choice(json_array_get(awaited, i));
		auto_free char *path = dir ? path_join(dir, choice.file) : NULL;
		if (!path || pin_file(pip, &choice, path, pins, err) < 0)
			return -1;
	}
	return 0;
}

/* From the line cuda = '12.6', which may have a type; "" for a torch without CUDA. */
static struct short_text torch_cuda(const char *version_py)
{
	const char *line = strstr(version_py, "\ncuda");
	const char *value = line ? line + 1 + strcspn(line + 1, "'\"\n") : "";
	if (*value == '\'' || *value == '"')
		value++;
	auto_free char *number = xstrndup(value, strspn(value, DIGITS "."));
	return version_cut(number, 2);
}

static int check_torch(const struct request *request, struct pinset *set, struct error *err)
{
	const struct cell *cell = request->cell;
	const struct pin *torch = pins_find(&set->pins, "torch");
	if (!torch)
		return 0;
	auto_free char *path =
		store_path(request->resolver->store, STORE_ARCHIVES, torch->sha256.hex);
	auto_clear(strbuf) struct strbuf version = STRBUF_INIT;
	auto_clear(strbuf) struct strbuf config = STRBUF_INIT;
	if (unpack_member(path, "torch/version.py", &version, err) < 0 ||
	    unpack_member(path, "torch/share/cmake/Torch/TorchConfig.cmake", &config, err) < 0)
		return fail_wrap(err, "%s", torch->path);
	set->old_abi = strstr(config.data, "-D_GLIBCXX_USE_CXX11_ABI=0");

	struct short_text cuda = torch_cuda(version.data);
	if (!cell->cuda || same(cuda.text, cell->toolkit.minor.text))
		return 0;
	if (!*cuda.text)
		return fail_usage(
			err,
			"torch %s is built without CUDA; name an index that has its CUDA "
			"builds in 'pip_index', or take the CPU index out of pip's settings",
			torch->version);
	if (!version_in(cell->cuda, version_cut(cuda.text, 1).text)) {
		fail_usage(
			err,
			"torch %s is built with CUDA %s, and refuses extensions from CUDA %s; "
			"use 'version = %s', another torch, or a 'pip_index' that has it for CUDA "
			"%s",
			torch->version, cuda.text, cell->cuda, cuda.text, cell->cuda);
		fix_offer(err, "[cuda] version = %s", cuda.text);
		return -1;
	}
	console_line("  note       torch %s is built with CUDA %s; 'version = %s' is safer than %s",
		     torch->version, cuda.text, cuda.text, cell->cuda);
	return 0;
}

/* Whether pip took the pin from that very file, and so has just hashed it. */
static bool was_taken_from(const json_t *chosen, const struct pin *pin, const char *real)
{
	for (size_t i = 0; i < json_array_size(chosen); i++) {
		auto_clear(choice) struct choice choice = read_choice(json_array_get(chosen, i));
		auto_free char *path =
			same(choice.name, pin->name) ? local_path(choice.link) : NULL;
		auto_free char *taken = path ? path_absolute(path) : NULL;
		if (same(taken, real))
			return true;
	}
	return false;
}

/*
 * Notes the wheels of `pip_index` that pip passed over, which would else seem to have changed, and
 * those that no page links to.
 */
static int note_local_wheels(const struct cell *cell, const json_t *chosen, struct pinset *set,
			     struct error *err)
{
	set->passed_over = json_object();
	array_each (pin, &set->pins) {
		auto_free char *path = local_wheel(cell, pin);
		auto_free char *real = path ? path_absolute(path) : NULL;
		struct sha256 sha256 = pin->sha256;
		if (real && !was_taken_from(chosen, pin, real) &&
		    file_hash_at(AT_FDCWD, real, &sha256, err) < 0)
			return -1;
		if (real && !same(sha256.hex, pin->sha256.hex))
			json_set_text(set->passed_over, pin->path, sha256.hex);
		auto_free char *indexed = local_indexed_wheel(cell, pin);
		if (real && !indexed)
			strvec_push(&set->unindexed, pin->path);
	}
	return 0;
}

static void say_what_moves(const struct request *request, const struct pinset *set)
{
	array_each (pin, &set->pins) {
		const struct pin *old = pins_find(&request->previous->pins, pin->name);
		if (!old || same(old->sha256.hex, pin->sha256.hex))
			continue;
		auto_free char *local = local_wheel(request->cell, pin);
		const char *origin = local ? ", which 'pip_index' has" : "";
		if (same(old->version, pin->version))
			console_line("  lock       %s %s moves to another file, %s%s", pin->name,
				     pin->version, pin->path, origin);
		else
			console_line("  lock       %s moves from %s to %s%s", pin->name,
				     old->version, pin->version, origin);
	}
}

static int explain_lack(const struct cell *cell, struct error *err)
{
	const char *sdists = sdists_are_possible(cell) ? ", and sdists" : "";
	return fail_advise(err,
			   "Only wheels for Python %s and glibc %s count%s. conda-forge may "
			   "have it, for 'packages'.",
			   cell->python, cell->glibc, sdists);
}

static int pin_wheels(const struct request *request, const struct strvec *items, struct pinset *set,
		      struct error *err)
{
	auto_clear(solving) struct solving solving = {
		.request = request,
		.pin_wheels = pin_wheels,
		.pip = {.store = request->resolver->store,
			.cell = request->cell,
			.locked = request->locked,
			.is_for_tests = request->slot == LAYER_TEST_PIP && !request->building},
		.files = {.items = items, .is_for_sdist = request->building != NULL}};
	solving.pip.files = &solving.files;
	const struct pip *pip = &solving.pip;
	pip_items_select(&solving.requirements, items, PIP_REQUIREMENT);
	if (!pip->is_for_tests)
		python_view_relax(request->cell, &solving.requirements);
	pip_items_select(&solving.constraints, items, PIP_CONSTRAINT);
	auto_json json_t *chosen = solving_choose(&solving, err);
	if (!chosen)
		return err->kind == ERROR_NOT_FOUND ? explain_lack(request->cell, err) : -1;
	/* torch comes first, so that a wrong one is refused before the gigabytes that it needs. */
	if (pin_choices(pip, chosen, ONLY_TORCH, &set->pins, err) < 0)
		return -1;
	if (!pip->is_for_tests && check_torch(request, set, err) < 0)
		return -1;
	if (pin_choices(pip, chosen, ALL_BUT_TORCH, &set->pins, err) < 0)
		return -1;
	sdists_adopt(set, &solving.built);
	if (request->previous)
		say_what_moves(request, set);
	return note_local_wheels(request->cell, chosen, set, err);
}

/* Checks what pip would only report as a requirement that nothing meets. */
static int check_items(const struct cell *cell, const struct strvec *items, struct error *err)
{
	strvec_each (text, items) {
		auto_clear(pip_item) struct pip_item item = pip_item_read(text);
		if (item.kind == PIP_PROJECT && !cell->wheel.dir)
			return fail_usage(
				err,
				"'%s' means what the project's wheel needs, and the recipe "
				"has no [wheel]; add that, or list the requirements",
				text);
		auto_free char *path = item.wheel ? local_named_path(cell, item.wheel) : NULL;
		bool has_marker = strchr(item.requirement, ';');
		if (path && !has_marker && !path_exists(path))
			return fail_usage(
				err,
				"there is no wheel %s; its path starts from the recipe's folder",
				path);
	}
	return 0;
}

/* The cell's packages are pinned before this, and its pip before its test-pip. */
static int resolve(const struct request *request, struct pinset *set, struct error *err)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	layer_list_asked(&items, request->cell, request->slot);
	if (check_items(request->cell, &items, err) < 0)
		return -1;
	/* Under another key the backend may need other things, so it is asked from the start. */
	if (request->previous && same(request->previous->key, set->key))
		strvec_extend(&set->backend_asks, &request->previous->backend_asks);
	strvec_extend(&items, &set->backend_asks);
	return pin_wheels(request, &items, set, err);
}

/* Copies a wheel that the recipe names by its path, if that is still the pinned file. */
static int restore_named(const struct restoring *restoring, const struct pin *pin, bool *restored,
			 struct error *err)
{
	const struct store *store = restoring->store;
	auto_free char *path = local_named_wheel(restoring->cell, pin);
	*restored = path != NULL;
	if (!path)
		return 0;
	auto_free char *copy = path_join(store->scratch.path, "named-XXXXXX");
	auto_close int fd = mkostemp(copy, O_CLOEXEC);
	if (fd < 0 || fchmod(fd, 0644) < 0)
		return fail_errno(err, "cannot write %s", copy);
	if (checked_copy(path, pin->sha256.hex, fd, err) < 0)
		return fail_wrap(err, "the pinned wheel %s", path);
	if (fsync(fd) < 0)
		return fail_errno(err, "cannot write %s", copy);
	return store_publish(store, copy, STORE_ARCHIVES, pin->sha256.hex, err);
}

/* One run of pip gets one version of a package, and the builds of sdists may have others. */
static int restore_in_batches(const struct pip *pip, struct pins *missing, struct error *err)
{
	while (missing->count) {
		auto_clear(pins) struct pins batch = PINS_INIT;
		for (size_t i = missing->count; i-- > 0;) {
			if (pins_find(&batch, missing->items[i].name))
				continue;
			pins_add_copy(&batch, &missing->items[i]);
			pins_remove(missing, i);
		}
		if (pip_restore(pip, &batch, err) < 0)
			return -1;
	}
	return 0;
}

static int restore(const struct restoring *restoring, const struct pins *pins, struct error *err)
{
	const struct store *store = restoring->store;
	const struct pinset *packages = restoring->locked->of[LAYER_PACKAGES];
	auto_clear(pins) struct pins missing = PINS_INIT;
	array_each (pin, pins) {
		bool is_there = !fetch_is_missing(store, pin);
		if (!is_there && restore_named(restoring, pin, &is_there, err) < 0)
			return -1;
		if (!is_there)
			pins_add_copy(&missing, pin);
	}
	if (!missing.count || store->settings->offline || !packages)
		return 0;
	auto_clear(pip_files) struct pip_files files = {.sdists = json_object()};
	const struct pip pip = {.store = store,
				.cell = restoring->cell,
				.locked = restoring->locked,
				.files = &files};
	return restore_in_batches(&pip, &missing, err);
}

static char *purl(const struct pin *pin)
{
	auto_free char *name = purl_escaped(pin->name);
	auto_free char *version = purl_escaped(pin->version);
	return xasprintf("pkg:pypi/%s@%s", name, version);
}

const struct channel channel_pypi = {
	.name = CHANNEL_PYPI,
	.form = PIN_ARCHIVE,
	.resolve = resolve,
	.restore = restore,
	.purl = purl,
};
