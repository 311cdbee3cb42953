#include "cell/exec_need.h"

#include "cell/runtime_plan.h"
#include "cell/runtime_record.h"
#include "inspect/audit.h"
#include "inspect/host_fit.h"
#include "record/manifest.h"

enum { NAMES_SHOWN = 3 };

/* Without the layers, the manifest still names what is linked to. */
static void plan_from_loads(struct runtime_plan *plan, const json_t *loads)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(loads, &names);
	strvec_each (name, &names)
		if (facts_kind(json_object_get(loads, name)) != BINARY_MISSING)
			*array_push(&plan->libraries) = (struct planned_library){
				.name = xstrdup(name), .path = xstrdup("")};
}

static void get_plan(struct runtime_plan *plan, const char *folder, const json_t *manifest,
		     const struct settings *settings)
{
	if (runtime_plan_read(plan, folder, settings))
		return;
	struct error ignored = ERROR_INIT;
	/* Most cells link to nothing of the box, and get no home in the store. */
	bool has_loads = json_object_size(manifest_loads(manifest));
	auto_close int lock = has_loads ? hold_lock_home(settings, folder, &ignored) : -1;
	if (runtime_plan_make(plan, folder, settings, false, &ignored) < 0)
		plan_from_loads(plan, manifest_loads(manifest));
}

static void add_clause(struct strbuf *reason, const char *verb, const struct strvec *names)
{
	if (!names->count)
		return;
	strbuf_addf(reason, "%s %s ", reason->len ? ", and" : "this host", verb);
	for (size_t i = 0; i < names->count && i < NAMES_SHOWN; i++)
		strbuf_addf(reason, "%s%s", i ? ", " : "", names->items[i]);
	if (names->count > NAMES_SHOWN)
		strbuf_addf(reason, " and %zu more", names->count - NAMES_SHOWN);
}

char *exec_need_reason(const char *folder, const struct settings *settings)
{
	struct error ignored = ERROR_INIT;
	auto_free char *real = path_absolute(folder);
	auto_json json_t *manifest = runtime_record_read(real, &ignored);
	if (!json_object_size(manifest_outputs(manifest)) || json_object_get(manifest, "wheel"))
		return NULL;
	auto_clear(runtime_plan) struct runtime_plan plan = {0};
	get_plan(&plan, real, manifest, settings);
	if (!plan.libraries.count)
		return NULL;

	auto_json json_t *total = audit_total(manifest_audit(manifest), manifest_loads(manifest));
	auto_clear(strvec) struct strvec absent = STRVEC_INIT;
	auto_clear(strvec) struct strvec old = STRVEC_INIT;
	auto_clear(strvec) struct strvec other = STRVEC_INIT;
	array_each (library, &plan.libraries) {
		if (library->is_in_reach)
			continue;
		enum host_copy copy = host_fit_copy(total, library->name, library->path);
		if (copy == HOST_COPY_ABSENT)
			strvec_push(&absent, library->name);
		else if (copy == HOST_COPY_TOO_OLD)
			strvec_push(&old, library->name);
		else if (copy == HOST_COPY_OTHER && !library->is_systems)
			strvec_push(&other, library->name);
	}
	auto_clear(strbuf) struct strbuf reason = STRBUF_INIT;
	add_clause(&reason, "lacks", &absent);
	add_clause(&reason, "has too old a", &old);
	add_clause(&reason, "would load its own", &other);
	return reason.len ? text_printable(reason.data, reason.len) : NULL;
}
