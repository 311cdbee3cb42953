#include "project/used_builds.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "channel/channel.h"
#include "project/taint.h"
#include "record/cell_keys.h"
#include "record/folder.h"
#include "record/manifest.h"
#include "record/run_record.h"
#include "store/claim.h"
#include "store/snapshot.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/replace.h"
#include "util/tree.h"

/* In a build's folder, beside LOG_FILE. */
#define BUILD_FILE "build.json"
#define TURN_FILE "turn"

void used_build_clear(struct used_build *build)
{
	json_decref(take_ptr(&build->manifest));
}

struct sha256 used_build_key(const struct box *box, const struct source *source)
{
	auto_json json_t *manifest = manifest_start(box);
	manifest_set_source(manifest, source->digest, source->untracked);
	return key_of_build(manifest);
}

static char *folder_of(const struct sha256 *key, const struct store *store)
{
	auto_free char *name = xasprintf("use-%s" STORE_OWN_SUFFIX, key->hex);
	return store_own_path(store->settings, STORE_CACHES, name);
}

static void claim(const char *area, const char *name, const struct cell *cell,
		  const struct store *store)
{
	auto_clear(strvec) struct strvec entries = STRVEC_INIT;
	strvec_pushf(&entries, "%s/%s [use %s]", area, name, cell->use_name);
	claim_entries(store, &entries);
}

bool used_build_recall(struct used_build *build, const struct box *box, const struct store *store)
{
	auto_free char *name = xasprintf("use-%s", build->key.hex);
	claim(STORE_CACHES, name, box->cell, store);
	auto_free char *folder = folder_of(&build->key, store);
	auto_json json_t *known = record_read(folder, BUILD_FILE);
	const char *outputs = json_get_text(known, "outputs");
	json_t *manifest = json_object_get(known, "manifest");
	if (!digest_is_valid(outputs) || !same(key_of_build(manifest).hex, build->key.hex))
		return false;
	claim(STORE_TREES, outputs, box->cell, store);
	time_t started = json_integer_value(json_object_get(known, "started"));
	if (!store_has(store, STORE_TREES, outputs) || taint_is_in_build(box, started))
		return false;
	memcpy(build->outputs.hex, outputs, sizeof(build->outputs.hex));
	json_decref(build->manifest);
	build->manifest = json_incref(manifest);
	return true;
}

int used_build_take_turn(const struct sha256 *key, const struct cell *cell,
			 const struct store *store, struct error *err)
{
	auto_free char *folder = folder_of(key, store);
	auto_free char *path = path_join(folder, TURN_FILE);
	if (path_make_dirs(folder, err) < 0)
		return -1;
	auto_close int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
	if (fd < 0)
		return fail_errno(err, "cannot write %s", path);
	bool has_said = false;
	while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		if (!has_said)
			console_line("  use        waiting for another run, which is building %s",
				     cell->use_name);
		has_said = true;
		if (interrupt_check(err) < 0)
			return -1;
		usleep(INTERRUPT_POLL_MS * 1000);
	}
	return take_fd(&fd);
}

char *used_build_keep_log(const struct sha256 *key, const char *folder, const struct store *store)
{
	struct error ignored = ERROR_INIT;
	auto_free char *kept = folder_of(key, store);
	auto_free char *from = path_join(folder, LOG_FILE);
	auto_free char *to = path_join(kept, LOG_FILE);
	if (path_make_dirs(kept, &ignored) < 0 || file_replace_by_copy(to, from, &ignored) < 0)
		return NULL;
	return take_ptr(&to);
}

int used_build_keep_outputs(const char *folder, const struct store *store, struct sha256 *outputs,
			    struct error *err)
{
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	auto_free char *staged = scratch_make_dir(&store->scratch, "use", err);
	auto_clear(tree) struct tree copy = TREE_INIT;
	auto_clear(pins) struct pins pins = PINS_INIT;
	const struct pin_fields fields = {.channel = CHANNEL_FOLDER,
					  .path = OUTPUTS_DIR,
					  .name = OUTPUTS_DIR,
					  .version = "0"};
	if (!staged || tree_open(&copy, staged, err) < 0 ||
	    tree_put_all(&copy, ".", out, err) < 0 || tree_settle(staged, err) < 0 ||
	    snapshot_publish(store, staged, fields, &pins, err) < 0)
		return -1;
	*outputs = pins.items[0].sha256;
	return 0;
}

int used_build_keep(const struct sha256 *key, const char *folder, const struct store *store,
		    struct error *err)
{
	auto_free char *kept = folder_of(key, store);
	auto_clear(run_record) struct run_record record = {0};
	auto_json json_t *manifest = manifest_read_in(folder, err);
	struct sha256 outputs;
	if (!manifest || run_record_require(&record, folder, err) < 0 ||
	    used_build_keep_outputs(folder, store, &outputs, err) < 0 ||
	    path_make_dirs(kept, err) < 0)
		return -1;
	auto_json json_t *known = json_pack("{s:s, s:I, s:O}", "outputs", outputs.hex, "started",
					    (json_int_t)record.started, "manifest", manifest);
	return record_write(kept, BUILD_FILE, known, err);
}
