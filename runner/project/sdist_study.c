#include "project/sdist_study.h"

#include "project/requirements.h"
#include "project/sdist_build.h"
#include "recipe/value.h"

static int take_needs(struct sdist_study *study, const json_t *list, struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(list, &lines);
	auto_free char *text = strvec_join(&lines, "\n");
	if (value_requirements(&study->needs, text, err) < 0)
		return fail_wrap(err, "what %s needs to be built", study->sdist->path);
	return 0;
}

int sdist_study(const struct cell *cell, const struct lock *lock, struct store *store,
		struct sdist_study *study, struct error *err)
{
	struct box box;
	box_init(&box, cell, lock, store->settings);
	if (!study->build) {
		auto_free char *top = sdist_top(store, study->sdist, err);
		auto_json json_t *declared =
			top ? requirements_of_sdist(&box, store, top, err) : NULL;
		return declared ? take_needs(study, declared, err)
				: fail_wrap(err, "%s", study->sdist->path);
	}
	auto_json json_t *answer = sdist_build(&box, store, study->sdist, study->build, err);
	if (!answer)
		return -1;
	study->metadata = xstrdup(json_string_value(json_object_get(answer, "metadata")));
	return take_needs(study, json_object_get(answer, "unmet"), err);
}
