/* The channel of NVIDIA's own server: redistributable archives, or .deb files for older CUDA. */
#include <fnmatch.h>
#include <string.h>

#include "channel/addon.h"
#include "channel/apt.h"
#include "channel/channel.h"
#include "channel/fit.h"
#include "channel/layout.h"
#include "channel/listed.h"
#include "channel/purl.h"
#include "channel/redist.h"
#include "channel/server.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

/* For a version that no profile knows, patch releases are looked for from this one down. */
enum { HIGHEST_PATCH = 4 };

/* Where one release's components are listed: in a manifest, or in a repository's index. */
struct catalogue {
	const struct request *request;
	const json_t *listing;
	const char *repository; /* NULL for a manifest. */
	const char *label;	/* NULL for the newest in a repository. */
};

static int pin_component(const struct catalogue *catalogue, const char *component,
			 struct pins *pins, struct error *err)
{
	const struct toolkit *toolkit = &catalogue->request->cell->toolkit;
	/* Two libraries may share a component. */
	if (pins_find(pins, component))
		return 0;
	if (!catalogue->repository)
		return redist_pin(pins, catalogue->listing, "cuda", component,
				  catalogue->request->cell, err);

	/* "NAME", "NAME SERIES", or "NAME-*" for the name with the toolkit's version. */
	auto_clear(strbuf) struct strbuf name = STRBUF_INIT;
	strbuf_add(&name, component, strcspn(component, " "));
	strbuf_replace(&name, "*", toolkit->minor.text);
	strbuf_replace(&name, ".", "-");
	auto_free char *nvcc = catalogue->label ? toolkit_nvcc_of(toolkit, catalogue->label) : NULL;
	const char *space = strchr(component, ' ');
	const char *series = NULL;
	if (space)
		series = space + 1;
	else if (text_after(component, "cuda-nvcc-"))
		series = nvcc;

	if (pins_find(pins, name.data))
		return 0;
	const struct pinset *previous = catalogue->request->previous;
	const struct pin *old = previous ? pins_find(&previous->pins, name.data) : NULL;
	if (old && (!series || version_in(old->version, series))) {
		pins_add_copy(pins, old);
		return 0;
	}
	return apt_pin(pins, catalogue->listing, catalogue->repository, name.data, series, err);
}

static int pin_components(const struct catalogue *catalogue, const char *list, struct pins *pins,
			  struct error *err)
{
	auto_clear(strvec) struct strvec components = STRVEC_INIT;
	listed_items(&components, catalogue->request->cell, list);
	strvec_each (component, &components)
		if (pin_component(catalogue, component, pins, err) < 0)
			return -1;
	return 0;
}

static int pin_libraries(const struct catalogue *catalogue, struct pins *pins, struct error *err)
{
	const struct cell *cell = catalogue->request->cell;
	auto_clear(libraries) struct libraries libraries = {0};
	fit_list_libraries(&libraries, catalogue->request, CHANNEL_NVIDIA);
	array_each (library, &libraries) {
		const char *components = toolkit_library_value(
			&cell->toolkit, library->name, catalogue->repository ? "apt" : "redist");
		int result = library_has_versions(cell, library->name)
				     ? addon_pin(catalogue->request, library, pins, err)
				     : pin_components(catalogue, components, pins, err);
		if (result == 0)
			continue;
		bool is_misfit = err->kind == ERROR_MISFIT;
		if (!library->optional || !(is_misfit || err->kind == ERROR_NOT_FOUND))
			return -1;
		console_line("  NVIDIA has no %s for CUDA %s%s; going without it", library->name,
			     cell->cuda, is_misfit ? " that fits" : "");
	}
	return 0;
}

/* The release whose nvcc this is; the newest, where several share one. */
static char *release_of(const struct toolkit *toolkit, const char *nvcc)
{
	const char *found = toolkit->minor.text;
	array_each (release, profile_section(toolkit->profile, "releases"))
		if (same(release->value, nvcc))
			found = release->key;
	return xstrdup(found);
}

