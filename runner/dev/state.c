#include "dev/state.h"

#include "dev/files.h"
#include "record/folder.h"

#define STATE_FILE "state.json"

static json_int_t get_number(const json_t *json, const char *name)
{
	return json_integer_value(json_object_get(json, name));
}

static char *get_text(const json_t *json, const char *name)
{
	return xstrdup(json_string_value(json_object_get(json, name)));
}

bool dev_state_read(struct dev_state *state, const char *tree)
{
	auto_json json_t *json = record_read(tree, STATE_FILE);
	json_int_t step = get_number(json, "step");
	if (!json || step < 0 || step >= STEP_COUNT)
		return false;
	*state = (struct dev_state){
		.activity = (enum activity)get_number(json, "activity"),
		.step = (enum step)step,
		.step_began = get_number(json, "step_began"),
		.step_ended = get_number(json, "step_ended"),
		.passed = get_number(json, "passed"),
		.is_configured = json_is_true(json_object_get(json, "configured")),
		.reconfigure_for = get_text(json, "reconfigure_for"),
		.is_edited = json_is_true(json_object_get(json, "edited")),
		.is_reshaped = json_is_true(json_object_get(json, "reshaped")),
		.shell_has_built = json_is_true(json_object_get(json, "shell_has_built")),
		.begun = (unsigned)get_number(json, "begun"),
		.restoring = (unsigned)get_number(json, "restoring"),
		.first_failure = get_text(json, "first_failure"),
		.install = get_text(json, "install"),
		.repositories = get_text(json, "repositories"),
	};
	return true;
}

int dev_state_write(const struct dev_state *state, const char *tree, struct error *err)
{
	auto_json json_t *json = json_object();
	json_object_set_new(json, "activity", json_integer(state->activity));
	json_object_set_new(json, "step", json_integer(state->step));
	json_object_set_new(json, "step_began", json_integer(state->step_began));
	json_object_set_new(json, "step_ended", json_integer(state->step_ended));
	json_object_set_new(json, "passed", json_integer(state->passed));
	json_object_set_new(json, "configured", json_boolean(state->is_configured));
	json_set_text(json, "reconfigure_for", state->reconfigure_for);
	json_object_set_new(json, "edited", json_boolean(state->is_edited));
	json_object_set_new(json, "reshaped", json_boolean(state->is_reshaped));
	json_object_set_new(json, "shell_has_built", json_boolean(state->shell_has_built));
	json_object_set_new(json, "begun", json_integer(state->begun));
	json_object_set_new(json, "restoring", json_integer(state->restoring));
	json_set_text(json, "first_failure", state->first_failure);
	json_set_text(json, "install", state->install);
	json_set_text(json, "repositories", state->repositories);
	return files_put_json(tree, STATE_FILE, json, err);
}

void dev_state_clear(struct dev_state *state)
{
	cleanup_free(&state->reconfigure_for);
	cleanup_free(&state->first_failure);
	cleanup_free(&state->install);
	cleanup_free(&state->repositories);
	*state = (struct dev_state){0};
}
