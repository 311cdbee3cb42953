#include "cell/runtime_record.h"

#include "record/manifest.h"
#include "util/file.h"

bool runtime_record_is_dev(const char *folder)
{
	auto_free char *path = path_join(folder, RUNTIME_RECORD_FILE);
	return path_exists(path);
}

char *runtime_record_path(const char *folder)
{
	if (runtime_record_is_dev(folder))
		return path_join(folder, RUNTIME_RECORD_FILE);
	return path_join(folder, MANIFEST_FILE);
}

static json_t *read_either(const char *folder, struct error *err)
{
	if (!runtime_record_is_dev(folder))
		return manifest_read_in(folder, err);
	auto_free char *path = path_join(folder, RUNTIME_RECORD_FILE);
	auto_json json_t *record = json_read(path, err);
	if (record &&
	    json_check_document(record, path, RUNTIME_RECORD_KIND, MANIFEST_FORMAT, err) == 0) {
		if (manifest_platform(record))
			return json_incref(record);
		fail_usage(err, "%s is for a platform that this cudabox does not know", path);
	}
	fail_advise(err, "Remove it, and run 'cudabox build'.");
	return NULL;
}

json_t *runtime_record_read(const char *folder, struct error *err)
{
	auto_json json_t *record = read_either(folder, err);
	if (!record)
		return NULL;
	const struct platform *platform = manifest_platform(record);
	if (platform == platform_host() && manifest_builder(record) == platform)
		return json_incref(record);
	fail_usage(err, "%s was built on %s for %s, so this %s host cannot start it outside a box",
		   folder, manifest_builder(record)->name, platform->name, platform_host()->name);
	fail_advise(err, "Use 'cudabox shell' or 'cudabox test'.");
	return NULL;
}
