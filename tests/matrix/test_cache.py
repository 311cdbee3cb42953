"""The compile cache, with each generation of compiler."""
import pytest

from harness.edits import LOGGED, assert_cache_is_faithful, assert_is_seen
from harness.toolkits import source_of

HOSTS = {"gcc 7": {"compiler": "gcc 7"}, "gcc 15": {"compiler": "gcc 15"},
         "clang 17": {"compiler": "clang 17"}, "glibc 2.17": {"glibc": "2.17"},
         "glibc 2.34": {"glibc": "2.34"}}


@pytest.mark.parametrize("host", HOSTS)
def test_random_edits_with_each_host_compiler(project, host):
    assert_cache_is_faithful(project, "cc", seed=host, rounds=1, host=HOSTS[host])


def test_random_edits_with_nvcc(project):
    assert_cache_is_faithful(project, "nvcc", seed=3, rounds=1, cuda={"version": "12.6", "arch": "80"})


@pytest.mark.parametrize("version", ["11.2", "11.8", "12.0", "13.2"])
def test_each_nvcc_hits_until_its_data_changes(project, version):
    app = project(cuda={"version": version, "arch": "75, 80"}, nvidia=source_of(version), env=LOGGED,
                  files={"a.cu": 'asm(".INCBIN \\"data\\"");\n__global__ void kernel() {}\n'})
    assert_is_seen(app, "nvcc -t2 -lineinfo -MD -c a.cu", "echo 1 >data", "echo 2 >data")


@pytest.mark.parametrize("version", ["11.2", "11.8", "12.0", "12.6", "13.2"])
def test_an_object_that_two_pythons_share_is_what_each_would_compile(project, version):
    """With no external name in the file, nvcc makes one up from whatever else it has."""
    build = """tag=$(python -c 'import sys; print(sys.implementation.cache_tag)'); mkdir $tag
        nvcc -Xcompiler -g -I$(dirname /opt/cudabox/packages/include/python3*/Python.h) -c a.cu -o $tag/a.o
        cp $tag/a.o /out"""
    app = project(cuda={"version": version, "arch": "80"}, nvidia=source_of(version), env=LOGGED,
                  host={"python": "3.11, 3.12"}, build={"cache": "no", "build": build},
                  files={"a.cu": "static __device__ int n; namespace { __global__ void k() { n++; } }\n"
                                 "static int start = (k<<<1, 1>>>(), 0);\n"})
    app.run()
    first, second = app.dir.glob("cudabox-out/cuda*/out/a.o")
    assert first.read_bytes() == second.read_bytes()


TIME = ("char when[] = __TIMESTAMP__;", "", "true", "touch -d 2001-02-03 a.c")
# The host, the source, the options, what is there at first, and the change.
CASES = {
    "embed": ("gcc 15", 'char data[] = {\n#embed "data"\n};', "", "echo 1 >data", "echo 2 >data"),
    "a sanitizer's list": (
        "clang 17", "int get(int *p) { return *p; }", "-fsanitize=address -fsanitize-ignorelist=list",
        "echo fun:other >list", "echo fun:get >list"),
    "clang's precompiled header": (
        "clang 17", "int y = X;", "-include-pch x.pch", "echo '#define X 1' >x.h; cc -c x.h -o x.pch",
        "echo '#define X 2' >x.h; cc -c x.h -o x.pch"),
    "two names of one file": (
        "clang 17", '#include "x.h"\n#include "y.h"\nint n = __COUNTER__;', "",
        "printf '#pragma once\\n#if __COUNTER__\\n#endif\\n' >x.h; cp -p x.h y.h", "ln -f x.h y.h"),
    # clang takes __TIMESTAMP__ from SOURCE_DATE_EPOCH.
    **{f"a file's time with {host}": (host, *TIME) for host in HOSTS if "clang" not in host},
}


@pytest.mark.parametrize("case", CASES)
def test_what_only_some_compilers_read_is_seen(project, case):
    host, source, options, start, change = CASES[case]
    app = project(host=HOSTS[host], env=LOGGED, files={"a.c": source})
    assert_is_seen(app, f"cc {options} -c a.c", start, change)
