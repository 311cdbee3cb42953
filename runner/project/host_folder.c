#include "project/host_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include "box/uses.h"
#include "channel/channel.h"
#include "project/survey.h"
#include "recipe/python_view.h"
#include "source/stamp.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/tree.h"

struct summing {
	struct digest digest;
	int64_t size;
};

static void summing_clear(struct summing *summing)
{
	digest_clear(&summing->digest);
}

static json_t *summing_finish(struct summing *summing)
{
	return json_pack("{s:s, s:I}", "sha256", digest_finish(&summing->digest).hex, "size",
			 (json_int_t)summing->size);
}

/* What this user cannot read, a build cannot either. A site may keep a licence key so. */
static bool is_readable(const struct tree_entry *entry)
{
	int needed = S_ISDIR(entry->st.st_mode) ? R_OK | X_OK : R_OK;
	return S_ISLNK(entry->st.st_mode) || faccessat(entry->dir_fd, entry->name, needed, 0) == 0;
}

static int stamp_entry(const struct tree_entry *entry, void *stamp, struct error *err)
{
	(void)err;
	stamp_add(stamp, entry->path, &entry->st);
	return S_ISDIR(entry->st.st_mode) && !is_readable(entry) ? TREE_SKIP : 0;
}

static int sum_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct summing *summing = context;
	mode_t mode = entry->st.st_mode;
	/* A read-only mount would not keep a build from talking to the host through these. */
	if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
		return fail_usage(err, "%s is a socket, a pipe or a device", entry->path);
	digest_add_field(&summing->digest, entry->path);
	if (!is_readable(entry)) {
		digest_add_field(&summing->digest, "unreadable");
		return TREE_SKIP;
	}
	if (S_ISDIR(mode)) {
		digest_add_field(&summing->digest, "folder");
	} else if (S_ISLNK(mode)) {
		auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
		if (!target)
			return fail_errno(err, "cannot read %s", entry->path);
		digest_add_field(&summing->digest, "link");
		digest_add_field(&summing->digest, target);
	} else {
		struct sha256 contents;
		if (interrupt_check(err) < 0 ||
		    file_hash_at(entry->dir_fd, entry->name, &contents, err) < 0)
			return -1;
		digest_add_field(&summing->digest, mode & S_IXUSR ? "program" : "file");
		digest_add_field(&summing->digest, contents.hex);
		summing->size += entry->st.st_size;
	}
	return 0;
}

/* Python writes bytecode whenever it imports, which also changes the times of folders. */
static bool is_bytecode(const struct tree_entry *entry)
{
	return same(entry->name, "__pycache__");
}

static int stamp_python_entry(const struct tree_entry *entry, void *stamp, struct error *err)
{
	if (is_bytecode(entry))
		return TREE_SKIP;
	struct tree_entry timeless = *entry;
	if (S_ISDIR(entry->st.st_mode))
		timeless.st = (struct stat){.st_mode = entry->st.st_mode};
	return stamp_entry(&timeless, stamp, err);
}

static int sum_python_entry(const struct tree_entry *entry, void *summing, struct error *err)
{
	return is_bytecode(entry) ? TREE_SKIP : sum_entry(entry, summing, err);
}

struct visitors {
	tree_visitor *stamp, *sum;
};

static const struct visitors for_any_folder = {stamp_entry, sum_entry};
static const struct visitors for_python = {stamp_python_entry, sum_python_entry};

/* Returns {"sha256", "size"}. */
static json_t *sum_up(const char *dir, const struct visitors *visitors, struct store *store,
		      struct error *err)
{
	struct stamp stamping = {0};
	int walked = tree_walk(dir, visitors->stamp, &stamping, err);
	struct sha256 stamp = stamp_finish(&stamping);
	if (walked < 0)
		return NULL;
	auto_free char *notes = path_join(store->settings->store, STORE_CACHES);
	auto_free char *subject = xasprintf("use %s", dir);
	json_t *known = stamp_recall(notes, subject, &stamp);
	if (digest_is_valid(json_get_text(known, "sha256")))
		return known;
	json_decref(known);

	console_status("  read       %s", dir);
	auto_clear(summing) struct summing summing = {0};
	walked = tree_walk(dir, visitors->sum, &summing, err);
	console_status("%s", "");
	if (walked < 0)
		return NULL;
	json_t *sums = summing_finish(&summing);
	struct error ignored = ERROR_INIT;
	if (store_begin(store, &ignored) == 0)
		stamp_remember(notes, subject, &stamp, sums);
	return sums;
}

