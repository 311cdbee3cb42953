"""`cache = yes`: a hit gives the uncached bytes, and whatever could change them is a miss."""
import pytest

from harness.project import write_files

FILES = {
    "a.cu": """#include "both.h"
        #ifndef __CUDA_ARCH__
        #include "host.h"
        int host() { return HOST; }
        #elif __CUDA_ARCH__ == 700
        #include "old.h"
        #else
        #define ARCH 0
        #endif
        __global__ void kernel(float *p) {
        #ifdef __CUDA_ARCH__
            p[0] = p[1] * p[2] + ARCH + BOTH + EXTRA;
        #endif
        }""",
    "both.h": "#define BOTH 1\n#ifndef EXTRA\n#define EXTRA 0\n#endif\n",
    "host.h": "#define HOST 1\n", "old.h": "#define ARCH 1\n", "flags": "-DOTHER=1",
    "b.c": '#include "host.h"\n#warning replayed\nint b(void) { return HOST; }\n',
}
STATS = "CCACHE_DIR=/var/cache/cudabox /opt/cudabox/ccache/bin/ccache --print-stats"
COMPILE = "nvcc -optf flags -lineinfo -MD -c -o /out/a.o a.cu"


def cached_project(project, name="app", **more):
    return project(name, cuda={"version": "12.6", "arch": "70, 80"}, files=FILES,
                   **{"build": {"cache": "yes", "build": COMPILE}, **more})


def hits(app):
    return int(dict(map(str.split, app.shell(STATS).splitlines()))["preprocessed_cache_hit"])


def test_hits_give_the_uncached_bytes_and_replay_warnings(project):
    app = cached_project(project, build={
        "cache": "yes", "build": f"{COMPILE}; gcc -g -MMD -c -o /out/b.o b.c"})
    app.run()
    assert hits(app) == 0
    app.run("--force", "-j1")
    assert hits(app) == 2 and "replayed" in app.log
    assert sorted(app.manifest["outputs"]) == ["a.d", "a.o", "b.d", "b.o"]
    assert app.json("verify", app.cell)["verdict"] == "identical"


TRAPS = {
    "a header of the host pass": "echo '#define HOST 2' >host.h",
    "a header of one arch": "echo '#define ARCH 2' >old.h",
    "NVCC_APPEND_FLAGS": "export NVCC_APPEND_FLAGS=-DEXTRA=5",
    "NVCC_PREPEND_FLAGS": "export NVCC_PREPEND_FLAGS=--fmad=false",
    "PTXAS_FLAGS": "export PTXAS_FLAGS=-O0",
    "a response file": "echo -DEXTRA=6 >flags",
}


def test_each_trap_is_a_miss(project):
    app = cached_project(project)
    hashed = f"{COMPILE}; sha256sum </out/a.o"
    seen = {app.shell(hashed)}
    for trap, change in TRAPS.items():
        write_files(app.dir, FILES)
        seen.add(app.shell(f"{change}; {hashed}"))
        assert hits(app) == 0, trap
    assert len(seen) == len(TRAPS) + 1
    write_files(app.dir, FILES)
    assert app.shell(hashed) in seen and hits(app) == 1


@pytest.mark.parametrize("source, change", [
    ('asm(".incbin \\"data\\"");', "echo 2 >data"),
    ('#if __has_include("new.h")\nint found;\n#endif', "touch new.h"),
    ("#include <limits.h>\nint most = INT_MAX;", "echo '#define INT_MAX 1' >limits.h"),
], ids=["incbin", "has_include", "a new header that shadows"])
def test_the_host_compilers_hidden_inputs_are_seen(project, source, change):
    app = project(build={"cache": "yes", "build": "true"}, files={"a.c": source, "data": "1"})
    hashed = "gcc -I. -c a.c; sha256sum <a.o"
    assert app.shell(hashed) != app.shell(f"{change}; {hashed}")


def test_each_project_has_a_cache_of_its_own(project):
    first, second = cached_project(project, "first"), cached_project(project, "second")
    first.run(), second.run()
    assert hits(second) == 0
