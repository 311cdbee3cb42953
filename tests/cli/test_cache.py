"""The compile cache: a hit gives the uncached bytes, and whatever could change them is a miss."""
import errno
import json

import pytest

from harness.edits import HITS, LOGGED, assert_cache_is_faithful, assert_is_seen, logged
from harness.paths import BINARY, tool
from harness.project import read_json, write_files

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
COMPILE = "nvcc -optf flags -lineinfo -MD -c -o /out/a.o a.cu"


def cached_project(project, name="app", **more):
    return project(name, cuda={"version": "12.6", "arch": "70, 80"}, files=FILES,
                   **{"build": COMPILE, "env": LOGGED, **more})


def host_project(project, files, compiler="gcc 13"):
    return project(env=LOGGED, host={"compiler": compiler}, files=files)


def hits(app):
    return int(app.shell(HITS))


def test_hits_give_the_uncached_bytes_and_replay_warnings(project):
    app = cached_project(project, build=f"{COMPILE}; gcc -g -MMD -c -o /out/b.o b.c")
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
    "incbin in capitals": ('asm(".INCBIN \\"data\\"");', "echo 1 >data", "echo 2 >data"),
    "incbin spelt by a macro": (
        '#define D(x) "." #x\nasm(D(incbin) " \\"data\\"");', "echo 1 >data", "echo 2 >data"),
    "a file that the assembler includes": (
        'asm(".Include \\"x.s\\"");', "echo '.byte 1' >x.s", "echo '.byte 2' >x.s"),
    "data that shadows other data": (
        'asm(".INCBIN \\"data\\"");', "mkdir first; echo 1 >first/data", "echo 2 >data"),
    "a path that a link takes out of the layers": (
        '#if __has_include("/opt/cudabox/compiler/x86_64-conda-linux-gnu/sysroot/usr/../build/src/new.h")'
        "\nint found;\n#endif", "true", "touch new.h"),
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
    assert_is_seen(host_project(project, {"a.c": source}), "gcc -Ifirst -I. -c a.c", start, change)


STATIC_AS = r"""#include <stdio.h>
#include <unistd.h>
int main(int count, char **words) {
    char symbol[32] = "", *argv[64] = {"as", "--defsym", symbol};
    fscanf(fopen("symbol", "r"), "%31s", symbol);
    for (int i = 1; i < count; i++) argv[i + 2] = words[i];
    execv("/usr/bin/as", argv);
}"""
PLUGIN = r"""#include <stdio.h>
extern FILE *asm_out_file;
int plugin_is_GPL_compatible;
void register_callback(const char *, int, void (*)(void *, void *), void *);
static void start(void *event, void *data) { fprintf(asm_out_file, ".byte %d\n", N); }
int plugin_init(void) { register_callback("plugin", PLUGIN_START_UNIT, start, 0); return 0; }"""
PLUGIN_HEAD = """#define DEFEVENT(name) name,
enum {
#include "plugin.def"
};
"""
BRANCHES = """int main(int count, char **words) {
    for (int i = 0; i < 1000 * count; i++) if (count > 1) __builtin_puts(""); else words[0][0]++;
}"""
TOOLS = {"a.c": BRANCHES, "as.c": STATIC_AS, "plugin.c": PLUGIN_HEAD + PLUGIN}
MAKE_PLUGIN = "gcc -I$(gcc -print-file-name=plugin)/include -shared -fPIC -o plugin.so plugin.c"
SCRIPT = "mkdir -p bin; printf '#!%s\\nexec /usr/bin/as --defsym %s \"$@\"\\n' {} {} >bin/as; chmod +x bin/as"

