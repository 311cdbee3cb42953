#include "lock/addon.h"

#include <string.h>

#include "lock/redist.h"
#include "lock/server.h"

static bool fits(const struct library *library, const char *version)
{
	return !library->version || version_in(version, library->version);
}

static void library_list(struct strvec *items, const struct request *request,
			 const struct library *library, const char *key)
{
	strvec_split(items, toolkit_library_value(&request->cell->toolkit, library->name, key),
		     ",\n");
}

static int from_manifests(const struct request *request, const struct library *library,
			  struct pins *pins, struct error *err)
{
	const struct toolkit *toolkit = &request->cell->toolkit;
	const char *product = toolkit_library_value(toolkit, library->name, "product");
	const char *newest = toolkit_library_value(toolkit, library->name, "newest");
	auto_clear(strvec) struct strvec labels = STRVEC_INIT;
	library_list(&labels, request, library, "releases");
	/* A release that is newer than the profiles can be named in full. */
	if (library->version && version_is_valid(library->version, 3, 4))
		strvec_push_new(&labels, library->version);

	for (size_t i = labels.count; i-- > 0;) {
		const char *label = labels.items[i];
		if (!fits(library, label) ||
		    (newest && version_compare(version_cut(label, 3).text, newest) > 0))
			continue;
		const json_t *manifest = server_manifest(request->resolver, product, label, err);
		if (manifest && redist_pin(pins, manifest, product, library->name,
					   version_cut(toolkit->minor.text, 1).text, err) == 0)
			return 0;
		if (err->errnum != ENOENT)
			return -1;
	}
	return fail_lacking(err, "no manifest fits");
}

/* Items are "VERSION PATH". */
static int from_files(const struct request *request, const struct library *library,
		      struct pins *pins, struct error *err)
{
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	library_list(&files, request, library, "files");
	strvec_each (file, &files) {
		const char *path = strchr(file, ' ') + 1;
		auto_free char *version = xstrndup(file, path - 1 - file);
		if (fits(library, version))
			return server_pin_file(request->resolver, pins, library->name, version,
					       path, err);
	}
	return fail_lacking(err, "no file fits");
}

int addon_pin(const struct request *request, const struct library *library, struct pins *pins,
	      struct error *err)
{
	const struct pin *old =
		request->previous ? pins_find(&request->previous->pins, library->name) : NULL;
	if (old && same(old->source, SOURCE_NVIDIA) && fits(library, old->version)) {
		pins_add_copy(pins, old);
		return 0;
	}
	bool files_first =
		toolkit_library_value(&request->cell->toolkit, library->name, "prefer_files");
	if ((files_first ? from_files : from_manifests)(request, library, pins, err) == 0 ||
	    (err->errnum == ENOENT &&
	     (files_first ? from_manifests : from_files)(request, library, pins, err) == 0))
		return 0;
	if (err->errnum != ENOENT)
		return -1;
	return fail_lacking(err, "it has no %s%s%s for CUDA %s", library->name,
			    library->version ? " " : "", library->version ? library->version : "",
			    request->cell->cuda);
}
