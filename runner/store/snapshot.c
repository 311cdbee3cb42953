#include "store/snapshot.h"

#include <fcntl.h>

#include "store/claim.h"
#include "store/clone.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

struct summing {
	struct digest digest;
	uint64_t size;
};

static int add_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct summing *summing = context;
	mode_t mode = entry->st.st_mode;
	struct sha256 contents = {""};
	auto_free char *target =
		S_ISLNK(mode) ? path_read_link_at(entry->dir_fd, entry->name) : NULL;
	if (same(entry->path, SNAPSHOT_PACK))
		return 0;
	if (!S_ISREG(mode) && !S_ISDIR(mode) && !target)
		return fail_check(err, "%s is a special file", entry->path);
	if (S_ISREG(mode) && file_hash_at(entry->dir_fd, entry->name, &contents, err) < 0)
		return -1;
	digest_add_field(&summing->digest, entry->path);
	digest_add_field(&summing->digest, target	    ? "link"
					   : S_ISDIR(mode)  ? "folder"
					   : mode & S_IXUSR ? "program"
							    : "file");
	digest_add_field(&summing->digest, target ? target : contents.hex);
	summing->size += S_ISREG(mode) ? entry->st.st_size : 0;
	return 0;
}

int snapshot_digest(const char *dir, struct sha256 *sha256, uint64_t *size, struct error *err)
{
	struct summing summing = {DIGEST_INIT, 0};
	int result = tree_walk(dir, add_entry, &summing, err);
	*sha256 = digest_finish(&summing.digest);
	*size = summing.size;
	return result;
}

int snapshot_check_pack(const char *dir, struct error *err)
{
	auto_free char *head = path_join(dir, "HEAD");
	auto_free char *path = path_join(dir, SNAPSHOT_PACK);
	auto_free char *files = path_join(dir, CLONE_FILES);
	auto_clear(mapping) struct bytes pack = {0};
	if (!path_exists(head) || !path_is_dir(files))
		return 0;
	if (file_map_at(AT_FDCWD, path, &pack, err) < 0)
		return -1;
	return digest_ends_in_own_sha1(pack.data, pack.length)
		       ? 0
		       : fail_check(err, "its git objects have changed");
}

int snapshot_publish(const struct store *store, const char *staged, struct pin_fields fields,
		     struct pins *pins, struct error *err)
{
	struct sha256 sha256;
	uint64_t size;
	if (snapshot_digest(staged, &sha256, &size, err) < 0)
		return -1;
	claim_one(store, STORE_TREES, sha256.hex);
	if (store_sync(store, err) < 0 ||
	    store_publish(store, staged, STORE_TREES, sha256.hex, err) < 0)
		return -1;
	fields.sha256 = sha256.hex;
	fields.size = (int64_t)size;
	return pins_add(pins, fields, err);
}