# The options, what is there at first, and a change to a file that no preprocessor reads.
OPTIONS = {
    "specs": ("-specs=outer", "echo '%include <./inner>' >outer; printf '*cc1:\\n+ -O1\\n\\n' >inner",
              "sed -i s/O1/Os/ inner"),
    "the assembler's response file": ("-Wa,@more", "echo --defsym x=1 >more", "echo --defsym x=2 >more"),
    "a program under -B": ("-Bbin", SCRIPT.format("/bin/sh", "x=1"), SCRIPT.format("/bin/sh", "x=2")),
    "a new program under -B": ("-Bbin", "mkdir bin", SCRIPT.format("/bin/sh", "x=2")),
    "a script's interpreter": (
        "-Bbin", SCRIPT.format("/bin/sh", "x=1") + "; mv bin/as inner; sed -i 's/^exec/shift; &/' inner; "
        "echo '#!/build/src/inner' >bin/as; chmod +x bin/as", "sed -i s/x=1/x=2/ inner"),
    "what a static program reads": (
        "-Bbin", "mkdir bin; gcc -w -static -o bin/as as.c; echo x=1 >symbol", "echo x=2 >symbol"),
    "a plugin": ("-fplugin=./plugin.so", f"{MAKE_PLUGIN} -DN=1", f"{MAKE_PLUGIN} -DN=2"),
    "profile data": ("-O2 -fprofile-use", "gcc -O2 -fprofile-generate -c a.c; gcc -fprofile-generate a.o; ./a.out",
                     "rm a.gcda; ./a.out more >/dev/null"),
    "a precompiled header": (
        "-include x.h", "echo 'int x = 1;' >y.h; gcc -o x.h.gch y.h", "echo 'int x = 2;' >y.h; gcc -o x.h.gch y.h"),
}


@pytest.mark.parametrize("case", OPTIONS)
def test_what_an_option_makes_gcc_read_is_seen(project, case):
    options, start, change = OPTIONS[case]
    app = host_project(project, TOOLS)
    assert_is_seen(app, f"gcc {options} -c a.c", start, change)


def test_data_in_the_host_code_of_a_cuda_file_is_seen(project):
    app = project(cuda={"version": "12.6", "arch": "70, 80"}, env=LOGGED,
                  files={"a.cu": 'asm(".INCBIN \\"data\\"");\n__global__ void kernel() {}\n'})
    assert_is_seen(app, "nvcc -t2 -c a.cu", "echo 1 >data", "echo 2 >data")


def test_the_options_file_of_ptxas_is_seen(project):
    app = cached_project(project)
    assert_is_seen(app, "nvcc -Xptxas -optf,more -c a.cu", "echo -O3 >more", "echo -O0 >more")


def test_every_output_of_a_compile_comes_back(project):
    app = host_project(project, {"a.c": BRANCHES})
    listed = "gcc -fstack-usage -Wp,-MD,deps -c a.c; sha256sum a.o a.su deps"
    first = app.shell(f"{listed}; rm a.o a.su deps")
    assert app.shell(listed) == first and hits(app) == 1


# A script for which a hit would be wrong, and what it prints. AS runs a command before assembling.
AS = "mkdir bin; printf '#!/bin/sh\\n%s\\nexec /usr/bin/as \"$@\"\\n' '{}' >bin/as; chmod +x bin/as; "
UNCACHED = {
    "standard input": ("for n in x y; do echo \"int $n;\" | gcc -xc -c - -o a.o; nm -j a.o; done", "x y"),
    "a pipe": ("for n in x y; do gcc -xc -c <(echo \"int $n;\") -o a.o; nm -j a.o; done", "x y"),
    "a file that is added to": (
        "for n in 1 2; do DEPENDENCIES_OUTPUT=deps gcc -c a.c; grep -c a.o deps; done", "1 2"),
    "an output that is a link": (
        "ln -s real a.d; for n in 1 2; do echo >real; gcc -MD -c a.c; grep -c a.o real; done", "1 1"),
    "a file that is removed": (
        AS.format("rm -f gone") + "for n in 1 2; do touch gone; gcc -Bbin -c a.c; test -e gone || echo $n; done",
        "1 2"),
    "a folder that is made": (
        AS.format("mkdir made") + "for n in 1 2; do gcc -Bbin -c a.c; rmdir made; echo $n; done", "1 2"),
    "a file that is read and then written": (
        AS.format("read n <count; echo $((n + 1)) >count") + "echo 0 >count; "
        "for n in 1 2; do gcc -Bbin -c a.c; cat count; done", "1 2"),
    "the clock": (
        "unset SOURCE_DATE_EPOCH; echo 'char now[] = __TIME__;' >a.c; gcc -c a.c; gcc -c a.c", ""),
    # The process goes on only after the compile has ended, and must then still be able to work.
    "a process that outlives the compile": (
        AS.format("(read n <go; /bin/echo $n >done) >/dev/null 2>&1 &") + "mkfifo go done; "
        "for n in 1 2; do gcc -Bbin -c a.c; echo $n >go & cat done; wait; done", "1 2"),
}


