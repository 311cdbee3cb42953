#include "channel/micromamba.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "channel/resolver.h"
#include "channel/shards.h"
#include "channel/solved.h"
#include "store/claim.h"
#include "store/ownership.h"
#include "store/trust.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/text.h"
#include "util/tree.h"

enum { TURN_SECONDS = 300, UNSAID_SECONDS = 3 };

static int link_entries(struct tree *home, const char *real_home, const char *folder,
			struct error *err)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_join(real_home, folder);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(folder, name);
		auto_free char *target = path_join(real_home, path);
		if (!same(path, ".conda") && !same(path, ".conda/environments.txt") &&
		    !same(path, ".cache") && tree_put_symlink(home, path, target, err) < 0)
			return -1;
	}
	return 0;
}

/*
 * micromamba adds every environment to ~/.conda/environments.txt. So it gets a home made of links
 * to the user's files, without that one.
 */
static int make_home(const char *path, struct error *err)
{
	const char *real_home = getenv("HOME");
	auto_clear(tree) struct tree home = TREE_INIT;
	if (tree_create(&home, path, err) < 0)
		return -1;
	if (!real_home || *real_home != '/')
		return 0;
	if (link_entries(&home, real_home, ".", err) < 0)
		return -1;
	return link_entries(&home, real_home, ".conda", err);
}

static int prepare_environment(struct process *process, const char *dir, struct error *err)
{
	auto_free char *home = path_join(dir, "home");
	strvec_pushf(&process->env, "HOME=%s", home);
	strvec_pushf(&process->env, "XDG_CACHE_HOME=%s/cache", dir);
	strvec_pushf(&process->env, "CONDA_PKGS_DIRS=%s/packages", dir);
	strvec_pushl(&process->env, "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_SUBDIR",
		     "MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY=false", "MAMBA_NO_BANNER=1", "NO_COLOR=1",
		     NULL);
	return make_home(home, err);
}

json_t *micromamba_config(const struct store *store, const char *program, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&store->scratch, "config", err);
	auto_clear(process) struct process process = PROCESS_INIT;
	strvec_pushl(&process.argv, program, "config", "list", "--json", "--all", NULL);
	if (!dir || prepare_environment(&process, dir, err) < 0)
		return NULL;
	struct conflict ignored;
	return micromamba_run(&process, &ignored, err);
}

static int pass_bundle(struct process *process, const struct store *store, const char *program,
		       struct error *err)
{
	if (!trust_named_bundle())
		return 0;
	auto_json json_t *config = micromamba_config(store, program, err);
	if (!config)
		return -1;
	if (same(json_get_text(config, "ssl_verify"), "<system>"))
		strvec_set(&process->env, "MAMBA_SSL_VERIFY", trust_named_bundle());
	return 0;
}

int micromamba_prepare(struct process *process, const struct store *store, const char *program,
		       const char *channel, struct micromamba_system system, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&store->scratch, "micromamba", err);
	if (!dir || pass_bundle(process, store, program, err) < 0)
		return -1;
	auto_free char *prefix = path_join(dir, "env");
	strvec_pushl(&process->argv, program, "create", "--json", "--yes", "--prefix", prefix,
		     "--platform", system.platform->conda_subdir, "--override-channels",
		     "--channel", channel, NULL);
	/*
	 * Without this, micromamba sees only a sharded channel's builds for one version of Python.
	 */
	strvec_push(&process->argv, "--no-py-pin");
	strvec_pushf(&process->env, "CONDA_OVERRIDE_GLIBC=%s", system.glibc);
	strvec_pushf(&process->env, "CONDA_OVERRIDE_CUDA=%s", system.cuda ? system.cuda : "");
	strvec_push(&process->env, "CONDA_OVERRIDE_LINUX=4.18");
	strvec_pushf(&process->env, "CONDA_OVERRIDE_ARCHSPEC=%s", system.platform->name);
	return prepare_environment(process, dir, err);
}

/* The first error in its log; older versions have no log in their JSON. */
static char *first_error(const struct process *process, const json_t *answer)
{
	const json_t *log = json_object_get(answer, "log_history");
	for (size_t i = 0; i < json_array_size(log); i++) {
		const char *level = json_get_text(json_array_get(log, i), "level");
		const char *message = json_get_text(json_array_get(log, i), "message");
		/* micromamba logs a busy lock as an error, but then only waits for it. */
		if ((same(level, "error") || same(level, "critical")) &&
		    !text_after(message, "Could not set lock"))
			return xstrdup(message);
	}
	return text_trimmed(process->errors.data, process->errors.len);
}

