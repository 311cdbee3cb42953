#include "record/bundle_record.h"

#include <fcntl.h>

#include "record/cpu_record.h"
#include "record/manifest.h"
#include "util/file.h"
#include "util/text.h"

static json_t *describe(const char *path, struct error *err)
{
	struct stat st;
	struct digest digest = DIGEST_INIT;
	auto_close int fd = file_open_regular_at(AT_FDCWD, path, &st, err);
	bool is_read = fd >= 0 && file_pump(fd, -1, &digest, err) == 0;
	const struct sha256 sha256 = digest_finish(&digest);
	if (!is_read)
		return NULL;
	return json_pack("{s:s, s:I}", "sha256", sha256.hex, "size", (json_int_t)st.st_size);
}

int bundle_record_set(json_t *manifest, const char *path, const struct bundle_facts *facts,
		      struct error *err)
{
	json_t *bundle = describe(path, err);
	if (!bundle)
		return -1;
	json_set_text(bundle, "file", path_name(path));
	json_object_set_new(bundle, "libraries", json_texts(facts->libraries));
	json_object_set_new(bundle, "left", json_texts(facts->left));
	if (facts->left_uses->count)
		json_object_set_new(bundle, "left_uses", json_texts(facts->left_uses));
	json_object_set_new(bundle, "systems", json_texts(facts->systems));
	json_object_set_new(manifest, "bundle", bundle);
	return 0;
}

const json_t *bundle_record(const json_t *manifest)
{
	return json_object_get(manifest, "bundle");
}

const char *bundle_record_file(const json_t *manifest)
{
	/* A manifest may come from anywhere, and must not lead out of its folder. */
	const char *file = json_get_text(bundle_record(manifest), "file");
	bool is_sound = text_ends_with(file, BUNDLE_SUFFIX) && *file != '.' && !strchr(file, '/');
	return is_sound ? file : NULL;
}

json_t *bundle_record_as_outputs(const json_t *manifest)
{
	const json_t *bundle = bundle_record(manifest);
	if (!bundle_record_file(manifest))
		return json_object();
	return json_pack("{s:{s:s, s:I}}", bundle_record_file(manifest), "sha256",
			 json_get_text(bundle, "sha256"), "size",
			 json_integer_value(json_object_get(bundle, "size")));
}

json_t *bundle_record_found(const json_t *manifest, const char *folder)
{
	struct error absent = ERROR_INIT;
	const char *file = bundle_record_file(manifest);
	auto_free char *path = file ? path_join(folder, file) : NULL;
	json_t *about = path ? describe(path, &absent) : NULL;
	return about ? json_pack("{s:o}", file, about) : json_object();
}

bool bundle_record_is_whole(const json_t *manifest, const char *folder)
{
	auto_json json_t *recorded = bundle_record_as_outputs(manifest);
	auto_json json_t *found = bundle_record_found(manifest, folder);
	return json_equal(recorded, found);
}

void bundle_record_list_left(const json_t *manifest, struct strvec *names)
{
	json_get_texts(json_object_get(bundle_record(manifest), "left"), names);
}

void bundle_record_list_left_uses(const json_t *manifest, struct strvec *names)
{
	json_get_texts(json_object_get(bundle_record(manifest), "left_uses"), names);
}

char *bundle_record_title(const json_t *manifest)
{
	const char *file = bundle_record_file(manifest);
	json_int_t size = json_integer_value(json_object_get(bundle_record(manifest), "size"));
	return file ? xasprintf("%s (%s)", file, text_size(size).text) : NULL;
}

char *bundle_record_runs_on(const json_t *manifest)
{
	const json_t *bundle = bundle_record(manifest);
	auto_free char *systems = json_join(json_object_get(bundle, "systems"));
	auto_free char *left = json_join(json_object_get(bundle, "left"));
	if (!*systems && !*left)
		return NULL;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (*systems)
		strbuf_addf(&text, "%s and newer", systems);
	else
		strbuf_addf(&text, "a system that cudabox cannot name");
	if (manifest_platform(manifest) != platform_default())
		strbuf_addf(&text, ", on %s", json_get_text(manifest, "platform"));
	if (*left)
		strbuf_addf(&text, ", given %s", left);
	auto_free char *processors = cpu_record_text(manifest);
	if (processors)
		strbuf_addf(&text, "; %s", processors);
	/* The names of libraries come from the build, and so may hold any bytes. */
	return text_printable(text.data, text.len);
}
