#include "project/backend.h"

#include "package/wheel.h"
#include "project/early_step.h"
#include "recipe/pip_item.h"
#include "recipe/python_view.h"
#include "util/file.h"
#include "util/tree.h"

enum { ANSWER_LIMIT = 1 << 20 };

json_t *backend_question(const struct cell *cell, struct backend_topics topics)
{
	auto_clear(strvec) struct strvec hooks = STRVEC_INIT;
	if (topics.build_needs)
		strvec_push(&hooks, "get_requires_for_build_wheel");
	if (topics.build_needs && cell->wheel.sdist)
		strvec_push(&hooks, "get_requires_for_build_sdist");
	auto_clear(strvec) struct strvec of_build = STRVEC_INIT;
	auto_clear(strvec) struct strvec of_test = STRVEC_INIT;
	bool build_has_project = pip_items_list_extras(&of_build, &cell->pip);
	pip_items_list_extras(&of_test, &cell->test_pip);
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	strvec_extend(&of_test, &view.extras);
	json_t *question =
		json_pack("{s:o, s:o, s:o, s:b, s:o, s:o}", "dir", json_text(cell->wheel.dir),
			  "config_settings", json_texts(&cell->wheel.config_settings), "hooks",
			  json_texts(&hooks), "metadata", topics.dependencies, "build_extras",
			  build_has_project ? json_texts(&of_build) : json_null(), "test_extras",
			  json_texts(&of_test));
	if (view.without_dependencies)
		json_object_set_new(question, "without_dependencies", json_true());
	return question;
}

json_t *backend_answer(const struct box *box, const struct store *store, const json_t *question,
		       json_t **inputs, struct error *err)
{
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	if (scratch_open(&work, box->settings->work, NULL, err) < 0)
		return NULL;
	auto_free char *out = path_join(work.path, "out");
	auto_free char *path = path_join(out, "question");
	const struct early_step step = {.box = box,
					.store = store,
					.work = &work,
					.step = STEP_WHEEL,
					.script = "python " WHEEL_SCRIPTS
						  "/backend_needs.py /out/question /out/answer"};
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (path_make_dirs(out, err) < 0 || json_write(question, path, err) < 0 ||
	    early_step_run(&step, inputs, err) < 0 || tree_open(&tree, work.path, err) < 0)
		return NULL;

	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	tree_read_file(&tree, "out/answer", ANSWER_LIMIT, &text);
	json_t *answer = json_loads(text.data, 0, NULL);
	if (!answer)
		fail_check(err, "it gave no answer");
	return answer;
}
