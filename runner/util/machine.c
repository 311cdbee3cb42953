#include "util/machine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

/* cicc and cc1plus each pass 1 GB on template-heavy code. */
#define MEMORY_PER_JOB 2000000000ULL

#define CGROUPS "/sys/fs/cgroup"

/* The nth number in a file, or 0 where there is none ("max" and -1 mean no limit). */
static uint64_t read_limit(const char *dir, const char *name, size_t nth)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = path_join(dir, name);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	file_read(path, 4096, &text, &ignored);
	strvec_split(&words, text.data, " \n");
	bool found = nth < words.count && text_is_made_of(words.items[nth], DIGITS);
	return found ? strtoull(words.items[nth], NULL, 10) : 0;
}

static void limit_cores(struct machine *machine, uint64_t quota, uint64_t period)
{
	uint64_t cores = quota && period ? (quota + period - 1) / period : UINT64_MAX;
	if (cores < (uint64_t)machine->cores)
		machine->cores = (int)cores;
}

static void limit_memory(struct machine *machine, uint64_t bytes)
{
	if (bytes && bytes < machine->memory)
		machine->memory = bytes;
}

static uint64_t memory_limit_of(const char *dir)
{
	uint64_t bytes = read_limit(dir, "memory.max", 0);
	return bytes ? bytes : read_limit(dir, "memory.limit_in_bytes", 0);
}

static void add_with_parents(struct strvec *dirs, const char *top, const char *group)
{
	strvec_pushf(dirs, "%s%s", top, group);
	auto_free char *parent = path_dir(group);
	if (!same(parent, group))
		add_with_parents(dirs, top, parent);
}

/* The folders of the cgroups that `membership` lists, and of those above them. */
static void list_groups(struct strvec *dirs, const char *root, const char *membership)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, membership, "\n");
	strvec_each (line, &lines) {
		/* ID:CONTROLLERS:/PATH, where v2 names no controllers. */
		const char *colon = strchr(line, ':');
		if (!colon)
			continue;
		const char *controllers = colon + 1;
		const char *group = strchr(controllers, ':');
		if (!group)
			continue;
		auto_free char *top =
			xasprintf("%s/%.*s", root, (int)(group - controllers), controllers);
		add_with_parents(dirs, top, group + 1);
	}
}

void machine_apply_cgroups(struct machine *machine, const char *root, const char *membership)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	list_groups(&dirs, root, membership);
	strvec_each (dir, &dirs) {
		limit_cores(machine, read_limit(dir, "cpu.max", 0), read_limit(dir, "cpu.max", 1));
		limit_cores(machine, read_limit(dir, "cpu.cfs_quota_us", 0),
			    read_limit(dir, "cpu.cfs_period_us", 0));
		limit_memory(machine, memory_limit_of(dir));
	}
}

char *machine_tightest_cgroup(uint64_t memory, const char *root, const char *membership)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	list_groups(&dirs, root, membership);
	char *tightest = NULL;
	strvec_each (dir, &dirs) {
		uint64_t limit = memory_limit_of(dir);
		/* Of two with one limit, the outer has less left. */
		if (limit && limit <= memory) {
			memory = limit;
			replace_text(&tightest, xstrdup(dir));
		}
	}
	return tightest;
}

static uint64_t physical_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

static char *read_membership(void)
{
	struct error ignored = ERROR_INIT;
	struct strbuf membership = STRBUF_INIT;
	file_read("/proc/self/cgroup", 65536, &membership, &ignored);
	return strbuf_take(&membership);
}

char *machine_memory_cgroup(void)
{
	auto_free char *membership = read_membership();
	return machine_tightest_cgroup(physical_memory(), CGROUPS, membership);
}

struct machine machine_measure(void)
{
	cpu_set_t allowed;
	bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
	struct machine machine = {
		.cores = known ? CPU_COUNT(&allowed) : (int)sysconf(_SC_NPROCESSORS_ONLN),
		.memory = physical_memory(),
	};
	auto_free char *membership = read_membership();
	machine_apply_cgroups(&machine, CGROUPS, membership);
	return machine;
}

int machine_jobs(struct machine machine)
{
	uint64_t fit = machine.memory / MEMORY_PER_JOB;
	if (fit >= (uint64_t)machine.cores)
		return machine.cores;
	return fit ? (int)fit : 1;
}
