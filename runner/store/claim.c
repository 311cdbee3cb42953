#include "store/claim.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"
#include "util/interrupt.h"
#include "util/text.h"

#define CLAIMS "claims" /* These two are in scratch folders. */
#define VICTIMS "victims"
enum { LIST_LIMIT = 1 << 28, PATIENCE_SECONDS = 600 };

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
	auto_free char *staging = path_dir(store->scratch.path);
	auto_clear(strvec) struct strvec runs = STRVEC_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	path_list_at(AT_FDCWD, staging, &runs, &ignored);
	strvec_each (run, &runs) {
		auto_free char *dir = path_join(staging, run);
		auto_free char *path = path_join(dir, file);
		if (!same(dir, store->scratch.path) && path_exists(path) &&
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

static bool any_doomed(const struct store *store, const struct strvec *entries)
{
	auto_json json_t *victims = read_all(store, VICTIMS);
	for (size_t i = 0; json_object_size(victims) && i < entries->count; i++) {
		auto_free char *entry = entry_of(entries->items[i]);
		if (json_object_get(victims, entry))
			return true;
	}
	return false;
}

static void append(const char *path, int flags, const char *text)
{
	struct error ignored = ERROR_INIT;
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0644);
	if (fd >= 0)
		file_write_fd(fd, text, strlen(text), &ignored);
}

void claim_entries(const struct store *store, const struct strvec *entries)
{
	if (!store->scratch.path || !entries->count)
		return;
	auto_free char *joined = strvec_join(entries, "\n");
	auto_free char *text = xasprintf("%s\n", joined);
	auto_free char *claims = path_join(store->scratch.path, CLAIMS);
	auto_free char *note = xasprintf("%s/" STORE_USED "/%.32s", store->settings->store,
					 digest_of(text, strlen(text)).hex);
	append(claims, 0, text);
	if (utimensat(AT_FDCWD, note, NULL, 0) < 0)
		append(note, O_EXCL, text);

	struct error interrupted = ERROR_INIT;
	for (double until = clock_now() + PATIENCE_SECONDS; any_doomed(store, entries) &&
							    clock_now() < until &&
							    interrupt_check(&interrupted) == 0;)
		usleep(10 * 1000);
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

static void list_notes(const struct settings *settings, struct strvec *paths)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_join(settings->store, STORE_USED);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names)
		strvec_push_owned(paths, path_join(dir, name));
}

json_t *claim_history(const struct settings *settings)
{
	json_t *history = json_object();
	auto_clear(strvec) struct strvec notes = STRVEC_INIT;
	list_notes(settings, &notes);
	strvec_each (note, &notes) {
		struct stat st = {0};
		auto_clear(strvec) struct strvec lines = STRVEC_INIT;
		if (stat(note, &st) == 0)
			read_lines(note, &lines);
		double used = (double)st.st_mtim.tv_sec + (double)st.st_mtim.tv_nsec / 1e9;
		strvec_each (line, &lines) {
			auto_free char *entry = entry_of(line);
			const char *label = line + strlen(entry);
			if (json_number_value(json_object_get(json_object_get(history, entry),
							      "used")) < used)
				json_put(history, entry,
					 json_pack("{s:f, s:o}", "used", used, "label",
						   json_text(label + (*label == ' '))));
		}
	}
	return history;
}

json_t *claim_list_held(const struct store *store)
{
	return read_all(store, CLAIMS);
}

json_t *claim_announce(const struct store *store, const struct strvec *victims, struct error *err)
{
	auto_free char *path = path_join(store->scratch.path, VICTIMS);
	auto_free char *text = victims ? strvec_join(victims, "\n") : NULL;
	if (!victims)
		unlink(path);
	return victims && file_replace(path, text, strlen(text), err) == 0 ? claim_list_held(store)
									   : NULL;
}

void claim_forget(const struct settings *settings)
{
	auto_clear(strvec) struct strvec notes = STRVEC_INIT;
	list_notes(settings, &notes);
	strvec_each (note, &notes) {
		auto_clear(strvec) struct strvec lines = STRVEC_INIT;
		read_lines(note, &lines);
		bool any_there = false;
		strvec_each (line, &lines) {
			auto_free char *entry = entry_of(line);
			auto_free char *path = path_join(
				text_after(entry, "failed/") ? settings->work : settings->store,
				entry);
			any_there = any_there || path_exists(path);
		}
		if (!any_there)
			unlink(note);
	}
}