static int add_python_path(struct summing *summing, const char *path, struct store *store,
			   struct error *err)
{
	if (!path_exists(path))
		return fail_usage(err, "%s is gone; run 'cudabox pip install' again", path);
	digest_add_field(&summing->digest, path_name(path));
	if (!path_is_dir(path)) {
		struct sha256 contents;
		if (file_hash_at(AT_FDCWD, path, &contents, err) < 0)
			return -1;
		digest_add_field(&summing->digest, contents.hex);
		return 0;
	}
	auto_json json_t *sums = sum_up(path, &for_python, store, err);
	if (!sums)
		return -1;
	digest_add_field(&summing->digest, json_get_text(sums, "sha256"));
	summing->size += json_integer_value(json_object_get(sums, "size"));
	return 0;
}

/* A Python environment is pinned by its torch, so that its other packages may come and go. */
static json_t *sum_python_view(const struct cell *cell, struct store *store, struct error *err)
{
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	auto_clear(summing) struct summing summing = {0};
	strvec_each (constraint, &view.constraints)
		digest_add_field(&summing.digest, constraint);
	strvec_each (build, &view.builds)
		digest_add_field(&summing.digest, build);
	strvec_each (path, &view.pinned)
		if (add_python_path(&summing, path, store, err) < 0)
			return NULL;
	return summing_finish(&summing);
}

static json_t *sum_use(const struct use *use, const struct cell *cell, struct store *store,
		       struct error *err)
{
	auto_free char *dir = path_absolute(use->location);
	json_t *sums = python_view_is(use) ? sum_python_view(cell, store, err)
					   : sum_up(dir, &for_any_folder, store, err);
	if (!sums)
		fail_wrap(err, "[use %s]: %s", use->name, use->location);
	return sums;
}

/* Its lock and its output folder would change the digest with every run. */
static int refuse_own_folder(const struct use *use, const struct cell *cell, struct error *err)
{
	auto_free char *dir = path_absolute(use->location);
	auto_free char *recipe = path_absolute(cell->user ? cell->user->recipe : cell->recipe);
	if (!path_below(recipe, dir))
		return 0;
	return fail_usage(err,
			  "[use %s]: %s holds the recipe itself.\nName the folder of the one "
			  "library, which has its lib and include.",
			  use->name, use->location);
}

int host_folder_pin(const struct cell *cell, int slot, struct store *store, struct pinset *set,
		    struct error *err)
{
	const struct use *use = &cell->uses.items[slot - SLOT_USE];
	if (box_use_check_folder(use, cell->platform, store->settings, err) < 0 ||
	    refuse_own_folder(use, cell, err) < 0)
		return -1;
	if (python_view_is(use)) {
		auto_clear(python_view) struct python_view view = python_view_of(cell);
		set->old_abi = view.old_abi;
	} else if (survey_folder(use, cell, set, err) < 0) {
		return -1;
	}
	auto_json json_t *sums = sum_use(use, cell, store, err);
	if (!sums)
		return -1;
	const struct pin_fields fields = {
		.channel = CHANNEL_HOST,
		.form = PIN_SNAPSHOT,
		.path = use->name,
		.name = use->name,
		.version = "0",
		.sha256 = json_get_text(sums, "sha256"),
		.size = json_integer_value(json_object_get(sums, "size")),
	};
	return pins_add(&set->pins, fields, err);
}

int host_folder_drift(const struct use *use, const struct pinset *set, const struct cell *cell,
		      struct store *store, struct strbuf *change, struct error *err)
{
	if (!path_exists(use->location))
		return 0;
	if (box_use_check_folder(use, cell->platform, store->settings, err) < 0)
		return -1;
	auto_json json_t *sums = sum_use(use, cell, store, err);
	if (!sums)
		return -1;
	if (!same(json_get_text(sums, "sha256"), set->pins.items[0].sha256.hex))
		strbuf_addf(change, "the folder %s of [use %s] has changed", use->shown, use->name);
	return 0;
}

int host_folder_check_pins(const struct box *box, struct store *store, struct error *err)
{
	for (size_t i = 0; i < box->cell->uses.count; i++) {
		const struct use *use = &box->cell->uses.items[i];
		const struct pinset *set = box->pins.of[SLOT_USE + i];
		auto_clear(strbuf) struct strbuf change = STRBUF_INIT;
		if (!set)
			continue;
		if (box_use_check_folder(use, box->cell->platform, box->settings, err) < 0 ||
		    host_folder_drift(use, set, box->cell, store, &change, err) < 0)
			return -1;
		if (change.len)
			return fail(
				err,
				"[use %s]: the folder %s on this machine is not the pinned one.\n"
				"'cudabox run' builds with it as it is now.",
				use->name, use->location);
	}
	return 0;
}
