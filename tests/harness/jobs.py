"""Ways to see what the budget of jobs does, and to feign the machine's memory."""

# Preloaded, it shows the files of the folder $FEIGNED in place of the kernel's.
FEIGN = r"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
FILE *fopen(const char *path, const char *mode)
{
    char other[4096];
    if (!strcmp(path, "/proc/meminfo") || !strcmp(path, "/proc/vmstat") ||
        !strncmp(path, "/run/cudabox-memory/", 20) || !strncmp(path, "/sys/fs/cgroup/", 15)) {
        snprintf(other, sizeof(other), "%s%s", getenv("FEIGNED"), strrchr(path, '/'));
        path = other;
    }
    return ((FILE *(*)(const char *, const char *))dlsym(RTLD_NEXT, "fopen"))(path, mode);
}
"""
# The start of a script. Memory is then ample until the script writes something else to `meminfo`.
# The compile reads standard input, so it takes no job, and the budget learns nothing from it.
AMPLE = """gcc -shared -fPIC -o feign.so -xc - -ldl <feign.c
echo 'MemAvailable: 900000000 kB' >meminfo
echo 'oom_kill 0' >vmstat
export FEIGNED=$PWD LD_PRELOAD=$PWD/feign.so
"""
# As nvcc's host compiler, it writes the --threads that nvcc runs with to the file `threads`.
SPY = r"""#!/bin/bash
pid=$PPID
until [ "$(</proc/$pid/comm)" = nvcc.real ]; do read -r _ _ _ pid _ </proc/$pid/stat; done
tr '\0=' '\n\n' </proc/$pid/cmdline | sed -n '/^--threads$/{n;p}' >>threads
[ -z "$ONLY_LOOK" ] && exec g++ "$@"
"""
FILES = {"feign.c": FEIGN, "spy": SPY}
