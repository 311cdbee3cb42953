"""What a box on an Arm host compiles and preloads. qemu has no ptrace or seccomp, so the tracers only compile."""
import os
import subprocess

import pytest

from harness.arm_files import gcc, qemu, sysroot
from harness.paths import ROOT
from harness.project import output_of, write_files

INSIDE = ROOT / "runner/box/inside"
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-I{INSIDE}"]
USER = r"""
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void)
{
    struct stat by_name, by_descriptor;
    if (stat("d/b", &by_name) || fstat(open("d/b", O_RDONLY), &by_descriptor) || open("absent", O_RDONLY) >= 0)
        return 1;
    printf("%ld %ld %ld %d %s", by_name.st_size, by_name.st_mtime, by_descriptor.st_mtime, getpid(), getenv("TMPDIR"));
    DIR *dir = opendir("d");
    for (struct dirent *entry; (entry = readdir(dir));)
        printf(" %s", entry->d_name);
    return system("exit 3") != 3 << 8;
}
"""
IN_TOOLKIT = r"""
#include <string.h>
#include <sys/types.h>

ssize_t readlink(const char *path, char *target, size_t size)
{
    (void)path;
    memcpy(target, "/usr/local/cuda/bin/nvcc", size);
    return (ssize_t)size;
}
"""
CPU = r"""
#include <stdio.h>
#include <string.h>
#include "compiles.h"
#include "cpu.h"

const char *setting(const char *name)
{
    return strcmp(name, "triple") ? "-march=armv8.2-a" : "aarch64-conda-linux-gnu";
}

void compiles_mark_native(void)
{
}

int main(int argc, char **argv)
{
    struct command command = {.takes_value = "-o"};
    for (int i = 1; i < argc; i++)
        words_add(&command.flat, argv[i]);
    struct words all = cpu_defaults(&command, &(struct words){0}, false);
    cpu_replace_native(&command.flat, false);
    words_extend(&all, cpu_options_in(&command, &command.flat).items);
    for (size_t i = 0; i < all.count; i++)
        puts(all.items[i]);
}
"""


def compile_for(glibc, folder, *arguments):
    output_of(gcc(), f"--sysroot={sysroot(glibc)}", *FLAGS, *arguments, cwd=folder)


@pytest.mark.parametrize("glibc", ["2.17", "2.28"])
def test_all_of_it_compiles_without_a_warning(glibc, tmp):
    compile_for(glibc, tmp, "-c", *INSIDE.glob("*.c"))
    assert {"calls.o", "steady.o", "trace.o"} <= set(os.listdir(tmp))


@pytest.mark.parametrize("glibc", ["2.17", "2.28"])
def test_the_preloaded_libraries_do_their_work(glibc, tmp):
    write_files(tmp, {"user.c": USER, "toolkit.c": IN_TOOLKIT, **{f"d/{name}": "12345" for name in "dbeac"}})
    libraries = {"steady": ["steady"], "everyone": ["sorted", "stamp"], "quiet": ["quiet", "layers"],
                 "direct": ["direct"]}
    for name, parts in libraries.items():
        compile_for(glibc, tmp, "-O1", "-shared", "-o", f"{name}.so", *(INSIDE / f"{part}.c" for part in parts))
    compile_for(glibc, tmp, "-rdynamic", "-o", "user", "user.c", "toolkit.c")

    def run(*variables):
        options = [word for variable in variables for word in ("-E", variable)]
        return output_of(*qemu(glibc), *options, "./user", cwd=tmp, stderr=subprocess.DEVNULL).split()

    said = run("LD_PRELOAD=./steady.so:./everyone.so:./direct.so", "CUDABOX_NVCC_SEED=00000abc")
    assert said == ["5", "946684800", "946684800", str(0xabc), "/tmp/nvcc-00000abc", ".", "..", *"abcde"]
    assert run("LD_PRELOAD=./quiet.so", f"CUDABOX_WATCHED={tmp}/absences")[0] == "5"
    assert f"{tmp}/absent\0" in (tmp / "absences").read_text()


def test_native_and_mcpu_mean_what_they_do_on_arm(tmp):
    write_files(tmp, {"main.c": CPU})
    # The first setting() wins, which is the test's.
    compile_for("2.17", tmp, "-Wl,--allow-multiple-definition", "-o", "cpu", "main.c",
                *(INSIDE / f"{part}.c" for part in ("cpu", "words", "system")))
    level = "-march=armv8.2-a"
    for given, wanted in {"-O2": [level], "-mcpu=neoverse-v2": ["-mcpu=neoverse-v2"],
                          "-mcpu=native": [level, level], "-mtune=native": [level],
                          "-mcpu=native+dotprod+nosve": [level, f"{level}+dotprod+nosve"],
                          "-march=armv9-a -mcpu=native": ["-march=armv9-a"]}.items():
        assert output_of(*qemu(), tmp / "cpu", *given.split()).split() == wanted, given
