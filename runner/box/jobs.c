#include "box/jobs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/machine.h"
#include "util/text.h"

/* The files of inside/ have the same names. */
#define RUN_DIR "/run/cudabox-run"
#define RUN_DIR_VARIABLE "CUDABOX_RUN_DIR"
#define CGROUP_MOUNT "/run/cudabox-memory"
#define BUDGET_FILE "budget"
#define RETRIED_FILE ".cudabox-compiles/retried"

enum { RETRIED_MAX = 1 << 20 };

/* The file has two words, each with a NUL after it: the jobs, and the cgroup's folder or "". */
int jobs_set_budget(const char *run_dir, int jobs, struct error *err)
{
	auto_free char *cgroup = machine_memory_cgroup();
	auto_clear(strbuf) struct strbuf words = STRBUF_INIT;
	strbuf_addf(&words, "%d", jobs);
	strbuf_add(&words, "", 1);
	strbuf_adds(&words, cgroup ? cgroup : "");
	strbuf_add(&words, "", 1);
	auto_free char *path = path_join(run_dir, BUDGET_FILE);
	/* A box has had the folder, and may have left a link. */
	unlink(path);
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0)
		return fail_errno(err, "write %s", path);
	if (file_write_fd(fd, words.data, words.len, err) < 0)
		return fail_wrap(err, "write %s", path);
	return 0;
}

/* Only these files, since the folder also tells of the host's processes. */
static void show_cgroup(struct sandbox_plan *plan)
{
	static const char *const names[] = {"memory.max", "memory.current", "memory.limit_in_bytes",
					    "memory.usage_in_bytes", "memory.stat"};
	auto_free char *cgroup = machine_memory_cgroup();
	for (size_t i = 0; cgroup && i < COUNT(names); i++) {
		auto_free char *file = path_join(cgroup, names[i]);
		auto_free char *target = path_join(CGROUP_MOUNT, names[i]);
		if (access(file, R_OK) == 0)
			sandbox_add(plan, MOUNT_READ_ONLY, file, target);
	}
}

void jobs_show(const struct isolation *isolation, const char *run_dir, struct sandbox_plan *plan)
{
	sandbox_add(plan, MOUNT_WRITABLE, run_dir, RUN_DIR);
	if (!isolation->has_fixed_paths)
		strvec_set(&plan->env, RUN_DIR_VARIABLE, run_dir);
	show_cgroup(plan);
}

char *jobs_take_note(const char *work)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = path_join(work, RETRIED_FILE);
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	unlink(path);
	auto_clear(strbuf) struct strbuf files = STRBUF_INIT;
	if (file_read_fd(fd, RETRIED_MAX, &files, &ignored) < 0 || !files.len)
		return NULL;
	size_t first_length = strlen(files.data);
	auto_free char *first = text_printable(files.data, first_length);
	bool has_others = first_length + 1 < files.len;
	return xasprintf(
		"memory ran out for %s%s, which then passed alone; a lower -j may be faster", first,
		has_others ? " and others" : "");
}
