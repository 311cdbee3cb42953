#include "dev/record.h"

#include <unistd.h>

#include "cell/runtime_record.h"
#include "dev/files.h"
#include "dev/launchers.h"
#include "dev/linkage.h"
#include "dev/publish.h"
#include "outputs/checks.h"
#include "outputs/outputs.h"
#include "package/wheel.h"
#include "record/manifest.h"
#include "util/console.h"
#include "util/file.h"

/* In the cell's folder: {"key": what the runtime record is right for, "files": see linkage.h} */
#define LINKAGE_NOTE ".linkage.json"

static void add_source(json_t *record, const struct dev *dev)
{
	if (!dev->source.dir)
		return;
	/* From the cell's folder, so that a project may be moved together with its output folder.
	 */
	auto_free char *folder = path_absolute(dev->folder.path);
	auto_free char *live = path_absolute(dev->source.dir);
	auto_free char *relative = path_relative(live, folder);
	auto_free char *name = json_name(relative);
	json_set_text(record, "live", name);
	json_t *altered = json_ensure(record, "altered", json_array);
	array_each (entry, &dev->index) {
		if (!entry->path || (!entry->facts.is_patched && !entry->facts.altered_by))
			continue;
		auto_free char *file = json_name(entry->path);
		json_array_append_new(altered, json_string(file));
	}
}

/* The audit is repeated only if the outputs now load in another way. */
static int write_runtime_record(const struct dev *dev, const json_t *of_build, struct error *err)
{
	const char *folder = dev->folder.path;
	auto_json json_t *record = json_copy((json_t *)of_build);
	json_set_text(record, "cudabox", RUNTIME_RECORD_KIND);
	add_source(record, dev);

	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	auto_free char *text = json_format(record);
	auto_json json_t *old = record_read(folder, LINKAGE_NOTE);
	auto_json json_t *note = json_pack("{s:{}}", "files");
	auto_clear(digest) struct digest key = DIGEST_INIT;
	digest_add_field(&key, VERSION);
	digest_add_field(&key, text);
	if (linkage_add(&key, out, json_object_get(old, "files"), json_object_get(note, "files"),
			err) < 0)
		return -1;
	json_set_text(note, "key", digest_finish(&key).hex);

	bool is_current = runtime_record_is_dev(folder) &&
			  same(json_get_text(old, "key"), json_get_text(note, "key"));
	if (is_current && json_equal(old, note))
		return 0;
	if (!is_current && (files_remove(folder, LINKAGE_NOTE, err) < 0 ||
			    dev_record_audit(record, &dev->attempt, err) < 0 ||
			    files_put_json(folder, RUNTIME_RECORD_FILE, record, err) < 0))
		return -1;
	return files_put_json(folder, LINKAGE_NOTE, note, err);
}

/* The outputs are sound without it, so only an interruption fails the build. */
static int prepare_exec(const struct dev *dev, const json_t *record, struct error *err)
{
	auto_free char *path = path_join(dev->folder.path, RUNTIME_RECORD_FILE);
	if (dev->box->cell->wheel.dir) {
		unlink(path);
		return 0;
	}
	struct error problem = ERROR_INIT;
	if (write_runtime_record(dev, record, &problem) == 0 && launchers_write(dev, &problem) == 0)
		return 0;
	unlink(path);
	if (problem.kind == ERROR_INTERRUPTED) {
		*err = problem;
		return -1;
	}
	auto_free char *summary = error_summary(&problem);
	auto_free char *note = xasprintf("'exec --dev' cannot start these outputs: %s", summary);
	console_labelled("note", note);
	return 0;
}

json_t *dev_record_write(const struct dev *dev, struct error *err)
{
	auto_json json_t *record = manifest_start(dev->box);
	json_set_text(record, "cudabox", "dev");
	json_object_set_new(record, "box_rpaths", publish_box_rpaths(&dev->folder));
	if (dev->box->cell->wheel.dir)
		wheel_record_name(&dev->attempt, record);
	if (files_put_json(dev->folder.path, DEV_RECORD_FILE, record, err) < 0 ||
	    prepare_exec(dev, record, err) < 0)
		return NULL;
	return json_incref(record);
}

void dev_record_failure(const struct dev *dev, const struct error *failure)
{
	struct error ignored = ERROR_INIT;
	auto_json json_t *record = record_read(dev->folder.path, DEV_RECORD_FILE);
	if (!record)
		return;
	auto_free char *summary = error_summary(failure);
	json_set_text(record, "error", summary);
	files_put_json(dev->folder.path, DEV_RECORD_FILE, record, &ignored);
}

int dev_record_audit(json_t *record, const struct attempt *attempt, struct error *err)
{
	auto_free char *out = path_join(attempt->folder, OUTPUTS_DIR);
	auto_json json_t *outputs = outputs_list(out, err);
	if (!outputs)
		return -1;
	manifest_set_outputs(record, outputs);
	/* As for verify, there is no search for the paths of the box that are left. */
	struct attempt unchecked = *attempt;
	unchecked.rebuilding = true;
	return checks_audit(&unchecked, out, json_object_get(record, "box_rpaths"), record, err);
}
