/* The channel of wheels, from pip's indexes: for the layers pip and test-pip. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "channel/channel.h"
#include "channel/fetch.h"
#include "channel/local.h"
#include "channel/pip.h"
#include "channel/purl.h"
#include "channel/torch_fit.h"
#include "recipe/fix.h"
#include "recipe/python_view.h"
#include "recipe/sections.h"
#include "recipe/torch.h"
#include "store/checked.h"
#include "store/publish.h"
#include "store/unpack.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

enum { TRIES_WITH_PINS = 2 };

/*
 * Adds a constraint for each pin of the set, which may be NULL; or only for the one named `only`.
 */
static void prefer(struct strvec *constraints, const struct pinset *set, const char *only)
{
	for (size_t i = 0; set && i < set->pins.count; i++) {
		const struct pin *pin = &set->pins.items[i];
		if ((!only || same(pin->name, only)) && !requirements_name(constraints, pin->name))
			strvec_pushf(constraints, "%s==%s", pin->name, pin->version);
	}
}

/* Removes the constraints on packages of which the text names an exact version. */
static void drop_fixed(struct strvec *constraints, const char *text, bool keep_torch)
{
	auto_free char *lowered = text_lowered(text);
	auto_clear(strbuf) struct strbuf plain = STRBUF_INIT;
	strbuf_adds(&plain, lowered);
	strbuf_replace(&plain, " (", "");
	strbuf_replace(&plain, "_", "-");
	for (size_t i = constraints->count; i-- > 0;) {
		auto_free char *start =
			xstrndup(constraints->items[i], strcspn(constraints->items[i], "=") + 2);
		if (strstr(plain.data, start) && !(keep_torch && same(start, "torch==")))
			strvec_remove(constraints, i);
	}
}

/*
 * Previous pins stay if they can. The tests get the versions that the build had, and for torch they
 * must. Each try may cost pip a large download, so there are few: first with all of those versions
 * as constraints, then with torch's alone, and last with the versions that neither pip's conflict
 * nor the second solution rules out.
 */
static json_t *solve(const struct pip *pip, const struct strvec *requirements,
		     const struct pinset *previous, const struct pinset *built_with,
		     struct error *err)
{
	auto_clear(strvec) struct strvec wished = STRVEC_INIT;
	auto_clear(strvec) struct strvec needed = STRVEC_INIT;
	prefer(&wished, built_with, NULL);
	prefer(&wished, previous, NULL);
	prefer(&needed, built_with, "torch");
	auto_free char *asked = strvec_join(requirements, "\n");
	bool keep_torch = built_with != NULL;
	drop_fixed(&wished, asked, keep_torch);
	struct conflict conflict;
	json_t *chosen = pip_resolve(pip, requirements, &wished, &conflict, err);
	if (chosen || err->kind != ERROR_NOT_FOUND || wished.count == needed.count)
		return chosen;

	drop_fixed(&wished, conflict.explanation, keep_torch);
	auto_json json_t *unbound = pip_resolve(pip, requirements, &needed, &conflict, err);
	for (size_t i = 0; i < json_array_size(unbound); i++) {
		auto_free char *list = json_join(json_object_get(
			json_object_get(json_array_get(unbound, i), "metadata"), "requires_dist"));
		drop_fixed(&wished, list, keep_torch);
	}
	for (int tries = 0; unbound && wished.count > needed.count && tries < TRIES_WITH_PINS;
	     tries++) {
		chosen = pip_resolve(pip, requirements, &wished, &conflict, err);
		if (chosen || err->kind != ERROR_NOT_FOUND)
			return chosen;
		drop_fixed(&wished, conflict.explanation, keep_torch);
	}
	return json_incref(unbound);
}

