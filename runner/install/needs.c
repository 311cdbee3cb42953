#include "install/needs.h"

#include "box/prepare.h"
#include "cell/test.h"
#include "channel/fetch.h"
#include "inspect/audit.h"
#include "package/providers.h"
#include "project/provision.h"
#include "project/sdist_build.h"
#include "recipe/python_view.h"
#include "recipe/torch.h"
#include "record/folder.h"
#include "record/manifest.h"
#include "util/file.h"
#include "util/tree.h"

static int unpin(const struct kept *kept, struct error *err)
{
	auto_free char *path = path_join(kept->dir, "recipe.lock");
	auto_clear(lock) struct lock lock = LOCK_INIT;
	if (lock_read(&lock, path, err) < 0)
		return -1;
	size_t count = lock.count;
	for (size_t i = lock.count; i-- > 0;)
		if (lock.items[i]->asked.slot == LAYER_TEST_PIP)
			lock_remove(&lock, i);
	return lock.count < count ? lock_write(&lock, path, err) : 0;
}

int needs_make_view(struct kept *kept, const struct target *target, const struct strvec *earlier,
		    const struct strvec *extras, bool without_dependencies, struct error *err)
{
	auto_free char *view = path_join(kept->dir, PYTHON_VIEW_DIR);
	json_t *relied_on = json_object_get(kept->notes, "relied_on");
	bool is_known = json_is_object(relied_on);
	auto_json json_t *answer =
		target_ask(target, "make_view",
			   json_pack("{s:o, s:o, s:o, s:o, s:b}", "extras", json_texts(extras),
				     "folder", json_text(view), "earlier", json_texts(earlier),
				     "relied_on", is_known ? json_incref(relied_on) : json_object(),
				     "without_dependencies", without_dependencies),
			   err);
	if (!answer)
		return -1;
	bool has_changed = json_is_true(json_object_get(answer, "has_changed"));
	/* Offline, nothing can be pinned anew, so a doubt is not enough. */
	bool is_doubtful = !is_known && !target->store->settings->offline;
	/* A run that fails may have changed the pins, and notes nothing. */
	json_object_del(kept->notes, "relied_on");
	if (kept_save(kept, err) < 0)
		return -1;
	return has_changed || is_doubtful ? unpin(kept, err) : 0;
}

int needs_list_wheels(const struct box *box, const struct store *store, struct strvec *wheels,
		      struct error *err)
{
	const struct pinset *set = box->pins.of[LAYER_TEST_PIP];
	if (!set)
		return 0;
	auto_clear(pins) struct pins pins = PINS_INIT;
	array_each (pin, &set->pins)
		if (text_ends_with(pin->path, ".whl"))
			pins_add_copy(&pins, pin);
	if (prepare_restore(box, store, &pins, err) < 0 || fetch_archives(store, &pins, err) < 0)
		return -1;
	array_each (pin, &pins)
		strvec_push_owned(wheels, store_path(store, STORE_ARCHIVES, pin->sha256.hex));
	return sdist_build_list(box, store, LAYER_TEST_PIP, wheels, err);
}

int needs_note(struct kept *kept, const struct target *target, const struct cell *cell,
	       const struct strvec *wheels, struct error *err)
{
	auto_clear(strvec) struct strvec asked = STRVEC_INIT;
	layer_list_asked(&asked, cell, LAYER_TEST_PIP);
	auto_free char *view = path_join(kept->dir, PYTHON_VIEW_DIR);
	auto_json json_t *answer =
		target_ask(target, "list_relied_on",
			   json_pack("{s:o, s:o, s:o}", "folder", json_text(view), "requirements",
				     json_texts(&asked), "pinned", json_texts(wheels)),
			   err);
	if (!answer)
		return -1;
	json_object_set(kept->notes, "relied_on", json_object_get(answer, "versions"));
	return kept_save(kept, err);
}

