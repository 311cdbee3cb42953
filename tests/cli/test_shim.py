"""Whatever plain nvcc builds still builds behind the shim, for the recipe's archs."""
import re

import pytest

from harness.project import KERNEL, PROGRAM

ARCHS = {"version": "12.6", "arch": "70, 80+ptx"}


def targets(app, command):
    """What nvcc would put into the fat binary."""
    steps = app.shell(f"{command} --dryrun 2>&1")
    return sorted(set(re.findall(r"kind=(\w+),sm=(\d+)", steps)))


@pytest.mark.parametrize("command, expected", [
    ("nvcc -c a.cu", None),
    ("nvcc -arch=native -c a.cu", None),
    ("nvcc --gpu-architecture native -c a.cu", None),
    ("env -i PATH=/usr/bin /usr/local/cuda-12.6/bin/nvcc -c a.cu", None),
    ("ln -s $NVCC /tmp/other; /tmp/other -c a.cu", None),
    ("echo -arch=native >/tmp/f; nvcc -optf /tmp/f -c a.cu", None),
    ("nvcc -Xcompiler -arch -c a.cu", None),
    ("nvcc -gencode arch=compute_86,code=sm_86 -c a.cu", [("elf", "86")]),
    ("echo -arch=sm_61 >/tmp/f; nvcc --options-file=/tmp/f -c a.cu",
     [("elf", "61"), ("ptx", "61")]),
    ("NVCC_APPEND_FLAGS=-arch=compute_75 nvcc -c a.cu", [("ptx", "75")]),
])
def test_archs_come_from_the_recipe_unless_they_are_given(project, command, expected):
    app = project(cuda=ARCHS, files={"a.cu": KERNEL})
    assert targets(app, command) == (expected or [("elf", "70"), ("elf", "80"), ("ptx", "80")])


def test_each_build_system_gets_its_spelling_of_the_archs(project):
    assert project(cuda=ARCHS).shell("echo $CUDAARCHS $TORCH_CUDA_ARCH_LIST") == \
        "70-real;80 7.0;8.0+PTX\n"


HIDDEN = """namespace { __global__ void k() {}
struct S { S() { void (*volatile p)() = k; (void)p; } } s; }"""
FILES = {"main.cu": PROGRAM, "a/same.cu": HIDDEN, "b/same.cu": HIDDEN,
         "a b/é.cu": KERNEL, "pid.cu": """#include <unistd.h>
         #include <cstdlib>
         #include <string>
         int main() { return getpid() > 100000 || std::string(getenv("TMPDIR")) != "/tmp"; }"""}
CASES = {
    "equal base names under -rdc": "nvcc -dc -o a.o a/same.cu; nvcc -dc -o b.o b/same.cu; "
                                   "nvcc -rdc=true main.cu a.o b.o; ./a.out",
    "the same command in two folders": "(cd a; nvcc -dc same.cu); (cd b; nvcc -dc same.cu); "
                                       "nvcc -rdc=true main.cu ?/same.o; ./a.out",
    "the same command twice at once": "nvcc -c main.cu & nvcc -c main.cu; wait $!; cp main.o 1.o; "
                                      "nvcc -c main.cu; cmp main.o 1.o",
    "a response file": """echo '-c "a b/é.cu" -o x.o' >f; nvcc -optf f; test -s x.o""",
    "--run": "nvcc --run pid.cu",
    "--threads": "nvcc -t2 -c main.cu; mv main.o 1.o; nvcc --threads 1 -c main.cu; cmp main.o 1.o",
    "-dlto": "nvcc -dlto -dc main.cu; nvcc -dlto main.o; ./a.out; nvcc -dlto -rdc=true main.cu",
    "--keep": "nvcc --keep -c main.cu; ls main.compute_70.ptx main*80.cubin",
    "one-arch outputs": "nvcc -ptx main.cu; nvcc -cubin main.cu; nvcc -M main.cu; "
                        "nvcc -E main.cu >/dev/null; grep 'target sm_70' main.ptx",
    "standard input": "nvcc -x cu -c -o x.o - <main.cu; test -s x.o",
    "a failure": "echo bad >bad.cu; if nvcc -c bad.cu; then exit 1; fi",
}


@pytest.mark.parametrize("case", CASES)
def test_nvcc_still_does(project, case):
    said = project(cuda=ARCHS, files=FILES).shell(CASES[case] + "; echo left: $(ls /tmp)")
    assert said.endswith("left:\n")