struct choice {
	char *name, *file;
	const char *version, *license, *sha256;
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

static int pin_file(const struct store *store, const struct choice *choice, const char *path,
		    struct pins *pins, struct error *err)
{
	auto_free char *stored = store_path(store, STORE_ARCHIVES, choice->sha256);
	const struct pin_fields fields = {
		.channel = CHANNEL_PYPI,
		.path = choice->file,
		.name = choice->name,
		.version = choice->version,
		.license = choice->license,
		.sha256 = choice->sha256,
	};
	return publish_archive(store, path ? path : stored, fields, pins, err);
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
		return pin_file(pip->store, choice, path, pins, err);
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
		} else if (!digest_is_valid(choice.sha256) ||
			   !fetch_has_archive(pip->store, choice.sha256)) {
			strvec_pushf(&missing, "%s==%s", choice.name, choice.version);
			json_array_append(awaited, json_array_get(chosen, i));
		} else if (pin_file(pip->store, &choice, NULL, pins, err) < 0) {
			return -1;
		}
	}
	auto_free char *dir = missing.count ? pip_download(pip, &missing, err) : NULL;
	for (size_t i = 0; i < missing.count; i++) {
		auto_clear(choice) struct choice choice = read_choice(json_array_get(awaited, i));
		auto_free char *path = dir ? path_join(dir, choice.file) : NULL;
		if (!path || pin_file(pip->store, &choice, path, pins, err) < 0)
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

/*
 * Notes the wheels of `pip_index` that pip passed over, which would else seem to have changed, and
 * those that no page links to.
 */
static int note_local_wheels(const struct cell *cell, struct pinset *set, struct error *err)
{
	set->passed_over = json_object();
	array_each (pin, &set->pins) {
		auto_free char *path = local_wheel(cell, pin);
		auto_free char *real = path ? path_absolute(path) : NULL;
		struct sha256 sha256;
		if (real && file_hash_at(AT_FDCWD, real, &sha256, err) < 0)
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

/* As solve(), but a torch is one for the cell's CUDA if the requirements allow that. */
static json_t *solve_for_tests(const struct pip *pip, const struct strvec *requirements,
			       const struct pinset *previous, const struct pinset *built_with,
			       struct error *err)
{
	auto_free char *fitting = torch_fit_constraint(pip->cell, built_with);
	struct pip bound = *pip;
	bound.constraint = fitting;
	json_t *chosen = solve(&bound, requirements, previous, built_with, err);
	if (chosen || !fitting || err->kind != ERROR_NOT_FOUND)
		return chosen;
	chosen = solve(pip, requirements, previous, built_with, err);
	if (chosen)
		console_line(
			"  note       the test's torch may be for another CUDA, since no %s fits",
			fitting);
	return chosen;
}

/* The cell's packages are pinned before this, and its pip before its test-pip. */
static int resolve(const struct request *request, struct pinset *set, struct error *err)
{
	enum layer layer = request->slot;
	const struct pip pip = {.store = request->resolver->store,
				.cell = request->cell,
				.python = &request->locked->of[LAYER_PACKAGES]->pins,
				.is_for_tests = layer == LAYER_TEST_PIP};
	auto_clear(strvec) struct strvec requirements = STRVEC_INIT;
	layer_list_asked(&requirements, request->cell, layer);
	if (layer == LAYER_PIP)
		python_view_relax(request->cell, &requirements);
	const struct pinset *built_with =
		layer == LAYER_TEST_PIP ? request->locked->of[LAYER_PIP] : NULL;
	auto_json json_t *chosen =
		layer == LAYER_TEST_PIP
			? solve_for_tests(&pip, &requirements, request->previous, built_with, err)
			: solve(&pip, &requirements, request->previous, NULL, err);
	if (!chosen && err->kind == ERROR_NOT_FOUND)
		return fail_advise(err,
				   "Only wheels for Python %s and glibc %s count. conda-forge may "
				   "have it, for 'packages'.",
				   request->cell->python, request->cell->glibc);
	if (!chosen)
		return -1;
	/* torch comes first, so that a wrong one is refused before the gigabytes that it needs. */
	if (pin_choices(&pip, chosen, ONLY_TORCH, &set->pins, err) < 0)
		return -1;
	if (layer == LAYER_PIP && check_torch(request, set, err) < 0)
		return -1;
	if (pin_choices(&pip, chosen, ALL_BUT_TORCH, &set->pins, err) < 0)
		return -1;
	if (request->previous)
		say_what_moves(request, set);
	return note_local_wheels(request->cell, set, err);
}

static int restore(const struct restoring *restoring, const struct pins *pins, struct error *err)
{
	const struct store *store = restoring->store;
	const struct pinset *packages = restoring->locked->of[LAYER_PACKAGES];
	auto_clear(pins) struct pins missing = PINS_INIT;
	array_each (pin, pins)
		if (fetch_is_missing(store, pin))
			pins_add_copy(&missing, pin);
	if (!missing.count || store->settings->offline || !packages)
		return 0;
	const struct pip pip = {.store = store, .cell = restoring->cell, .python = &packages->pins};
	return pip_restore(&pip, &missing, err);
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
