#include "store/claim.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/hold.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/replace.h"
#include "util/text.h"

/* Files in a run's scratch folder: the entries that it uses, and those that its gc is removing. */
#define CLAIMS "claims"
#define VICTIMS "victims"
/*
 * The first line of a note in STORE_USED. A note without it is from version 0.1.0, which wrote no
 * receipts, so only such a note counts as proof that cudabox made the entries that it lists.
 */
#define NOTE_HEADING "# cudabox looked for these"

enum { LIST_LIMIT = 1 << 28, NOTE_LIMIT = 1 << 24, NOTE_DIGITS = 32, PATIENCE_SECONDS = 600 };

static void read_lines(const char *path, struct strvec *lines)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	file_read(path, LIST_LIMIT, &text, &ignored);
	strvec_split(lines, text.data, "\n");
}

static char *entry_of(const char *line)
{
	return xstrndup(line, strcspn(line, " "));
}

/* The entries that living runs list in files of that name. */
static json_t *read_all(const struct store *store, const char *file)
{
	struct error ignored = ERROR_INIT;
	auto_free char *staging = path_join(store->settings->store, STORE_STAGING);
	auto_clear(strvec) struct strvec runs = STRVEC_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	path_list_at(AT_FDCWD, staging, &runs, &ignored);
	strvec_each (run, &runs) {
		auto_free char *dir = path_join(staging, run);
		auto_free char *path = path_join(dir, file);
		if (scratch_is_name(run) && !same(dir, store->scratch.path) && path_exists(path) &&
		    !scratch_is_abandoned(dir))
			read_lines(path, &lines);
	}
	json_t *entries = json_object();
	strvec_each (line, &lines) {
		auto_free char *entry = entry_of(line);
		json_put(entries, entry, json_true());
	}
	return entries;
}

static bool any_is_victim(const struct store *store, const struct strvec *entries)
{
	auto_json json_t *victims = read_all(store, VICTIMS);
	for (size_t i = 0; json_object_size(victims) && i < entries->count; i++) {
		auto_free char *entry = entry_of(entries->items[i]);
		if (json_object_get(victims, entry))
			return true;
	}
	return false;
}

static void write_text(const char *path, int flags, const char *text)
{
	struct error ignored = ERROR_INIT;
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0644);
	if (fd >= 0)
		file_write_fd(fd, text, strlen(text), &ignored);
}

static void note_use(const struct settings *settings, const char *lines)
{
	auto_free char *text = xasprintf(NOTE_HEADING "\n%s", lines);
	auto_free char *path = xasprintf("%s/" STORE_USED "/%.*s", settings->store, NOTE_DIGITS,
					 digest_of(text, strlen(text)).hex);
	struct stat st;
	/* A kill or a full disk may have cut it short. Every writer writes the same bytes. */
	if (lstat(path, &st) == 0 && (size_t)st.st_size >= strlen(text))
		utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
	else
		write_text(path, 0, text);
}

static void await_gc(const struct store *store, const struct strvec *entries)
{
	struct error interrupted = ERROR_INIT;
	double until = clock_now() + PATIENCE_SECONDS;
	while (any_is_victim(store, entries) && clock_now() < until &&
	       interrupt_check(&interrupted) == 0)
		usleep(10 * 1000);
}

void claim_entries(const struct store *store, const struct strvec *entries)
{
	if (!store->scratch.path || !entries->count)
		return;
	auto_free char *joined = strvec_join(entries, "\n");
	auto_free char *text = xasprintf("%s\n", joined);
	auto_free char *claims = path_join(store->scratch.path, CLAIMS);
	write_text(claims, O_APPEND, text);
	note_use(store->settings, text);
	await_gc(store, entries);
}

void claim_held_entries(const struct settings *settings, const struct strvec *entries)
{
	if (!entries->count)
		return;
	auto_free char *joined = strvec_join(entries, "\n");
	auto_free char *text = xasprintf("%s\n", joined);
	note_use(settings, text);
	await_gc(&(struct store)STORE_INIT(settings), entries);
}

void claim_one(const struct store *store, const char *area, const char *name)
{
	auto_clear(strvec) struct strvec entries = STRVEC_INIT;
	strvec_pushf(&entries, "%s/%s", area, name);
	claim_entries(store, &entries);
}

void claim_list_pins(struct strvec *entries, const struct pins *pins)
{
	array_each (pin, pins) {
		strvec_pushf(entries, STORE_ARCHIVES "/%s %s %s", pin->sha256.hex, pin->name,
			     pin->version);
		strvec_pushf(entries, STORE_TREES "/%s %s %s", pin->sha256.hex, pin->name,
			     pin->version);
	}
}