@pytest.mark.parametrize("case", UNCACHED)
def test_a_compile_that_no_list_of_files_describes_is_not_cached(project, case):
    script, expected = UNCACHED[case]
    app = host_project(project, {"a.c": "int a;"})
    assert app.shell(script).split() == expected.split()
    assert hits(app) == 0


def test_a_host_that_forbids_watching_compiles_without_the_cache(project):
    app = host_project(project, {"a.c": '#warning shown\nasm(".INCBIN \\"data\\"");'})
    app.shell("true")
    app.command = [tool("without"), str(errno.EPERM), "ptrace", BINARY]
    said = app.shell("for n in one one two; do echo $n >data; gcc -c a.c 2>&1; grep -c $n a.o; done")
    assert said.count("warning: #warning shown") == 3 and hits(app) == 0


def test_an_ordinary_user_gets_hits(project):
    app = host_project(project, {"a.c": 'asm(".INCBIN \\"data\\"");'})
    app.shell("true")
    app.own_store()
    app.as_ordinary_user()
    assert_is_seen(app, "gcc -c a.c", "echo 1 >data", "echo 2 >data")


@pytest.mark.parametrize("seed", [1, 2])
def test_after_random_edits_every_compile_is_as_without_the_cache(project, seed):
    assert_cache_is_faithful(project, "gcc", seed, rounds=2)


def test_a_new_header_for_one_arch_is_seen(project):
    app = cached_project(project)
    hashed = f"{COMPILE} -Ilater; sha256sum </out/a.o"
    first = app.shell(f"mkdir later; mv old.h later; {hashed}")
    assert app.shell(f"echo '#define ARCH 3' >old.h; {hashed}") != first


@pytest.mark.parametrize("damage", ["sed -zi /x.h$/d lists/*/*", "sed -i s/old/odd/ results/*",
                                    "truncate -s 9 results/*"])
def test_a_damaged_entry_costs_one_miss(project, damage):
    app = host_project(project, {"a.c": '#include "x.h"'})
    defined = "gcc -c a.c; nm -j a.o"
    assert app.shell(f"""echo 'int old;' >x.h; {defined}; (cd /var/cache/cudabox; {damage}); {defined}
        echo 'int new;' >x.h; {defined}; touch a.c x.h; {defined}""").split() == ["old", "old", "new", "new"]
    assert logged(app)["a.c"] == ["miss", "miss", "miss", "hit"]


SAVES_A_HEADER = """#include <stdio.h>
#include <string.h>
__attribute__((constructor)) static void save(int count, char **words) {
    if (!strstr(words[0], "/cc1") || strcmp(words[1], "-E") == 0) return;
    rename("next.h", "x.h");
}"""


def test_a_file_saved_during_a_compile_does_not_spoil_the_cache(project):
    app = project(env=LOGGED,
                  files={"save.c": SAVES_A_HEADER, "a.c": '#include "x.h"'})
    defined = "LD_PRELOAD=$PWD/save.so gcc -c a.c; nm -j a.o"
    assert app.shell(f"""gcc -shared -fPIC -o save.so save.c
        echo 'int old;' >x.h; echo 'int new;' >next.h; {defined}
        echo 'int old;' >x.h; {defined}""").split() == ["new", "old"]


