#include "channel/conda_cuda.h"

#include "channel/channel.h"
#include "channel/fit.h"
#include "channel/kept.h"
#include "channel/listed.h"
#include "recipe/sections.h"
#include "util/console.h"

struct solving {
	const struct request *request;
	const struct question *core;
	struct fitting fitting;
	struct libraries libraries;
	struct strvec second_choices; /* The libraries for which `conda_else` is asked for. */
	struct conflict conflict;     /* Of the last solve that had no solution. */
};

static void solving_clear(struct solving *solving)
{
	libraries_clear(&solving->libraries);
	strvec_clear(&solving->second_choices);
}

static const char *value_of(const struct solving *solving, const char *library, const char *key)
{
	return toolkit_library_value(&solving->request->cell->toolkit, library, key);
}

static char *packages_of(const struct solving *solving, const char *library, const char *key)
{
	return library_packages(solving->request->cell, library, key);
}

/*
 * The first version that is not to be taken, or NULL. A version that the recipe names need not fit
 * well, and one that is kept from the previous set need not fit at all.
 */
static const char *ceiling_of(const struct solving *solving, const struct library *library,
			      enum fit tolerated)
{
	if (!value_of(solving, library->name, "product"))
		return NULL;
	if (tolerated == FIT_WELL && library->version &&
	    limit_fit(&solving->fitting, library->name, library->version) != FIT_WELL)
		tolerated = FIT_POORLY;
	const struct pin *kept = kept_pin(solving->request, CHANNEL_CONDA, library);
	enum fit as_pinned =
		kept ? limit_fit(&solving->fitting, library->name, kept->version) : FIT_WELL;
	if (as_pinned > tolerated)
		tolerated = as_pinned;
	return limit_ceiling(&solving->fitting, library->name, tolerated);
}

/* `package` may have a bound of its own, as in "cusparselt <0.8". */
static char *spec_of(const char *package, const char *series, const char *ceiling)
{
	auto_clear(strvec) struct strvec bounds = STRVEC_INIT;
	int length = (int)strcspn(package, " ");
	strvec_split(&bounds, package + length, " ");
	if (series)
		strvec_pushf(&bounds, "%s.*", series);
	if (ceiling)
		strvec_pushf(&bounds, "<%s", ceiling);
	auto_free char *joined = strvec_join(&bounds, ",");
	return xasprintf("%.*s%s%s", length, package, *joined ? " " : "", joined);
}

static bool wants_static(const struct solving *solving)
{
	array_each (other, &solving->libraries)
		if (value_of(solving, other->name, "static"))
			return true;
	return false;
}

static bool is_asked_for(const struct solving *solving, const char *name)
{
	array_each (library, &solving->libraries)
		if (same(library->name, name))
			return true;
	return false;
}

static void add_library(struct question *question, const struct solving *solving,
			const struct library *library, enum fit tolerated)
{
	const char *name = library->name;
	bool is_second = strvec_has(&solving->second_choices, name);
	auto_clear(strvec) struct strvec packages = STRVEC_INIT;
	listed_items(&packages, solving->request->cell,
		     value_of(solving, name, is_second ? "conda_else" : "conda"));
	const char *ceiling = ceiling_of(solving, library, tolerated);
	/* An optional library is not given up while a later round could still find a version. */
	bool is_optional =
		library->optional &&
		(tolerated > FIT_WELL || same(ceiling, ceiling_of(solving, library, FIT_POORLY)));
	strvec_each (package, &packages)
		strvec_push_owned(is_optional ? &question->optional : &question->specs,
				  spec_of(package, library->version, ceiling));

	auto_free char *for_static = packages_of(solving, name, "conda_if_static");
	if (for_static && wants_static(solving))
		strvec_push(&question->specs, for_static);
	else if (for_static && library->named)
		strvec_push(&question->optional, for_static);
	auto_free char *brought = packages_of(solving, name, "conda_brings");
	if (!brought || tolerated != FIT_WELL || is_asked_for(solving, brought))
		return;
	const struct library dependency = {.name = brought, .optional = true};
	ceiling = ceiling_of(solving, &dependency, FIT_WELL);
	auto_free char *package = packages_of(solving, brought, "conda");
	if (ceiling)
		strvec_pushf(&question->constraints, "%s<%s", package, ceiling);
}