# Holds each nvlink up once it has opened that file for writing, and fails if another is there too.
ONE_WRITER = r"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
FILE *fopen(const char *path, const char *mode)
{
    FILE *file = ((FILE *(*)(const char *, const char *))dlsym(RTLD_NEXT, "fopen"))(path, mode);
    if (*mode == 'w' && strstr(path, ".reg.c")) {
        if (mkdir("writing", 0777) < 0)
            abort();
        puts("nvlink writes");
        usleep(300000);
        rmdir("writing");
    }
    return file;
}
"""


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_the_device_links_of_several_archs_do_not_write_their_one_list_at_once(project, isolation):
    app = project(cuda=ARCHS, files={"main.cu": PROGRAM, "hold.c": ONE_WRITER})
    # An nvlink that was given cudadevrt, and had no use for it, leaves a list that is there alone.
    said = app.shell("""gcc -shared -fPIC -o hold.so hold.c -ldl; nvcc -dc main.cu
        export LD_PRELOAD=$PWD/hold.so NVCC_PREPEND_FLAGS=--cudadevrt=none
        nvcc -t2 main.o && NVCC_APPEND_FLAGS=--threads=2 nvcc -dlink main.o""", "--isolation", isolation)
    assert said == "nvlink writes\n" * 4


def test_march_native_means_the_baseline_and_the_run_says_so(project):
    app = project(cuda="12.6", files={"a.cu": "#ifdef __SSE4_2__\n#error native\n#endif\n"},
                  build="g++ -march=native -xc++ -c a.cu; nvcc -Xcompiler -march=native -c a.cu")
    assert "-march=native was taken as x86-64" in app.run()


def test_gccs_lto_and_coverage_are_repeatable(project):
    app = project(files={"a.c": "static int f() { return 0; } int main() { return f(); }"})
    first, second = app.shell("for i in 1 2; do gcc -flto --coverage -c a.c; "
                              "cat a.o a.gcno | sha256sum; done").splitlines()
    assert first == second


FORCED = {"version": "12.6", "arch": "80", "force_arch": "yes"}


@pytest.mark.parametrize("command", [
    "nvcc -arch=sm_35 -c a.cu",
    "nvcc -arch all -c a.cu",
    "nvcc --gpu-architecture compute_60 --gpu-code=sm_60,sm_61 -c a.cu",
    "nvcc -gencode arch=compute_70,code=sm_70 '--generate-code=arch=compute_90,code=[sm_90,compute_90]' -c a.cu",
    "echo -arch compute_61 -code sm_61 >/tmp/f; nvcc -optf /tmp/f -c a.cu",
    "NVCC_APPEND_FLAGS=-arch=compute_75 nvcc -c a.cu",
    "nvcc -arch=sm_35 -dlink a.o",
])
def test_force_arch_replaces_the_archs_that_are_given(project, command):
    assert targets(project(cuda=FORCED, files={"a.cu": KERNEL, "a.o": ""}), command) == [("elf", "80")]


def test_force_arch_keeps_link_time_optimisation(project):
    app = project(cuda={**FORCED, "arch": "80, 86"}, files={"a.cu": KERNEL})
    assert targets(app, "nvcc -gencode arch=compute_70,code=lto_70 -dc a.cu") == [("nvvm", "80"), ("nvvm", "86")]


def test_force_arch_is_recorded_and_keys_the_cache(project):
    app = project(cuda={**FORCED, "arch": "86", "force_arch": "no"}, files={"a.cu": KERNEL},
                  build="nvcc -gencode arch=compute_80,code=sm_80 -c -o /out/a.o a.cu")
    app.run()
    assert "sm_80" in str(app.manifest["audit"])
    app.edit("force_arch = no", "force_arch = yes")
    app.run()
    assert "sm_86" in str(app.manifest["audit"]) and "sm_80" not in str(app.manifest["audit"])
    assert app.manifest["recipe"]["cuda"]["force_arch"] == "yes"


@pytest.mark.parametrize("arch", [{}, {"arch": "none"}])
def test_force_arch_needs_archs(project, arch):
    app = project(cuda={"version": "12.6", "force_arch": "yes", **arch}, seed=False)
    assert "'force_arch' needs the archs" in app.run(status=2)


def test_nvccs_stages_get_the_words_that_a_shell_would_give_them(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, files={"a dir/a b.cu": "A|B|C|D|E\n"})
    options = r"""-DA=1 '-DB=x y' '-DC="q"' '-DD=$USER' '-DE=a\,(b)' -E 'a dir/a b.cu'"""
    for words in (options, "'-DB=x y' -E 'a dir/a b.cu'"):
        ours, theirs = app.shell(f"nvcc {words} | tail -1; nvcc.real {words} | tail -1").splitlines()
        assert ours == theirs and "x y" in ours