static int pin_release(const struct catalogue *catalogue, struct pinset *set, struct error *err)
{
	const struct toolkit *toolkit = &catalogue->request->cell->toolkit;
	const char *core = catalogue->repository ? toolkit_value(toolkit, "apt", "packages")
						 : toolkit_value(toolkit, "redist", "components");
	pins_clear(&set->pins);
	if (pin_components(catalogue, core, &set->pins, err) < 0)
		return -1;
	bool needs_targets_nvcc = cell_is_cross(catalogue->request->cell) &&
				  !pins_find(&set->pins, "libnvptxcompiler");
	if (needs_targets_nvcc &&
	    pin_component(catalogue, REDIST_TARGETS_NVCC, &set->pins, err) < 0)
		return -1;
	/* nvcc is listed first. */
	const char *nvcc = set->pins.items[0].version;
	replace_text(&set->version, xstrndup(nvcc, strspn(nvcc, DIGITS ".")));
	if (!version_is_valid(set->version, 1, 5))
		return fail(err, "NVIDIA's index gives nvcc the odd version '%s'", nvcc);
	replace_text(&set->release, catalogue->label ? xstrdup(catalogue->label)
						     : release_of(toolkit, set->version));
	return pin_libraries(catalogue, &set->pins, err);
}

static int from_apt(const struct request *request, struct pinset *set, struct error *err)
{
	const struct cell *cell = request->cell;
	if (cell_is_cross(cell))
		return fail_lacking(err, "cross cells need CUDA 11.4.2 or newer");
	bool exact = !same(cell->cuda, cell->toolkit.minor.text);
	auto_free char *nvcc = exact ? toolkit_nvcc_of(&cell->toolkit, cell->cuda) : NULL;
	if (exact && !nvcc)
		return fail_lacking(err, "it has no such release");
	auto_clear(strvec) struct strvec systems = STRVEC_INIT;
	listed_items(&systems, cell, toolkit_value(&cell->toolkit, "apt", "repositories"));
	strvec_each (system, &systems) {
		auto_free char *repository =
			xasprintf("cuda/repos/%s/%s", system, cell->platform->nvidia_arch);
		const struct catalogue catalogue = {
			.request = request,
			.listing = server_apt_index(request->resolver, repository, cell->platform,
						    err),
			.repository = repository,
			.label = exact ? cell->cuda : NULL,
		};
		if (catalogue.listing && pin_release(&catalogue, set, err) == 0)
			return 0;
		/* Once a repository has had nvcc, no other is tried. */
		if (err->kind != ERROR_NOT_FOUND || set->version)
			break;
	}
	return -1;
}

static bool is_in_apt(const struct toolkit *toolkit, const char *release)
{
	if (!profile_section(toolkit->profile, "apt"))
		return false;
	const char *until = toolkit_value(toolkit, "apt", "until");
	if (!until)
		return true;
	bool means_newest = same(release, toolkit->minor.text);
	return !means_newest && version_compare(release, until) <= 0;
}

/* The releases to try, the best last. */
static void list_labels(struct strvec *labels, const struct request *request)
{
	const struct toolkit *toolkit = &request->cell->toolkit;
	if (!same(request->cell->cuda, toolkit->minor.text)) {
		strvec_push(labels, request->cell->cuda);
		return;
	}
	for (int patch = 0; toolkit->assumed && patch <= HIGHEST_PATCH; patch++)
		strvec_pushf(labels, "%s.%d", toolkit->minor.text, patch);
	array_each (release, profile_section(toolkit->profile, "releases"))
		if (!toolkit->assumed && !is_in_apt(toolkit, release->key))
			strvec_push(labels, release->key);
	const char *old = request->previous ? request->previous->release : NULL;
	if (old && !is_in_apt(toolkit, old))
		strvec_push(labels, old);
}

