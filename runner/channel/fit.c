#include "channel/fit.h"

#include "channel/channel.h"
#include "channel/kept.h"
#include "channel/listed.h"
#include "recipe/fix.h"
#include "recipe/scope.h"
#include "recipe/sections.h"
#include "recipe/torch.h"
#include "util/console.h"

static const char *version_asked(const struct cell *cell, const struct library *library)
{
	return library_has_versions(cell, library->name) ? library->version
							 : cell->toolkit.minor.text;
}

/*
 * The cell's archs without those older than `oldest`. If a dropped arch had PTX, `oldest` is listed
 * with PTX in its place. If no arch is left, the result is `oldest` alone.
 */
static char *archs_from(const struct cell *cell, const char *oldest)
{
	auto_clear(strvec) struct strvec kept = STRVEC_INIT;
	auto_free char *with_ptx = xasprintf("%s+ptx", oldest);
	strvec_each (arch, &cell->archs) {
		if (version_compare(arch, oldest) < 0) {
			if (text_ends_with(arch, "+ptx"))
				strvec_push_new(&kept, with_ptx);
		} else if (!same(arch, oldest) || !strvec_has(&kept, with_ptx)) {
			strvec_push_new(&kept, arch);
		}
	}
	return kept.count ? strvec_join(&kept, ", ") : xstrdup(oldest);
}

static char *setting_cure(const struct shortfall *shortfall, const struct cell *cell, enum key key,
			  const char *value)
{
	if (!scope_is_shared(cell, key)) {
		auto_free char *heading = sections_heading_to_set(cell, key);
		return xasprintf("set '%s = %s' in [%s]", key_name(key), value, heading);
	}
	auto_free char *glob = scope_glob(cell, key, shortfall->glibc != NULL);
	return xasprintf("set '%s = %s' in a new last section [%s %s]", key_name(key), value,
			 key_section(key), glob);
}

/* The changes to the cell that, together, make up for the shortfall. */
static char *cure_of(const struct shortfall *shortfall, const struct cell *cell)
{
	const char *newest = cell->scope.newest_glibc.text;
	if (shortfall->glibc && *newest && version_compare(newest, shortfall->glibc) >= 0) {
		auto_free char *heading = sections_heading(cell, KEY_EXCLUDE);
		return xasprintf("add %s to 'exclude' in [%s]: the recipe has that cell for "
				 "glibc %s too",
				 cell->name, heading, newest);
	}
	auto_clear(strvec) struct strvec changes = STRVEC_INIT;
	if (shortfall->arch) {
		auto_free char *archs = archs_from(cell, shortfall->arch);
		strvec_push_owned(&changes, setting_cure(shortfall, cell, KEY_ARCH, archs));
	}
	if (shortfall->glibc)
		strvec_push_owned(&changes,
				  setting_cure(shortfall, cell, KEY_GLIBC, shortfall->glibc));
	if (shortfall->cxx_library && cell->wheel.dir) {
		auto_free char *heading = sections_heading(cell, KEY_WHEEL_BUNDLE);
		strvec_pushf(&changes, "take %s out of 'bundle' in [%s]", shortfall->cxx_library,
			     heading);
	} else if (shortfall->cxx_library) {
		strvec_push_owned(&changes, setting_cure(shortfall, cell, KEY_CXX_RUNTIME, "full"));
	}
	return strvec_join(&changes, ", and ");
}

bool fit_cures_agree(const struct cell *a, const struct cell *b)
{
	static const enum key named[] = {KEY_ARCH,	   KEY_GLIBC,	KEY_CXX_RUNTIME,
					 KEY_WHEEL_BUNDLE, KEY_EXCLUDE, KEY_FROM};
	for (size_t i = 0; i < COUNT(named); i++)
		if (!sections_agree(a, b, named[i]))
			return false;
	return true;
}

/* The same changes as a fix. */
static void offer_fix(const struct shortfall *shortfall, const struct cell *cell, struct error *err)
{
	auto_clear(strbuf) struct strbuf edits = STRBUF_INIT;
	if (shortfall->arch) {
		auto_free char *archs = archs_from(cell, shortfall->arch);
		strbuf_addf(&edits, "[cuda] arch = %s\n", archs);
	}
	if (shortfall->glibc)
		strbuf_addf(&edits, "[host] glibc = %s\n", shortfall->glibc);
	if (shortfall->cxx_library && cell->wheel.dir)
		strbuf_addf(&edits, "[wheel] bundle -= %s\n", shortfall->cxx_library);
	else if (shortfall->cxx_library)
		strbuf_adds(&edits, "[host] cxx_runtime = full\n");
	fix_offer(err, "%s", edits.data);
}

int fit_refuse_for(const struct shortfall *shortfall, const struct cell *cell, struct error *err)
{
	auto_free char *reasons = strvec_join(&shortfall->reasons, ";\n");
	auto_free char *cure = cure_of(shortfall, cell);
	fail_misfit(err, "%s.\nTo make it fit, %s.", reasons, cure);
	offer_fix(shortfall, cell, err);
	return -1;
}