def test_a_file_that_another_process_saves_after_it_was_read_does_not_spoil_the_cache(project):
    app = host_project(project, {"a.c": '#include "x.h"'})
    pause = AS.format("echo >waiting; until [ -e saved ]; do sleep 0.01; done")
    assert app.shell(f"""{pause} echo 'int old;' >x.h
        gcc -Bbin -c a.c &
        until [ -e waiting ]; do sleep 0.01; done
        echo 'int new;' >x.h; touch saved; wait; nm -j a.o
        gcc -Bbin -c a.c; nm -j a.o""").split() == ["old", "new"]


def test_each_project_has_a_cache_of_its_own(project):
    first, second = cached_project(project, "first"), cached_project(project, "second")
    first.run(), second.run()
    assert hits(second) == 0


def test_the_cache_can_be_turned_off(project):
    app = project(build={"cache": "no", "build": "test ! -w /var/cache/cudabox; gcc -c -o /out/a.o a.c"},
                  files={"a.c": ""})
    app.run()
    assert app.manifest["recipe"]["build"]["cache"] == "no"


def test_the_log_says_why_a_compile_is_not_cached(project):
    app = host_project(project, {"a.c": "int main() {}", "b.c": "int b;", "c.c": "mistake"})
    app.shell("gcc a.c; gcc -ftime-report -c b.c; gcc -c c.c || true")
    assert logged(app) == {"a.c": ["not cached: it has no -c"], "c.c": ["not cached: it failed"],
                           "b.c": ["not cached: an option shows the run itself"]}


def test_a_header_that_comes_after_it_was_missed_does_not_spoil_the_cache(project):
    app = host_project(project, {"a.c": '#if __has_include("x.h")\nint with;\n#else\nint without;\n#endif'})
    pause = AS.format("echo >waiting; until [ -e saved ]; do sleep 0.01; done")
    assert app.shell(f"""{pause} gcc -Bbin -c a.c &
        until [ -e waiting ]; do sleep 0.01; done
        touch x.h saved; wait; nm -j a.o
        gcc -Bbin -c a.c; nm -j a.o""").split() == ["without", "with"]


def test_a_variable_for_build_systems_counts_once_the_compile_can_read_it(project):
    app = cached_project(project)
    hashed = "for n in 1 2; do CMAKE_N=$n nvcc -DEXTRA={} -c a.cu; sha256sum <a.o; done"
    assert len(set(app.shell(hashed.format("1")).splitlines())) == 1 and hits(app) == 1
    assert len(set(app.shell(hashed.format("'$CMAKE_N'")).splitlines())) == 2 and hits(app) == 1


def test_a_lock_that_pins_ccache_serves_as_it_is(project):
    app = project(build={"cache": "yes", "build": "touch /out/a"})
    app.cudabox("lock")
    lock = read_json(app.lock)
    lock["pins"]["ccache; glibc 2.28"] = lock["pins"]["base; glibc 2.28"]
    app.lock.write_text(json.dumps(lock))
    app.cudabox("lock", "--check")
    app.run("--locked")
    assert "ccache" not in app.manifest["layers"]


def test_a_large_precompiled_header_is_not_hashed(project):
    app = host_project(project, {"a.cpp": "int a;", "x.h": "#include <iostream>\n#include <map>\n"})
    app.shell("g++ -o x.h.gch x.h; g++ -include x.h -c a.cpp")
    assert logged(app)["a.cpp"] == ["not cached: /build/src/./x.h.gch is no plain file, or is too large"]


def test_the_two_streams_keep_their_order_and_their_places(project):
    app = host_project(project, {"a.c": "#warning first\n"})
    compile = "gcc -c a.c -MD -MF -"
    merged = app.shell(f"for n in 1 2; do {compile} 2>&1 | grep -o 'warning:\\|^a.o'; done")
    assert merged.split() == ["warning:", "a.o"] * 2
    assert app.shell(f"for n in 1 2; do {compile} 2>/dev/null | grep -o 'warning:\\|^a.o'; done").split() == ["a.o"] * 2
    assert logged(app)["a.c"] == ["miss", "hit"] * 2
