#include "store/integrity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "store/claim.h"
#include "store/snapshot.h"
#include "store/unpack.h"
#include "util/console.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

enum { RECORD_LIMIT = 1 << 28, DAY = 24 * 3600 };

struct survey {
	struct digest shape; /* Names, kinds, modes, sizes and links. */
	struct digest whole; /* The files' contents too. */
	struct strvec files; /* "HASH PATH" */
	bool own_files_only;
};

static void survey_clear(struct survey *survey)
{
	digest_clear(&survey->shape);
	digest_clear(&survey->whole);
	strvec_clear(&survey->files);
}

static int survey_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct survey *survey = context;
	const struct stat *st = &entry->st;
	auto_free char *target =
		S_ISLNK(st->st_mode) ? path_read_link_at(entry->dir_fd, entry->name) : NULL;
	auto_free char *about =
		xasprintf("%o %lld %s", st->st_mode & (S_IFMT | S_IXUSR),
			  S_ISREG(st->st_mode) ? (long long)st->st_size : 0, target ? target : "");
	digest_add_field(&survey->shape, entry->path);
	digest_add_field(&survey->shape, about);
	struct sha256 sha256;
	if (!S_ISREG(st->st_mode) || (survey->own_files_only && st->st_nlink > 1))
		return 0;
	if (file_hash_at(entry->dir_fd, entry->name, &sha256, err) < 0)
		return -1;
	digest_add_field(&survey->whole, sha256.hex);
	strvec_pushf(&survey->files, "%s %s", sha256.hex, entry->path);
	return 0;
}

int integrity_record(const struct store *store, const char *dir, const char *name,
		     struct error *err)
{
	auto_clear(survey) struct survey survey = {.own_files_only = true};
	if (tree_walk(dir, survey_entry, &survey, err) < 0)
		return -1;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_addf(&text, "%s\n", digest_finish(&survey.shape).hex);
	strvec_each (file, &survey.files)
		strbuf_addf(&text, "%.64s\n", file);
	auto_free char *path = xasprintf("%s/" STORE_RECORDS "/%s", store->settings->store, name);
	return file_replace(path, text.data, text.len, err);
}

void integrity_forget(const struct settings *settings)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_join(settings->store, STORE_RECORDS);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *record = path_join(dir, name);
		auto_free char *layer = store_locate(settings, STORE_LAYERS, name);
		struct stat st;
		/* A record is written before its layer is published. */
		if (!path_exists(layer) && stat(record, &st) == 0 && time(NULL) - st.st_mtime > DAY)
			unlink(record);
	}
}

struct checking {
	const struct store *store;
	json_t *history;
	json_t *good; /* The hashes of all files that are known to be right. */
	struct strvec *findings;
};

static void vouch_for(struct checking *checking, const struct strvec *files)
{
	strvec_each (file, files) {
		auto_free char *hash = xstrndup(file, strcspn(file, " "));
		json_put(checking->good, hash, json_true());
	}
}

/* Each check fails with EXIT_FAILED for damage, and otherwise where the check itself cannot be
 * made. */
static int damaged(struct error *err)
{
	err->status = err->errnum == EINTR || err->errnum == ENOSPC || err->errnum == EDQUOT
			      ? EXIT_HOST
			      : EXIT_FAILED;
	return -1;
}

static int check_archive(struct checking *checking, const char *path, struct error *err)
{
	(void)checking;
	struct sha256 sha256;
	if (file_hash_at(AT_FDCWD, path, &sha256, err) < 0)
		return damaged(err);
	return same(sha256.hex, path_name(path)) ? 0 : fail_check(err, "its contents have changed");
}

static const char *first_difference(const struct strvec *ours, const struct strvec *theirs)
{
	size_t i = 0;
	while (i < ours->count && i < theirs->count && same(ours->items[i], theirs->items[i]))
		i++;
	bool extra = ours->count > theirs->count;
	return i < (extra ? ours : theirs)->count
		       ? strchr((extra ? ours : theirs)->items[i], ' ') + 1
		       : "a mode, folder or link";
}

