#include "outputs/copied.h"

#include <fcntl.h>
#include <sys/param.h>

void copied_clear(struct copied *copied)
{
	json_decref(take_ptr(&copied->hashes));
	json_decref(take_ptr(&copied->by_size));
}

/* Fetched files are in no list. They are known by their time, which is the source's. */
static int note_file(const struct tree_entry *entry, void *by_size, struct error *err)
{
	(void)err;
	if (!S_ISREG(entry->st.st_mode) || entry->st.st_mtime > TREE_EPOCH)
		return 0;
	auto_free char *size = xasprintf("%lld", (long long)entry->st.st_size);
	auto_free char *name = json_name(entry->path);
	json_array_append_new(json_ensure(by_size, size, json_array), json_text(name));
	return 0;
}

static void read_source(struct copied *copied, const char *build)
{
	copied->hashes = json_object();
	copied->by_size = json_object();
	const char *path;
	json_t *about;
	json_each (copied->attempt->source->files, path, about) {
		const char *text = json_string_value(about);
		auto_free char *hash = text ? xstrndup(text, strcspn(text, " ")) : NULL;
		if (hash && digest_is_valid(hash))
			json_object_set_new(copied->hashes, hash, json_true());
	}
	struct error unreadable = ERROR_INIT;
	if (copied->attempt->box->cell->origins.count)
		tree_walk(build, note_file, copied->by_size, &unreadable);
}

static void hash_fetched(struct copied *copied, const char *build, uint64_t length)
{
	auto_free char *size = xasprintf("%llu", (unsigned long long)length);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(json_object_get(copied->by_size, size), &names);
	json_object_del(copied->by_size, size);
	strvec_each (name, &names) {
		struct sha256 sha256;
		struct error unreadable = ERROR_INIT;
		auto_free char *inside = json_name_to_bytes(name);
		auto_free char *path = path_join(build, inside);
		if (file_hash_at(AT_FDCWD, path, &sha256, &unreadable) == 0)
			json_object_set_new(copied->hashes, sha256.hex, json_true());
	}
}

bool copied_from_source(struct copied *copied, struct span contents)
{
	auto_free char *build = path_join(copied->attempt->work, "build");
	if (!copied->hashes)
		read_source(copied, build);
	hash_fetched(copied, build, contents.length);

	auto_clear(digest) struct digest digest = DIGEST_INIT;
	char chunk[SPAN_CHUNK];
	for (uint64_t at = 0; at < contents.length; at += sizeof(chunk)) {
		size_t length = MIN(sizeof(chunk), contents.length - at);
		if (!span_read(contents, at, chunk, length))
			return false;
		digest_add(&digest, chunk, length);
	}
	return json_object_get(copied->hashes, digest_finish(&digest).hex) != NULL;
}
