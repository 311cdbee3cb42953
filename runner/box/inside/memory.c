#include "memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* The box has no /sys, so ../jobs.c shows the cgroup's files here. */
#define CGROUP_MOUNT "/run/cudabox-memory"

int64_t number_in(const char *path, const char *label)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return -1;
	int64_t number = -1;
	char line[256];
	while (number < 0 && fgets(line, sizeof(line), file)) {
		if (strncmp(line, label, strlen(label)) != 0)
			continue;
		char *start = line + strlen(label), *end = NULL;
		number = strtoll(start, &end, 10);
		if (end == start)
			number = -1;
	}
	fclose(file);
	return number;
}

static int64_t left_on_machine(void)
{
	int64_t kilobytes = number_in("/proc/meminfo", "MemAvailable:");
	/* Linux before 3.14 does not work that out. */
	if (kilobytes < 0)
		kilobytes = number_in("/proc/meminfo", "MemFree:") +
			    number_in("/proc/meminfo", "Cached:");
	return kilobytes < 0 ? INT64_MAX : kilobytes * 1024;
}

static const struct cgroup_names {
	const char *limit, *usage, *active_files, *inactive_files;
} cgroup_versions[] = {
	{"memory.max", "memory.current", "active_file ", "inactive_file "},
	{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
	 "total_inactive_file "},
};

static int64_t number_of_cgroup(const char *folder, const char *name, const char *label)
{
	char *path = format("%s/%s", folder, name);
	int64_t number = number_in(path, label);
	free(path);
	return number;
}

static int64_t left_in_cgroup(const char *folder)
{
	for (size_t i = 0; i < sizeof(cgroup_versions) / sizeof(*cgroup_versions); i++) {
		const struct cgroup_names *names = &cgroup_versions[i];
		int64_t limit = number_of_cgroup(folder, names->limit, "");
		int64_t usage = number_of_cgroup(folder, names->usage, "");
		if (limit < 0 || usage < 0)
			continue;
		/* The usage includes cached files, which the kernel drops before it kills. */
		usage -= number_of_cgroup(folder, "memory.stat", names->active_files) +
			 number_of_cgroup(folder, "memory.stat", names->inactive_files);
		return usage > 0 ? limit - usage : limit;
	}
	return INT64_MAX;
}

int64_t memory_available(const char *cgroup)
{
	int64_t on_machine = left_on_machine(), in_cgroup = INT64_MAX;
	if (*cgroup)
		in_cgroup = left_in_cgroup(has_fixed_paths() ? CGROUP_MOUNT : cgroup);
	return in_cgroup < on_machine ? in_cgroup : on_machine;
}

int64_t memory_kills(void)
{
	return number_in("/proc/vmstat", "oom_kill ");
}

uint64_t memory_peak(void)
{
	struct rusage usage = {0};
	getrusage(RUSAGE_CHILDREN, &usage);
	return (uint64_t)usage.ru_maxrss * 1024;
}
