#include "channel/sdists.h"

#include "channel/channel.h"
#include "config/profile.h"
#include "recipe/pip_item.h"
#include "recipe/torch.h"

/* pip would go back through every release of a project, and each costs a build. */
enum { MOST_RELEASES = 4, MOST_ROUNDS = 4 };

bool sdists_are_possible(const struct cell *cell)
{
	const char *oldest = profile_value(profile("python", "oldest"), "python_for_wheel");
	return version_compare(cell->python, oldest) >= 0;
}

static int check_worth_building(const struct request *request, const struct pin *sdist,
				const struct pinsets *built, struct error *err)
{
	for (const struct request *at = request; at->outer; at = at->outer)
		if (same(at->building, sdist->name))
			return fail_usage(
				err,
				"%s has no wheel, and building its sdist needs %s itself; "
				"name a wheel of it in 'pip_index'",
				sdist->name, sdist->name);
	int releases = 0;
	array_each (set, built)
		if (same(set->asked.name, sdist->name))
			releases++;
	if (releases < MOST_RELEASES)
		return 0;
	return fail_usage(
		err,
		"%s has no wheel, and the newest %d of its sdists do not go with the other "
		"requirements; name the version of it that does",
		sdist->name, MOST_RELEASES);
}

/* An extension must be built on the torch that it will run with. */
static void hold_to_cells_torch(struct strvec *items, const struct request *request)
{
	const struct pinset *of_build =
		request->slot == LAYER_TEST_PIP ? request->locked->of[LAYER_PIP] : NULL;
	const struct pin *torch = of_build ? pins_find(&of_build->pins, "torch") : NULL;
	if (torch)
		strvec_pushf(items, PIP_ITEM_CONSTRAINT "torch==%s", torch->version);
	auto_clear(strvec) struct strvec asked = STRVEC_INIT;
	layer_list_asked(&asked, request->cell, request->slot);
	strvec_each (text, &asked) {
		auto_clear(pip_item) struct pip_item item = pip_item_read(text);
		auto_free char *name = requirement_name(item.requirement);
		if (item.kind == PIP_REQUIREMENT && same(name, "torch") &&
		    !strchr(item.requirement, '['))
			strvec_pushf(items, PIP_ITEM_CONSTRAINT "%s", text);
	}
}

/* Once its declared needs are there, a backend may ask for more. Returns the wheel's metadata. */
static char *build_by_rounds(const struct request *request, sdists_pinner *pin_wheels,
			     const struct pin *sdist, struct pinset *build, struct error *err)
{
	struct request inner = *request;
	inner.outer = request;
	inner.building = sdist->name;
	inner.previous =
		request->previous ? pinsets_find(&request->previous->sdists, sdist->name) : NULL;
	auto_clear(sdist_study) struct sdist_study study = {.sdist = sdist};
	hold_to_cells_torch(&study.needs, request);
	for (int round = 0; round < MOST_ROUNDS; round++) {
		if (request->study(request->context, &study, err) < 0)
			return NULL;
		if (study.metadata)
			return take_ptr(&study.metadata);
		pinset_clear(build);
		if (pin_wheels(&inner, &study.needs, build, err) < 0) {
			fail_wrap(err, "what the sdist of %s needs to be built", sdist->name);
			/* Other versions of the cell's own requirements would not help. */
			if (err->kind == ERROR_NOT_FOUND)
				err->kind = ERROR_OTHER;
			return NULL;
		}
		pins_sort(&build->pins);
		study.build = build;
	}
	fail_usage(err,
		   "the sdist of %s keeps asking for more; build its wheel, and name that in 'pip'",
		   sdist->name);
	return NULL;
}

int sdists_learn(const struct request *request, sdists_pinner *pin_wheels, struct pip_files *files,
		 struct pinsets *built, struct error *err)
{
	const struct pin_fields fields = {.channel = CHANNEL_PYPI,
					  .path = json_get_text(files->unbuilt, "file"),
					  .name = json_get_text(files->unbuilt, "name"),
					  .version = json_get_text(files->unbuilt, "version"),
					  .sha256 = json_get_text(files->unbuilt, "sha256")};
	const struct store *store = request->resolver->store;
	auto_clear(pins) struct pins pins = PINS_INIT;
	if (pip_files_pin(files, store, fields, &pins, err) < 0 ||
	    check_worth_building(request, pins.items, built, err) < 0)
		return -1;
	const struct pin *sdist = pins.items;
	auto_clear(pinset) struct pinset build = {0};
	auto_free char *metadata = build_by_rounds(request, pin_wheels, sdist, &build, err);
	if (!metadata)
		return -1;
	json_set_text(files->sdists, sdist->sha256.hex, metadata);
	build.key = xstrdup(sdist->sha256.hex);
	build.asked.name = xstrdup(sdist->name);
	*array_push(built) = build;
	build = (struct pinset){0};
	return 0;
}

void sdists_adopt(struct pinset *set, struct pinsets *built)
{
	pins_sort(&set->pins);
	array_each (pin, &set->pins) {
		array_each (build, built) {
			if (!same(build->key, pin->sha256.hex))
				continue;
			replace_text(&build->key, xstrdup(pin->name));
			*array_push(&set->sdists) = *build;
			*build = (struct pinset){0};
		}
	}
}