static int from_redist(const struct request *request, struct pinset *set, struct error *err)
{
	auto_clear(strvec) struct strvec labels = STRVEC_INIT;
	list_labels(&labels, request);
	for (size_t i = labels.count; i-- > 0;) {
		const struct catalogue catalogue = {
			.request = request,
			.listing = server_manifest(request->resolver, "cuda", labels.items[i], err),
			.label = labels.items[i],
		};
		if (catalogue.listing)
			return pin_release(&catalogue, set, err);
		if (err->kind != ERROR_NOT_FOUND)
			return -1;
	}
	return fail_lacking(err, "it has no such release");
}

static int resolve(const struct request *request, struct pinset *set, struct error *err)
{
	const struct cell *cell = request->cell;
	int result = is_in_apt(&cell->toolkit, cell->cuda) ? from_apt(request, set, err)
							   : from_redist(request, set, err);
	if (result == 0)
		return 0;
	if (err->kind == ERROR_UNREACHABLE)
		return channel_cure(&channel_nvidia, err);
	if (err->kind != ERROR_NOT_FOUND)
		return -1;
	auto_free char *url = url_shown(request->resolver->store->settings->nvidia_url);
	return fail_wrap(err, "CUDA %s is not to be had from %s", cell->cuda, url);
}

static bool is_deb(const struct pin *pin)
{
	return text_ends_with(pin->path, ".deb");
}

static const char *library_key(const struct pin *pin)
{
	return is_deb(pin) ? "apt" : "redist";
}

static const char *base_url(const struct store *store)
{
	return store->settings->nvidia_url;
}

/* The path without its first folder; NULL if it has none. */
static const char *below_top(const char *path)
{
	const char *slash = strchr(path, '/');
	return slash ? slash + 1 : NULL;
}

static char *place_from_deb(const char *path, const struct pin *pin, const struct cell *cell)
{
	/* The folder's name goes on with the version, as in cuda-11.2. */
	const char *toolkit = text_after(path, "usr/local/cuda");
	if (toolkit)
		return below_top(toolkit) ? layout_in_toolkit(below_top(toolkit), pin, cell) : NULL;
	if (fnmatch("usr/share/doc/*/copyright", path, 0) == 0)
		return layout_licence(path, pin);

	/* cuBLAS 10.2 installs into the system's own folders. */
	auto_free char *libraries = xasprintf("usr/lib/%s", cell->platform->multiarch);
	char *placed = layout_moved_to_target(path, "usr/include", "include", cell);
	if (!placed)
		placed = layout_moved_to_target(path, "usr/lib/pkgconfig", LAYOUT_PKGCONFIG, cell);
	if (!placed)
		placed = layout_moved_to_target(path, libraries, "lib", cell);
	return placed;
}

static char *place_from_redist(const char *path, const struct pin *pin, const struct cell *cell)
{
	const char *inside = below_top(path);
	if (!inside)
		return NULL;
	bool is_library = path_below(inside, "lib");
	if (same(pin->name, REDIST_TARGETS_NVCC) && !is_library)
		return NULL;
	if (listed_for_builder(cell, pin->name) && is_library)
		return NULL;
	if (fnmatch("lib/[0-9]*/*", inside, 0) != 0)
		return layout_in_toolkit(inside, pin, cell);
	/* cuTENSOR up to 2.2 has lib/11, lib/11.0 and lib/12. The toolkit takes its own major's. */
	auto_free char *own = xasprintf("lib/%s", version_cut(cell->toolkit.minor.text, 1).text);
	return layout_moved_to_target(inside, own, "lib", cell);
}

static char *place_in_toolkit(const char *path, const struct pin *pin, const struct cell *cell)
{
	return is_deb(pin) ? place_from_deb(path, pin, cell) : place_from_redist(path, pin, cell);
}

const struct channel channel_nvidia = {
	.name = CHANNEL_NVIDIA,
	.form = PIN_ARCHIVE,
	.resolve = resolve,
	.serves_cuda = true,
	.library_key = library_key,
	.has_static_libraries = true,
	.base_url = base_url,
	.url_variable = "CUDABOX_NVIDIA_URL",
	.place_in_toolkit = place_in_toolkit,
	.purl = purl_nvidia,
};