json_t *needs_list_libraries(const struct cell *cell, const json_t *manifest)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	auto_clear(providers) struct providers providers = {0};
	audit_list_needs(manifest_audit(manifest), &needs);
	providers_list(&providers, cell);
	json_t *libraries = json_array();
	array_each (provider, &providers) {
		/* From CUDA 13, a wheel's name does not say its major version. Its SONAME's does.
		 */
		bool names_major = same(provider->name, "torch") ||
				   !same(provider->name, profile_value(provider->section, "wheel"));
		strvec_each (library, &needs) {
			if (!profile_matches(provider->section, "libraries", library))
				continue;
			const char *major = strstr(library, ".so.");
			auto_free char *requirement =
				names_major || !major ? xstrdup(provider->name)
						      : xasprintf("%s==%s.*", provider->name,
								  major + strlen(".so."));
			json_array_append_new(
				libraries, json_pack("{s:o, s:o, s:o}", "name", json_text(library),
						     "requirement", json_text(requirement),
						     "folders", json_texts(&provider->folders)));
		}
	}
	return libraries;
}

static bool ends_with_import(const struct result *result)
{
	auto_clear(run_record) struct run_record record = {0};
	if (!result->folder || !run_record_read(&record, result->folder))
		return false;
	return record.steps.count > record.reused_steps &&
	       same(record.steps.items[record.steps.count - 1].name, step_names[STEP_IMPORT]);
}

bool needs_import_has_failed(const struct result *result)
{
	return result->verdict == VERDICT_FAILED && ends_with_import(result);
}

/* The attempt's folder is a new one, so that the records of the build stay as they are. */
static int import(const struct attempt *attempt, const char *built, struct error *err)
{
	auto_json json_t *manifest = manifest_read_in(built, err);
	auto_free char *outputs = path_join(built, OUTPUTS_DIR);
	auto_clear(tree) struct tree folder = TREE_INIT;
	auto_clear(step_runner) struct step_runner runner = STEP_RUNNER_INIT;
	if (!manifest || tree_open(&folder, attempt->folder, err) < 0 ||
	    tree_put_symlink(&folder, OUTPUTS_DIR, outputs, err) < 0 ||
	    step_runner_open(&runner, attempt, err) < 0)
		return -1;
	return test_import(&runner, manifest, err);
}

int needs_check_import(const struct box *box, const struct result *result, struct store *store,
		       bool verbose, struct error *err)
{
	if (result->verdict == VERDICT_PASSED && !result->from_cache && ends_with_import(result))
		return 0;
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	if (provision_box(box, store, err) < 0 ||
	    scratch_open(&work, store->settings->work, NULL, err) < 0)
		return -1;
	auto_free char *folder = scratch_make_dir(&work, "records", err);
	auto_free char *built = path_absolute(result->folder);
	const struct source none = {0};
	const struct attempt attempt = {.box = box,
					.store = store,
					.source = &none,
					.work = work.path,
					.folder = folder,
					.jobs = 1,
					.verbose = verbose};
	return folder ? import(&attempt, built, err) : -1;
}

/* NAME -> version, for those of the layer's pins that `names` has; all of them if that is NULL. */
static json_t *list_versions(const struct box *box, enum layer layer, const struct strvec *names)
{
	json_t *versions = json_object();
	if (box->pins.of[layer])
		array_each (pin, &box->pins.of[layer]->pins)
			if (!names || requirements_name(names, pin->name))
				json_set_text(versions, pin->name, pin->version);
	return versions;
}

void needs_advise(const struct kept *kept, const struct target *target, const struct box *box,
		  struct error *err)
{
	auto_clear(strvec) struct strvec asked = STRVEC_INIT;
	layer_list_asked(&asked, box->cell, LAYER_PIP);
	auto_free char *view = path_join(kept->dir, PYTHON_VIEW_DIR);
	struct error ignored = ERROR_INIT;
	auto_json json_t *answer =
		target_ask(target, "compare_with_build",
			   json_pack("{s:o, s:o, s:o}", "folder", json_text(view), "of_build",
				     list_versions(box, LAYER_PIP, &asked), "pinned",
				     list_versions(box, LAYER_TEST_PIP, NULL)),
			   &ignored);
	if (answer)
		error_append(err, "%s", json_get_text(answer, "advice"));
}