static void make_question(struct question *question, const struct solving *solving,
			  enum fit tolerated)
{
	question->with_cuda = solving->core->with_cuda;
	strvec_extend(&question->specs, &solving->core->specs);
	strvec_extend(&question->constraints, &solving->core->constraints);
	array_each (library, &solving->libraries)
		add_library(question, solving, library, tolerated);
}

/* Switches a library that the conflict names to its other package. False if there is none. */
static bool take_second_choice(struct solving *solving)
{
	array_each (library, &solving->libraries) {
		if (!value_of(solving, library->name, "conda_else") ||
		    strvec_has(&solving->second_choices, library->name))
			continue;
		auto_free char *package = packages_of(solving, library->name, "conda");
		if (conflict_mentions(&solving->conflict, package)) {
			strvec_push(&solving->second_choices, library->name);
			return true;
		}
	}
	return false;
}

/* Adds a constraint for each package that is of another minor, and was not pinned so before. */
static void hold_to_minor(struct question *question, const struct request *request,
			  const json_t *packages)
{
	const char *minor = request->cell->toolkit.minor.text;
	for (size_t i = 0; i < json_array_size(packages); i++) {
		const char *name = json_get_text(json_array_get(packages, i), "name");
		const char *version = json_get_text(json_array_get(packages, i), "version");
		const struct pin *old =
			request->previous ? pins_find(&request->previous->pins, name) : NULL;
		if (version_in(version, minor) || (old && same(old->version, version)))
			continue;
		array_each (library, profile_file("libraries"))
			if (listed_matches(request->cell, profile_value(library, "conda_of_minor"),
					   name))
				strvec_pushf(&question->constraints, "%s=%s", name, minor);
	}
}

/*
 * Solves again, for the packages of the toolkit's own minor version. If that has no solution with
 * all the same libraries, the first answer, `packages`, stands.
 */
static json_t *prefer_own_minor(const struct request *request, struct question *question,
				json_t *packages, struct error *err)
{
	size_t before = question->constraints.count;
	hold_to_minor(question, request, packages);
	if (question->constraints.count == before)
		return json_incref(packages);
	strvec_extend(&question->specs, &question->optional);
	strvec_clear(&question->optional);
	struct conflict ignored;
	json_t *own = solver_solve(request, question, &ignored, err);
	if (!own && err->kind == ERROR_NOT_FOUND)
		return json_incref(packages);
	return own;
}

static json_t *solve(struct solving *solving, enum fit tolerated, struct error *err)
{
	for (;;) {
		auto_clear(question) struct question question = {0};
		make_question(&question, solving, tolerated);
		auto_json json_t *packages =
			solver_solve(solving->request, &question, &solving->conflict, err);
		if (packages)
			return prefer_own_minor(solving->request, &question, packages, err);
		if (err->kind != ERROR_NOT_FOUND || !take_second_choice(solving))
			return NULL;
	}
}

/* Whether the round for `tolerated` asks the solver anything that the round before did not. */
static bool changes_question(const struct solving *solving, enum fit tolerated)
{
	auto_clear(question) struct question before = {0};
	auto_clear(question) struct question after = {0};
	make_question(&before, solving, tolerated - 1);
	make_question(&after, solving, tolerated);
	auto_free char *old = strvec_join(&before.specs, "\n");
	auto_free char *new = strvec_join(&after.specs, "\n");
	return !same(old, new) || before.constraints.count != after.constraints.count;
}

static const char *version_among(const json_t *packages, const struct solving *solving,
				 const char *library)
{
	auto_free char *package = packages_of(solving, library, "conda");
	for (size_t i = 0; i < json_array_size(packages); i++) {
		const char *name = json_get_text(json_array_get(packages, i), "name");
		if (same(name, package) || same(name, library))
			return json_get_text(json_array_get(packages, i), "version");
	}
	return NULL;
}

static int check_answer(const struct solving *solving, const json_t *packages, struct error *err)
{
	array_each (library, &solving->libraries) {
		if (library->optional || !value_of(solving, library->name, "product"))
			continue;
		const char *version = version_among(packages, solving, library->name);
		if (!version || limit_fit(&solving->fitting, library->name, version) != FIT_NOT)
			continue;
		return fit_refuse(solving->request, CHANNEL_CONDA, library, version, err);
	}
	return 0;
}