static void offer_older(const struct fitting *fitting, const struct library *library,
			struct error *err)
{
	if (library->version && limit_has_older(fitting, library->name))
		fail_advise(err, "Or name %s without a version, for the newest that fits.",
			    library->name);
}

int fit_check_recipe(const struct request *request, struct error *err)
{
	const struct cell *cell = request->cell;
	const struct fitting fitting = fitting_of_request(request, NULL);
	auto_clear(libraries) struct libraries libraries = {0};
	cell_libraries(&libraries, cell);
	auto_clear(shortfall) struct shortfall shortfall = {0};
	const struct library *misfit = NULL;
	size_t misfits = 0;
	array_each (library, &libraries) {
		const char *version = version_asked(cell, library);
		if (library->optional || limit_fit(&fitting, library->name, version) != FIT_NOT ||
		    kept_pin(request, NULL, library))
			continue;
		limit_explain(&shortfall, &fitting, library, version);
		misfit = library;
		misfits++;
	}
	if (!misfit)
		return 0;
	/*
	 * Where conda-forge is the only channel, the cure must meet the limits of its builds too.
	 */
	if (!request_may_use(request, CHANNEL_NVIDIA)) {
		const struct fitting in_conda = fitting_of_request(request, CHANNEL_CONDA);
		array_each (library, &libraries)
			if (!library->optional)
				limit_explain_channel(&shortfall, &in_conda, library);
	}
	fit_refuse_for(&shortfall, cell, err);
	if (misfits == 1)
		offer_older(&fitting, misfit, err);
	return -1;
}

int fit_refuse(const struct request *request, const char *channel, const struct library *library,
	       const char *version, struct error *err)
{
	const struct cell *cell = request->cell;
	const struct fitting fitting = fitting_of_request(request, channel);
	auto_clear(shortfall) struct shortfall shortfall = {0};
	limit_explain(&shortfall, &fitting, library, version);
	fit_refuse_for(&shortfall, cell, err);
	offer_older(&fitting, library, err);
	if (shortfall.other_channel_is_free && !library->version &&
	    !request_may_use(request, CHANNEL_NVIDIA)) {
		auto_free char *heading = sections_heading_to_set(cell, KEY_FROM);
		fail_advise(err, "Or take NVIDIA's build, with 'from = nvidia' in [%s].", heading);
	}
	return -1;
}

/* Adds what keeps the library, or one that it needs, from fitting in any version. */
static void explain_with_needs(struct shortfall *shortfall, const struct request *request,
			       const char *channel, const char *name)
{
	const struct cell *cell = request->cell;
	const struct fitting fitting = fitting_of_request(request, NULL);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	strvec_push(&names, name);
	auto_clear(libraries) struct libraries libraries = {0};
	toolkit_libraries(&libraries, &cell->toolkit, &names);
	array_each (library, &libraries)
		if (!kept_pin(request, channel, library))
			limit_explain(shortfall, &fitting, library, version_asked(cell, library));
}

void fit_list_libraries(struct libraries *libraries, const struct request *request,
			const char *channel)
{
	auto_clear(libraries) struct libraries asked = {0};
	cell_libraries(&asked, request->cell);
	array_each (library, &asked) {
		if (kept_out(request, channel, library))
			continue;
		auto_clear(shortfall) struct shortfall shortfall = {0};
		if (library->optional && !kept_pin(request, channel, library))
			explain_with_needs(&shortfall, request, channel, library->name);
		if (shortfall.reasons.count) {
			console_line("  %s; going without %s", shortfall.reasons.items[0],
				     library->name);
			continue;
		}
		*array_push(libraries) = *library;
		*library = (struct library){0};
	}
}

/* Why the set's pin of a library with versions of its own does not fit the cell, or NULL. */
static char *misfit_of(const struct cell *cell, const struct pinset *packages,
		       const struct pinset *set, const struct library *library)
{
	const struct pin *pin = library_find_pin(&set->pins, cell, library->name);
	if (!pin || !library_has_versions(cell, library->name))
		return NULL;
	const struct fitting fitting = fitting_for(cell, packages, pin->channel);
	auto_clear(shortfall) struct shortfall shortfall = {0};
	limit_explain(&shortfall, &fitting, library, pin->version);
	if (!shortfall.reasons.count)
		return NULL;
	return xasprintf("%s %s does not fit: %s", library->name, pin->version,
			 shortfall.reasons.items[0]);
}

char *fit_objection(const struct cell *cell, const struct pinset *packages,
		    const struct pinset *set)
{
	auto_clear(libraries) struct libraries libraries = {0};
	cell_libraries(&libraries, cell);
	array_each (library, &libraries) {
		char *misfit = library->optional ? NULL : misfit_of(cell, packages, set, library);
		if (misfit)
			return misfit;
	}
	return NULL;
}

void fit_list_replaced(struct strvec *reasons, const struct request *request)
{
	auto_clear(libraries) struct libraries libraries = {0};
	cell_libraries(&libraries, request->cell);
	array_each (library, &libraries) {
		if (!request->previous || kept_pin(request, NULL, library))
			continue;
		auto_free char *misfit =
			misfit_of(request->cell, request->locked->of[LAYER_PACKAGES],
				  request->previous, library);
		if (misfit)
			strvec_push_new(reasons, misfit);
	}
}
