#include "channel/solving.h"

#include <string.h>

#include "channel/torch_fit.h"
#include "recipe/python_view.h"
#include "recipe/torch.h"
#include "util/console.h"

enum { TRIES_WITH_PINS = 2 };

void solving_clear(struct solving *solving)
{
	pip_files_clear(&solving->files);
	strvec_clear(&solving->requirements);
	strvec_clear(&solving->constraints);
	pinsets_clear(&solving->built);
}

/* Adds a constraint for each pin; or only for the one named `only`. */
static void prefer(struct strvec *constraints, const struct pins *pins, const char *only)
{
	array_each (pin, pins)
		if ((!only || same(pin->name, only)) && !requirements_name(constraints, pin->name))
			strvec_pushf(constraints, "%s==%s", pin->name, pin->version);
}

/* Runs pip, again after each sdist that it has stopped at. */
static json_t *try_with(struct solving *solving, const struct strvec *versions,
			struct conflict *conflict, struct error *err)
{
	auto_clear(strvec) struct strvec constraints = STRVEC_INIT;
	strvec_extend(&constraints, &solving->constraints);
	strvec_extend(&constraints, versions);
	for (;;) {
		json_decref(take_ptr(&solving->files.unbuilt));
		json_t *chosen = pip_resolve(&solving->pip, &solving->requirements, &constraints,
					     conflict, err);
		if (!solving->files.unbuilt)
			return chosen;
		if (sdists_learn(solving->request, solving->pin_wheels, &solving->files,
				 &solving->built, err) < 0)
			return NULL;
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
static json_t *solve(struct solving *solving, struct error *err)
{
	const struct request *request = solving->request;
	const struct pinset *built_with = NULL;
	if (solving->pip.is_for_tests)
		built_with = request->locked->of[LAYER_PIP];
	auto_clear(strvec) struct strvec wished = STRVEC_INIT;
	auto_clear(strvec) struct strvec needed = STRVEC_INIT;
	if (built_with) {
		prefer(&wished, &built_with->pins, NULL);
		prefer(&needed, &built_with->pins, "torch");
	}
	if (request->previous) {
		prefer(&wished, &request->previous->pins, NULL);
		prefer(&wished, &request->previous->preferred, NULL);
	}
	if (solving->pip.is_for_tests)
		python_view_drop_wishes(request->cell, &wished);
	auto_free char *asked = strvec_join(&solving->requirements, "\n");
	bool keep_torch = built_with != NULL;
	drop_fixed(&wished, asked, keep_torch);
	struct conflict conflict;
	json_t *chosen = try_with(solving, &wished, &conflict, err);
	if (chosen || err->kind != ERROR_NOT_FOUND || wished.count == needed.count)
		return chosen;

	drop_fixed(&wished, conflict.explanation, keep_torch);
	auto_json json_t *unbound = try_with(solving, &needed, &conflict, err);
	for (size_t i = 0; i < json_array_size(unbound); i++) {
		auto_free char *list = json_join(json_object_get(
			json_object_get(json_array_get(unbound, i), "metadata"), "requires_dist"));
		drop_fixed(&wished, list, keep_torch);
	}
	for (int tries = 0; unbound && wished.count > needed.count && tries < TRIES_WITH_PINS;
	     tries++) {
		chosen = try_with(solving, &wished, &conflict, err);
		if (chosen || err->kind != ERROR_NOT_FOUND)
			return chosen;
		drop_fixed(&wished, conflict.explanation, keep_torch);
	}
	return json_incref(unbound);
}

/* As solve(), but a test's torch is one for the cell's CUDA if the requirements allow that. */
static json_t *solve_fitting(struct solving *solving, struct error *err)
{
	const struct request *request = solving->request;
	if (!solving->pip.is_for_tests)
		return solve(solving, err);
	auto_free char *fitting =
		torch_fit_constraint(request->cell, request->locked->of[LAYER_PIP]);
	solving->pip.constraint = fitting;
	json_t *chosen = solve(solving, err);
	solving->pip.constraint = NULL;
	if (chosen || !fitting || err->kind != ERROR_NOT_FOUND)
		return chosen;
	chosen = solve(solving, err);
	if (chosen)
		console_line(
			"  note       the test's torch may be for another CUDA, since no %s fits",
			fitting);
	return chosen;
}

json_t *solving_choose(struct solving *solving, struct error *err)
{
	const struct request *request = solving->request;
	if (!solving->requirements.count)
		return json_array();
	bool has_sdists = request->previous && request->previous->sdists.count &&
			  sdists_are_possible(request->cell);
	if (!has_sdists) {
		json_t *chosen = solve_fitting(solving, err);
		if (chosen || err->kind != ERROR_NOT_FOUND || !sdists_are_possible(request->cell))
			return chosen;
	}
	solving->files.sdists = json_object();
	return solve_fitting(solving, err);
}
