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


# The source, what is there at first, and a change that no file of the first compile shows.
HIDDEN = {
    "incbin": ('asm(".incbin \\"data\\"");', "echo 1 >data", "echo 2 >data"),
    "has_include": ('#if __has_include("new.h")\nint found;\n#endif', "true", "touch new.h"),
    "a new header that shadows": (
        "#include <limits.h>\nint most = INT_MAX;", "true", "echo '#define INT_MAX 1' >limits.h"),
    "a new include folder": (
        "#include <x.h>", "echo 'int x = 1;' >x.h", "mkdir first; echo 'int x = 2;' >first/x.h"),
    "a link that leaves the layers": (
        "#include <x.h>", "ln -s /usr/include/stdint.h x.h", "echo 'int x = 2;' >y.h; ln -sf y.h x.h"),
    "a path that climbs out of the layers": (
        '#if __has_include("/usr/local/../../build/src/new.h")\nint found;\n#endif', "true", "touch new.h"),
    "a file's time": ("char when[] = __TIMESTAMP__;", "true", "touch -d 2001-02-03 a.c"),
    "pragma once on equal files": (
        '#include "x.h"\n#include "y.h"\nint n = __COUNTER__;',
        "printf '#pragma once\\n#if __COUNTER__\\n#endif\\n' | tee x.h >y.h; touch -r x.h y.h",
        "touch -d 2001-02-03 y.h"),
    "a precompiled header elsewhere": (
        "#include <x.h>", "mkdir first; echo 'int x = 1;' >x.h",
        "echo 'int x = 2;' >y.h; gcc -o first/x.h.gch y.h"),
}


@pytest.mark.parametrize("case", HIDDEN)
def test_hidden_inputs_are_seen(project, case):
    source, start, change = HIDDEN[case]
    app = project(build={"cache": "yes", "build": "true"}, files={"a.c": source})
    hashed = "gcc -Ifirst -I. -c a.c; sha256sum <a.o"
    first, again, changed = app.shell(f"{start}; {hashed}; {hashed}; {change}; {hashed}").splitlines()
    assert first == again != changed


def test_a_new_header_for_one_arch_is_seen(project):
    app = cached_project(project)
    hashed = f"{COMPILE} -Ilater; sha256sum </out/a.o"
    first = app.shell(f"mkdir later; mv old.h later; {hashed}")
    assert app.shell(f"echo '#define ARCH 3' >old.h; {hashed}") != first


def test_a_hit_needs_no_preprocessing_unless_its_memo_is_damaged(project):
    app = cached_project(project)
    memos = "/var/cache/cudabox/memos/*"

    def rewrites_memo(damage):
        return app.shell(f"{damage}; touch -d @1 {memos}; {COMPILE}; stat -c %Y {memos}").strip() != "1"
    app.shell(COMPILE)
    assert not rewrites_memo("touch a.cu both.h")
    assert rewrites_memo(f"sed -zi '$d' {memos}")
    assert hits(app) == 2


SAVES_A_HEADER = """#include <stdio.h>
#include <string.h>
__attribute__((constructor)) static void save(int count, char **words) {
    if (!strstr(words[0], "/cc1") || strcmp(words[1], "-E") == 0) return;
    rename("next.h", "x.h");
}"""


def test_a_file_saved_during_a_compile_does_not_spoil_the_cache(project):
    app = project(build={"cache": "yes", "build": "true"},
                  files={"save.c": SAVES_A_HEADER, "a.c": '#include "x.h"'})
    defined = "LD_PRELOAD=$PWD/save.so gcc -c a.c; nm -j a.o"
    assert app.shell(f"""gcc -shared -fPIC -o save.so save.c
        echo 'int old;' >x.h; echo 'int new;' >next.h; {defined}
        echo 'int old;' >x.h; {defined}""").split() == ["new", "old"]


def test_each_project_has_a_cache_of_its_own(project):
    first, second = cached_project(project, "first"), cached_project(project, "second")
    first.run(), second.run()
    assert hits(second) == 0
