#include "dev/record.h"

#include "dev/files.h"
#include "dev/publish.h"
#include "outputs/checks.h"
#include "outputs/outputs.h"
#include "package/wheel.h"
#include "record/manifest.h"
#include "util/file.h"

json_t *dev_record_write(const struct dev *dev, struct error *err)
{
	auto_json json_t *record = manifest_start(dev->box);
	json_set_text(record, "cudabox", "dev");
	json_object_set_new(record, "box_rpaths", publish_box_rpaths(&dev->folder));
	if (dev->box->cell->wheel.dir)
		wheel_record_name(&dev->attempt, record);
	if (files_put_json(dev->folder.path, DEV_RECORD_FILE, record, err) < 0)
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