static int check_tree(struct checking *checking, const char *path, struct error *err)
{
	auto_free char *archive = store_path(checking->store, STORE_ARCHIVES, path_name(path));
	auto_free char *again = path_join(checking->store->scratch.path, "again");
	auto_clear(survey) struct survey ours = {0};
	auto_clear(survey) struct survey right = {0};
	struct sha256 sha256;
	uint64_t size;
	if (tree_walk(path, survey_entry, &ours, err) < 0 ||
	    (!path_exists(archive) && snapshot_digest(path, &sha256, &size, err) < 0))
		return damaged(err);
	if (!path_exists(archive)) {
		if (!same(sha256.hex, path_name(path)))
			return fail_check(err, "its files have changed, or its archive is gone");
		vouch_for(checking, &ours.files);
		return snapshot_check_pack(path, err) < 0 ? damaged(err) : 0;
	}
	if (tree_remove(again, err) < 0 ||
	    unpack_archive(archive, path_name(path), again, UNPACK_LIMITS, err) < 0 ||
	    tree_walk(again, survey_entry, &right, err) < 0)
		return -1;
	bool equal = same(digest_finish(&ours.shape).hex, digest_finish(&right.shape).hex) &&
		     same(digest_finish(&ours.whole).hex, digest_finish(&right.whole).hex);
	if (!equal)
		return fail_check(err, "%s differs from the archive",
				  first_difference(&ours.files, &right.files));
	vouch_for(checking, &right.files);
	return 0;
}

static void read_record(const struct store *store, const char *name, struct strvec *lines)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = store_path(store, STORE_RECORDS, name);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	file_read(path, RECORD_LIMIT, &text, &ignored);
	strvec_split(lines, text.data, "\n");
}

/* A record outlasts its layer while another layer, which may share its files, is there. */
static int take_record(struct checking *checking, const char *path, struct error *err)
{
	(void)err;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	read_record(checking->store, path_name(path), &lines);
	vouch_for(checking, &lines);
	return 0;
}

static int check_layer(struct checking *checking, const char *path, struct error *err)
{
	auto_clear(strvec) struct strvec record = STRVEC_INIT;
	auto_clear(survey) struct survey survey = {0};
	read_record(checking->store, path_name(path), &record);
	if (tree_walk(path, survey_entry, &survey, err) < 0)
		return damaged(err);
	strvec_each (file, &survey.files) {
		auto_free char *hash = xstrndup(file, strcspn(file, " "));
		if (!json_object_get(checking->good, hash))
			return fail_check(
				err, "%s is not as it was assembled, or what it came from is gone",
				file + strlen(hash) + 1);
	}
	return record.count && same(record.items[0], digest_finish(&survey.shape).hex)
		       ? 0
		       : fail_check(err, "a file is missing, or has been added or changed");
}

static int check_area(struct checking *checking, const char *area,
		      int (*check)(struct checking *, const char *, struct error *),
		      const struct strvec *names, struct error *err)
{
	const struct store *store = checking->store;
	for (size_t i = 0; i < names->count; i++) {
		auto_free char *entry = path_join(area, names->items[i]);
		auto_free char *path = path_join(store->settings->store, entry);
		console_status("  check      %s, %zu of %zu", area, i + 1, names->count);
		if (check(checking, path, err) == 0 || !path_exists(path))
			continue;
		if (err->status != EXIT_FAILED)
			return -1;
		const char *label =
			json_get_text(json_object_get(checking->history, entry), "label");
		strvec_pushf(checking->findings, "%s%s%s%s: %s", entry, *label ? " (" : "", label,
			     *label ? ")" : "", err->message);
		auto_free char *aside =
			xasprintf("%s/damaged-%zu", store->scratch.path, checking->findings->count);
		if (rename(path, aside) < 0)
			return fail_errno(err, "cannot remove %s", path);
	}
	return 0;
}

int integrity_check(const struct store *store, struct strvec *findings, size_t *checked,
		    struct error *err)
{
	static const struct {
		const char *area;
		int (*check)(struct checking *, const char *, struct error *);
	} areas[] = {{STORE_ARCHIVES, check_archive},
		     {STORE_TREES, check_tree},
		     {STORE_RECORDS, take_record},
		     {STORE_LAYERS, check_layer}};
	auto_json json_t *history = claim_history(store->settings);
	auto_json json_t *good = json_object();
	struct checking checking = {store, history, good, findings};

	/* Listed backwards, so that all that an entry was made from is on the lists too. */
	struct strvec names[COUNT(areas)] = {0};
	int result = 0;
	for (size_t i = COUNT(areas); result == 0 && i-- > 0;) {
		auto_free char *dir = path_join(store->settings->store, areas[i].area);
		result = path_list_at(AT_FDCWD, dir, &names[i], err);
		*checked += areas[i].check == take_record ? 0 : names[i].count;
	}
	for (size_t i = 0; i < COUNT(areas); i++) {
		result = result < 0 ? -1
				    : check_area(&checking, areas[i].area, areas[i].check,
						 &names[i], err);
		strvec_clear(&names[i]);
	}
	return result;
}