struct note {
	struct strvec lines;
	double used;
	bool old;
};

static void note_clear(struct note *note)
{
	strvec_clear(&note->lines);
}

static bool starts_as_old_note(const char *text)
{
	static const char *const starts[] = {STORE_ARCHIVES "/", STORE_TREES "/", STORE_LAYERS "/",
					     STORE_CACHES "/", WORK_FAILED "/"};
	for (size_t i = 0; i < COUNT(starts); i++)
		if (text_after(text, starts[i]))
			return true;
	return false;
}

/* Returns false if the file is no note of cudabox's. */
static bool read_note(const char *path, struct note *note)
{
	struct error ignored = ERROR_INIT;
	struct stat st;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	const char *name = path_name(path);
	if (strlen(name) != NOTE_DIGITS || lstat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
	    file_read(path, NOTE_LIMIT, &text, &ignored) < 0 ||
	    strncmp(digest_of(text.data, text.len).hex, name, NOTE_DIGITS) != 0)
		return false;
	const char *lines = text_after(text.data, NOTE_HEADING "\n");
	note->old = !lines;
	if (note->old && !starts_as_old_note(text.data))
		return false;
	note->used = (double)st.st_mtim.tv_sec + (double)st.st_mtim.tv_nsec / 1e9;
	strvec_split(&note->lines, note->old ? text.data : lines, "\n");
	return true;
}

bool claim_is_note(const char *path)
{
	auto_clear(note) struct note note = {0};
	return read_note(path, &note);
}

static void list_notes(const struct settings *settings, struct strvec *paths)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_join(settings->store, STORE_USED);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names)
		strvec_push_owned(paths, path_join(dir, name));
}

static void add_to_history(json_t *history, const struct note *note, const char *line)
{
	auto_free char *entry = entry_of(line);
	if (!json_object_get(history, entry))
		json_put(history, entry, json_object());
	json_t *known = json_object_get(history, entry);
	const char *label = line + strlen(entry);
	if (note->old)
		json_object_set_new(known, "old", json_true());
	if (json_number_value(json_object_get(known, "used")) < note->used) {
		json_object_set_new(known, "used", json_real(note->used));
		json_set_text(known, "label", *label == ' ' ? label + 1 : label);
	}
}

json_t *claim_history(const struct settings *settings)
{
	json_t *history = json_object();
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	list_notes(settings, &paths);
	strvec_each (path, &paths) {
		auto_clear(note) struct note note = {0};
		if (read_note(path, &note))
			strvec_each (line, &note.lines)
				add_to_history(history, &note, line);
	}
	return history;
}

json_t *claim_list_held(const struct store *store)
{
	json_t *held = read_all(store, CLAIMS);
	auto_clear(holders) struct holders holders = {0};
	hold_list_holders(store->settings, &holders);
	array_each (holder, &holders)
		strvec_each (entry, &holder->entries)
			json_put(held, entry, json_true());
	return held;
}

json_t *claim_announce(const struct store *store, const struct strvec *victims, struct error *err)
{
	if (!store->scratch.path)
		return NULL;
	auto_free char *path = path_join(store->scratch.path, VICTIMS);
	auto_free char *text = strvec_join(victims, "\n");
	if (file_replace(path, text, strlen(text), err) < 0)
		return NULL;
	return claim_list_held(store);
}

void claim_end_announcement(const struct store *store)
{
	if (!store->scratch.path)
		return;
	auto_free char *path = path_join(store->scratch.path, VICTIMS);
	unlink(path);
}

static bool is_there(const struct settings *settings, const char *entry)
{
	auto_free char *area = path_dir(entry);
	const char *name = path_name(entry);
	auto_free char *own = store_own_path(settings, area, name);
	auto_free char *anywhere = store_locate(settings, area, name);
	auto_free char *part = store_locate(settings, STORE_PARTIAL, name);
	return path_exists(own) || path_exists(anywhere) ||
	       (same(area, STORE_ARCHIVES) && path_exists(part));
}

void claim_forget(const struct store *store)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	list_notes(store->settings, &paths);
	/*
	 * A run claims before it writes its note, so the claims read now cover every listed note.
	 */
	auto_json json_t *held = claim_list_held(store);
	strvec_each (path, &paths) {
		auto_clear(note) struct note note = {0};
		if (!read_note(path, &note))
			continue;
		bool needed = false;
		strvec_each (line, &note.lines) {
			auto_free char *entry = entry_of(line);
			needed = needed || json_object_get(held, entry) ||
				 is_there(store->settings, entry);
		}
		if (!needed)
			unlink(path);
	}
}
