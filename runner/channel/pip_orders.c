#include "channel/pip_orders.h"

#include "channel/local.h"
#include "recipe/pip_item.h"
#include "store/claim.h"
#include "store/publish.h"
#include "util/embedded.h"
#include "util/file.h"
#include "util/replace.h"
#include "util/url.h"

#define FOUND_FILE "found.json"

void pip_files_clear(struct pip_files *files)
{
	json_decref(take_ptr(&files->sdists));
	json_decref(take_ptr(&files->paths));
	json_decref(take_ptr(&files->unbuilt));
}

bool pip_files_have(const struct pip_files *files, const struct store *store, const char *sha256)
{
	if (!digest_is_valid(sha256))
		return false;
	claim_one(store, STORE_ARCHIVES, sha256);
	return path_exists(json_get_text(files->paths, sha256));
}

int pip_files_pin(struct pip_files *files, const struct store *store, struct pin_fields fields,
		  struct pins *pins, struct error *err)
{
	const char *path = json_get_text(files->paths, fields.sha256);
	if (path_below(path, store->scratch.path)) {
		if (publish_archive(store, path, fields, pins, err) < 0)
			return -1;
		auto_free char *stored = store_path(store, STORE_ARCHIVES, fields.sha256);
		json_set_text(files->paths, fields.sha256, stored);
		return 0;
	}
	struct stat st;
	claim_one(store, STORE_ARCHIVES, fields.sha256);
	if (stat(path, &st) < 0)
		return fail_errno(err, "cannot read the store's copy of %s", fields.path);
	fields.size = st.st_size;
	return pins_add(pins, fields, err);
}

int pip_orders_write_module(const char *dir, const char *name, struct error *err)
{
	auto_free char *source = path_join("runner/python", name);
	auto_free char *path = path_join(dir, name);
	const char *text = embedded_text(source);
	return file_replace(path, text, strlen(text), err);
}

static json_t *describe_named(const struct cell *cell, const struct strvec *items)
{
	json_t *named = json_array();
	strvec_each (text, items) {
		auto_clear(pip_item) struct pip_item item = pip_item_read(text);
		if (!item.wheel && !item.hashes.count)
			continue;
		auto_free char *path = item.wheel ? local_named_path(cell, item.wheel) : NULL;
		auto_free char *url = path ? url_of_path(path) : NULL;
		json_array_append_new(named, json_pack("{s:o, s:o, s:o}", "requirement",
						       json_text(item.requirement), "wheel",
						       json_text(url), "hashes",
						       json_texts(&item.hashes)));
	}
	return named;
}

int pip_orders_add(json_t *orders, const char *dir, const struct store *store,
		   const struct cell *cell, const struct pip_files *files, struct error *err)
{
	const struct settings *settings = store->settings;
	auto_clear(strvec) struct strvec archives = STRVEC_INIT;
	strvec_push_owned(&archives, path_join(settings->store, STORE_ARCHIVES));
	if (settings->shared)
		strvec_push_owned(&archives, path_join(settings->shared, STORE_ARCHIVES));
	auto_free char *notes = path_join(settings->store, STORE_CACHES);
	auto_free char *kept = path_join(store->scratch.path, "kept-wheels");
	auto_free char *found = path_join(dir, FOUND_FILE);
	json_put(orders, "archives", json_texts(&archives));
	json_set_text(orders, "notes", notes);
	json_set_text(orders, "kept", kept);
	json_set_text(orders, "found", found);
	if (files && files->items)
		json_put(orders, "named", describe_named(cell, files->items));
	if (files && files->sdists)
		json_object_set(orders, "sdists", files->sdists);
	static const char *const modules[] = {"run_pip.py", "pip_store.py", "pip_choice.py",
					      "metadata.py"};
	for (size_t i = 0; i < COUNT(modules); i++)
		if (pip_orders_write_module(dir, modules[i], err) < 0)
			return -1;
	return path_make_dirs(kept, err);
}

void pip_orders_read_back(const char *dir, struct pip_files *files)
{
	if (!files)
		return;
	struct error absent = ERROR_INIT;
	auto_free char *path = path_join(dir, FOUND_FILE);
	auto_json json_t *found = json_read(path, &absent);
	if (!files->paths)
		files->paths = json_object();
	json_object_update(files->paths, json_object_get(found, "paths"));
	json_decref(files->unbuilt);
	files->unbuilt = json_incref(json_object_get(found, "unbuilt"));
}