json_t *micromamba_run(struct process *process, struct conflict *conflict, struct error *err)
{
	conflict_set(conflict, "");
	if (process_run(process, err) < 0)
		return NULL;
	auto_json json_t *answer = json_loads(process->out.data, JSON_DISABLE_EOF_CHECK, NULL);
	if (process->status == 0)
		return answer ? json_incref(answer) : json_object();

	auto_free char *message = first_error(process, answer);
	/* What follows is advice about a cache that it has not used. */
	char *advice = strstr(message, "\n    If you run into this error");
	if (advice)
		*advice = '\0';
	if (json_object_get(answer, "solver_problems")) {
		const char *heading_end = strstr(message, "incompatible\n");
		const char *explanation = heading_end ? strchr(heading_end, '\n') + 1 : message;
		conflict_set(conflict, explanation);
		fail_lacking(err, "%s", explanation);
	} else {
		fail(err, "micromamba failed: %s", message);
		if (strstr(message, strerror(ENOSPC)))
			err->kind = ERROR_DISK_FULL;
		else
			err->kind = ERROR_UNREACHABLE;
		if (trust_is_at_fault(message)) {
			auto_free char *cure = trust_cure("micromamba's ssl_verify or cacert_path");
			fail_advise(err, "%s", cure);
		}
	}
	return NULL;
}

/* The lock only saves a download. So this gives up after a time, or where there is no flock(). */
static void wait_for_turn(int lock_fd)
{
	struct error ignored = ERROR_INIT;
	double start = clock_now();
	bool has_said = false;
	while (flock(lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
	       clock_now() - start < TURN_SECONDS && interrupt_check(&ignored) == 0) {
		if (!has_said && clock_now() - start > UNSAID_SECONDS) {
			console_line("  wait       for another cudabox, which is using the solver");
			has_said = true;
		}
		usleep(20 * 1000);
	}
}

/* 0.1.0 kept the index under a name that a folder of the user's may have as well. */
static void take_over_old_index(const struct settings *settings, const char *kept)
{
	auto_clear(ownership) struct ownership ownership = OWNERSHIP_INIT(settings);
	auto_free char *old = store_own_path(settings, STORE_CACHES, STORE_CONDA_INDEX);
	if (!path_exists(kept) &&
	    ownership_of(&ownership, STORE_CACHES, STORE_CONDA_INDEX) == OWNER_CUDABOX)
		rename(old, kept);
}

static char *kept_index(const struct store *store)
{
	return store_own_path(store->settings, STORE_CACHES, STORE_CONDA_INDEX STORE_OWN_SUFFIX);
}

static int open_lock(const struct store *store)
{
	auto_free char *lock = path_join(store->settings->store, "solving");
	return open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
}

static bool is_first_solve(const struct store *store)
{
	auto_free char *mark = path_join(store->scratch.path, "has-solved");
	return mkdir(mark, 0755) == 0 || errno != EEXIST;
}

static bool lacked_index(const struct process *process)
{
	return strstr(process->out.data, "Failed to fetch shard index");
}

/*
 * micromamba rewrites its index and shards in place, and its own locks let a reader in meanwhile.
 * So each solve takes them out of the store by rename, and puts them back. A solve that finds
 * none there downloads its own.
 */
json_t *micromamba_solve(struct process *process, const struct store *store,
			 struct conflict *conflict, struct error *err)
{
	auto_free char *ours = scratch_make_dir(&store->scratch, "index", err);
	if (!ours)
		return NULL;
	auto_free char *kept = kept_index(store);
	auto_close int lock_fd = open_lock(store);
	claim_one(store, STORE_CACHES, STORE_CONDA_INDEX);
	wait_for_turn(lock_fd);
	take_over_old_index(store->settings, kept);
	const struct sha256 key = solved_key(process, store);
	json_t *answer = solved_find(kept, &key, store);
	if (answer)
		return answer;
	rename(kept, ours);
	bool is_first = is_first_solve(store);
	if (is_first) {
		solved_note_renewal(ours);
		shards_renew(ours);
	}
	strvec_set(&process->env, "CONDA_PKGS_DIRS", ours);
	strvec_set(&process->env, "XDG_CACHE_HOME", ours);
	answer = micromamba_run(process, conflict, err);
	struct error ignored = ERROR_INIT;
	auto_free char *indexes = path_join(ours, "cache");
	/*
	 * With an old index at hand, micromamba goes on without a channel that it cannot reach. It
	 * is run again without that index, so that it fails instead.
	 */
	if (is_first && lacked_index(process) && tree_remove(indexes, &ignored) == 0) {
		json_decref(answer);
		strbuf_truncate(&process->out, 0);
		strbuf_truncate(&process->errors, 0);
		*err = (struct error)ERROR_INIT;
		answer = micromamba_run(process, conflict, err);
	}
	if (answer && !lacked_index(process))
		solved_keep(ours, &key, answer);
	/*
	 * After Ctrl-C or on a full disk, it may have left half an index. Half a shard is harmless.
	 */
	bool was_cut_short =
		!answer && err->kind != ERROR_NOT_FOUND && err->kind != ERROR_UNREACHABLE;
	if ((was_cut_short && tree_remove(indexes, &ignored) < 0) || rename(ours, kept) < 0)
		tree_remove(ours, &ignored);
	return answer;
}

char *micromamba_exact_spec(const struct pin *pin)
{
	auto_free char *build = pin_conda_build(pin);
	return xasprintf("%s==%s=%s", pin->name, pin->version, build);
}

void micromamba_copy_shards(const struct store *store, const char *to)
{
	auto_free char *kept = kept_index(store);
	auto_close int lock_fd = open_lock(store);
	wait_for_turn(lock_fd);
	shards_copy(kept, to);
}