static int check_offered(const struct solving *solving, struct error *err)
{
	array_each (library, &solving->libraries) {
		if (value_of(solving, library->name, "conda"))
			continue;
		if (library->optional) {
			console_line("  conda-forge has no %s; going without it", library->name);
			continue;
		}
		fail_misfit(err, "conda-forge has no %s", library->name);
		if (!request_may_use(solving->request, CHANNEL_NVIDIA)) {
			auto_free char *heading =
				sections_heading_to_set(solving->request->cell, KEY_FROM);
			fail_advise(err, "Take NVIDIA's, with 'from = nvidia' in [%s].", heading);
		}
		return -1;
	}
	return 0;
}

/* The last round, without limits, only serves to tell which of them is in the way. */
static json_t *solve_in_rounds(struct solving *solving, struct error *err)
{
	for (enum fit tolerated = FIT_WELL; tolerated <= FIT_NOT; tolerated++) {
		if (tolerated > FIT_WELL && !changes_question(solving, tolerated))
			continue;
		json_t *packages = solve(solving, tolerated, err);
		if (packages || err->kind != ERROR_NOT_FOUND)
			return packages;
	}
	return NULL;
}

/* The libraries that the conflict names, as the recipe has them; else the toolkit. */
static char *blamed_in(const struct solving *solving, const struct conflict *conflict)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	array_each (library, &solving->libraries) {
		auto_free char *package = packages_of(solving, library->name, "conda");
		if (package && *package && conflict_mentions(conflict, package))
			strvec_pushf(&names, "%s%s%s", library->name, library->version ? " " : "",
				     library->version ? library->version : "");
	}
	return names.count ? strvec_join(&names, ", ") : xstrdup("toolkit");
}

/* Whether there is a solution with this newer glibc. If so, `err` is replaced by that advice. */
static bool refuse_for_glibc(const struct solving *failed, const char *glibc, struct error *err)
{
	const struct cell *cell = failed->request->cell;
	auto_free char *raised_glibc = xstrdup(glibc);
	struct cell raised = *cell;
	raised.glibc = raised_glibc;
	struct request request = *failed->request;
	request.cell = &raised;
	auto_clear(solving) struct solving solving = {
		.request = &request, .core = failed->core, .fitting = failed->fitting};
	solving.fitting.cell = &raised;
	auto_clear(strvec) struct strvec named = STRVEC_INIT;
	strvec_each (item, &cell->libraries)
		if (!same(item, "all"))
			strvec_push(&named, item);
	toolkit_libraries(&solving.libraries, &cell->toolkit, &named);

	struct error failure = ERROR_INIT;
	auto_json json_t *packages = solve_in_rounds(&solving, &failure);
	if (failure.kind == ERROR_INTERRUPTED)
		*err = failure;
	if (!packages)
		return false;
	auto_clear(shortfall) struct shortfall shortfall = {.glibc = glibc};
	auto_free char *blamed = blamed_in(&solving, &failed->conflict);
	strvec_pushf(&shortfall.reasons, "conda-forge's %s for CUDA %s needs glibc %s, not %s",
		     blamed, cell->cuda, glibc, cell->glibc);
	array_each (library, &solving.libraries)
		if (value_of(&solving, library->name, "product"))
			limit_explain(&shortfall, &solving.fitting, library,
				      version_among(packages, &solving, library->name));
	fit_refuse_for(&shortfall, cell, err);
	return true;
}

/*
 * Where the cell's glibc is in the way, finds the oldest that would do. profiles/limits.ini cannot
 * tell: a build for an older glibc may exist, and yet not be in conda-forge.
 */
static void look_for_glibc(const struct solving *failed, struct error *err)
{
	array_each (baseline, profile_file("glibc")) {
		if (err->kind != ERROR_NOT_FOUND || !conflict_blames_glibc(&failed->conflict))
			return;
		if (version_compare(baseline->name, failed->request->cell->glibc) > 0 &&
		    refuse_for_glibc(failed, baseline->name, err))
			return;
	}
}

json_t *conda_cuda_solve(const struct request *request, const struct question *core,
			 struct error *err)
{
	auto_clear(solving) struct solving solving = {
		.request = request,
		.core = core,
		.fitting = fitting_of_request(request, CHANNEL_CONDA),
	};
	fit_list_libraries(&solving.libraries, request, CHANNEL_CONDA);
	if (check_offered(&solving, err) < 0)
		return NULL;
	auto_json json_t *packages = solve_in_rounds(&solving, err);
	if (!packages) {
		look_for_glibc(&solving, err);
		return NULL;
	}
	return check_answer(&solving, packages, err) < 0 ? NULL : json_incref(packages);
}
