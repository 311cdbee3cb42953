#include "channel/solved.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

#define ANSWERS "answers"
#define RENEWED "renewed" /* An empty file, for its time. */

enum { KEPT_SECONDS = 3600 };

static void add_fields(struct digest *digest, const struct strvec *fields, const char *own_folder)
{
	strvec_each (field, fields)
		digest_add_field(digest, strstr(field, own_folder) ? "" : field);
}

struct sha256 solved_key(const struct process *process, const struct store *store)
{
	/* micromamba also takes settings from these, and from the files that they lead to. */
	static const char *const settings[] = {"CONDA", "MAMBA", "HOME=", "XDG_CONFIG_HOME="};
	auto_clear(strvec) struct strvec inherited = STRVEC_INIT;
	for (char **variable = environ; *variable; variable++)
		for (size_t i = 0; i < COUNT(settings); i++)
			if (text_after(*variable, settings[i]))
				strvec_push(&inherited, *variable);
	strvec_sort(&inherited);
	struct digest digest = DIGEST_INIT;
	add_fields(&digest, &process->argv, store->scratch.path);
	add_fields(&digest, &process->env, store->scratch.path);
	add_fields(&digest, &inherited, store->scratch.path);
	return digest_finish(&digest);
}

static char *path_of(const char *dir, const struct sha256 *key)
{
	return xasprintf("%s/" ANSWERS "/%s", dir, key->hex);
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

json_t *solved_find(const char *dir, const struct sha256 *key, const struct store *store)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = path_of(dir, key);
	/* The scratch folder's lock was made when this run began, by the same clock. */
	struct stat answer, run;
	if (stat(path, &answer) < 0 || fstat(store->scratch.lock_fd, &run) < 0 ||
	    !is_later(answer.st_mtim, run.st_mtim))
		return NULL;
	return json_read(path, &ignored);
}

void solved_keep(const char *dir, const struct sha256 *key, const json_t *answer)
{
	struct error ignored = ERROR_INIT;
	auto_json json_t *packages =
		json_deep_copy(json_object_get(json_object_get(answer, "actions"), "LINK"));
	/* Addresses may hold a password, and no pin needs them. */
	for (size_t i = 0; i < json_array_size(packages); i++) {
		json_object_del(json_array_get(packages, i), "url");
		json_object_del(json_array_get(packages, i), "channel");
	}
	auto_json json_t *kept = json_pack("{s:{s:O}}", "actions", "LINK", packages);
	auto_free char *renewed = path_join(dir, RENEWED);
	auto_free char *folder = path_join(dir, ANSWERS);
	auto_free char *path = path_of(dir, key);
	struct stat st;
	if (!kept || stat(renewed, &st) < 0 || path_make_dirs(folder, &ignored) < 0 ||
	    json_write(kept, path, &ignored) < 0)
		return;
	if (utimensat(AT_FDCWD, path, (struct timespec[]){st.st_mtim, st.st_mtim}, 0) < 0)
		unlink(path);
}

void solved_note_renewal(const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_free char *renewed = path_join(dir, RENEWED);
	auto_close int fd = open(renewed, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	futimens(fd, NULL);

	auto_free char *folder = path_join(dir, ANSWERS);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, folder, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(folder, name);
		struct stat st;
		if (stat(path, &st) == 0 && time(NULL) - st.st_mtime > KEPT_SECONDS)
			unlink(path);
	}
}
