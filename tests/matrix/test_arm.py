"""Cells for aarch64, built on this host with real compilers, and run under qemu."""
import os

import pytest

from harness.arm import ARM_HOST, NEEDS_QEMU_IN_A_BOX, OLD_KERNEL, nvidia_arm, preloading
from harness.nvidia import numbers
from harness.project import KERNEL, Project, read_json

pytestmark = NEEDS_QEMU_IN_A_BOX

ARM = {"platform": "aarch64", "compiler": "gcc 14"}
EM_AARCH64 = 183
CUDA_PROGRAM = KERNEL + """#include <iostream>
int main() {
    int version = 0;
    cudaRuntimeGetVersion(&version);
    std::cout << version << std::endl;
}
"""
# It throws, and needs a symbol that is newer than the baseline, and one that has two versions.
CXX_PROGRAM = """#include <condition_variable>
#include <filesystem>
#include <iostream>
void wait_for(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }
int main() {
    try { throw std::runtime_error(std::filesystem::path("/a/hello").filename()); }
    catch (const std::exception &e) { std::cout << e.what() << std::endl; }
}
"""
PLAIN = {"files": {"a.c": "int main(void) { return 0; }\n"}, "host": ARM,
         "build": "gcc a.c -o /out/a"}


def machine_of(path):
    return int.from_bytes(path.read_bytes()[18:20], "little")


def test_cuda_program_runs_under_qemu_and_verifies_from_a_mirror(tmp_path):
    project = Project.create(
        tmp_path / "app", {"m.cu": CUDA_PROGRAM}, nvidia=nvidia_arm(), host=ARM,
        cuda={"version": "13.0.2", "arch": "90, 110"},
        build="nvcc -c m.cu && nvcc m.o -o /out/static && nvcc -cudart shared m.o -o /out/shared",
        test={"run": 'for p in static shared; do test "$(/out/$p 2>&1)" = 13000; done',
              "clean": "yes"})
    assert "passed (under qemu)" in project.run()
    assert project.cell.name == "cuda13.0-gcc14-glibc2.28-aarch64"
    assert machine_of(project.out / "static") == EM_AARCH64
    assert (project.manifest["platform"], project.manifest["built_on"]) == ("aarch64", "x86_64")
    assert "up to date (under qemu)" in project.run()
    project.cudabox("mirror", "--to", tmp_path / "mirror")
    assert list((tmp_path / "mirror").glob(f"**/{project.pins('cuda')['cuda_cudart']['sha256']}*"))
    verified = project.cudabox("verify", project.cell, env={"CUDABOX_MIRROR": tmp_path / "mirror"})
    assert "identical" in verified.stdout + verified.stderr


def test_box_looks_like_the_target_and_keeps_to_the_baseline(tmp_path):
    project = Project.create(tmp_path / "app", {"a.cc": CXX_PROGRAM}, host=ARM, build="""
        test "$(uname -m) ${platform} $(id -u)" = "aarch64 aarch64 1000"
        g++ -c a.cc && ar rc a.a a.o && c++ a.a -o /out/a && strip /out/a
        test "$(env -i /out/a 2>&1)" = hello
        $CXX_FOR_BUILD a.cc -o own && test "$(./own)" = hello
        readelf -h own | grep X86-64
        readelf -V /out/a | grep -o 'GLIBCXX_[0-9.]*' | sort -V | tail -1 >/out/newest""")
    project.run()
    assert machine_of(project.out / "a") == EM_AARCH64
    assert numbers((project.out / "newest").read_text().split("_")[1]) <= (3, 4, 24)
    assert "cannot start it" in project.cudabox("exec", "--", "a", status=2).stderr
    assert "cannot build for aarch64" in project.run("--isolation", "paths", status=2)


@pytest.mark.parametrize("cpu, features", [
    ("armv8-a", ""), ("armv8.2-a+fp16+dotprod", "atomics asimddp"), ("armv9-a", "atomics asimddp sve2")])
def test_probes_find_the_recipes_processor(project, cpu, features):
    probe = """#include <stdio.h>
        #include <sys/auxv.h>
        int main(void) {
            long one = getauxval(AT_HWCAP), two = getauxval(26);
            printf("%s %s %s", one >> 8 & 1 ? "atomics" : "", one >> 20 & 1 ? "asimddp" : "", two & 2 ? "sve2" : "");
        }"""
    app = project(files={"a.c": probe}, host={**ARM, "cpu": cpu}, build="true")
    assert app.shell("gcc a.c -o /tmp/a && /tmp/a").split() == features.split()
    assert "sve2" in app.shell("gcc a.c -o /tmp/a && QEMU_CPU=max /tmp/a")
    shown = app.shell("cat /proc/cpuinfo").split()
    assert [name for name in ("sse2", "atomics", "asimddp", "sve2") if name in shown] == features.split()
    assert shown.count("processor") == os.cpu_count()


def test_the_shell_and_make_name_the_target(project):
    said = project(**PLAIN).shell("echo $HOSTTYPE $MACHTYPE; echo 'a:;@echo $(MAKE_HOST)' | make -f -")
    assert [word.split("-")[0] for word in said.split()] == ["aarch64"] * 3


def test_build_systems_find_the_targets_packages_and_run_its_programs(tmp_path):
    files = {
        "z.c": "#include <zlib.h>\nint main(void) { return !zlibVersion(); }\n",
        "k.cu": KERNEL + "int main() {}\n",
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
            project(p C CUDA)
            find_package(ZLIB REQUIRED)
            find_package(CUDAToolkit REQUIRED)
            try_run(ran built ${CMAKE_BINARY_DIR}/t ${CMAKE_SOURCE_DIR}/z.c LINK_LIBRARIES ZLIB::ZLIB)
            if(NOT ran EQUAL 0 OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
              message(FATAL_ERROR "${ran} on ${CMAKE_SYSTEM_PROCESSOR}")
            endif()
            add_executable(k k.cu)
            target_link_libraries(k CUDA::cudart)""",
        "meson.build": """project('p', 'c')
            assert(host_machine.cpu_family() == 'aarch64')
            executable('z', 'z.c', dependencies: dependency('zlib'))"""}
    project = Project.create(
        tmp_path / "app", files, nvidia=nvidia_arm(), cuda={"version": "13.0.2", "arch": "90"},
        host={**ARM, "tools": "cmake, meson, ninja", "packages": "zlib", "python": "3.12"},
        build="""
            cmake -B c && make -C c && cp c/k /out
            meson setup m && ninja -C m && cp m/z /out
            python -c 'import sysconfig, ssl; print(sysconfig.get_config_var("SOABI"))' >/out/abi""",
        test="/out/k && /out/z")
    assert "passed (under qemu)" in project.run()
    assert {machine_of(project.out / name) for name in "kz"} == {EM_AARCH64}
    assert (project.out / "abi").read_text() == "cpython-312-aarch64-linux-gnu\n"


def test_configure_and_the_working_loop_see_an_arm_machine(project):
    files = {"a.c": "int main(void) { return 0; }\n", "configure.ac": """AC_INIT([a], [1])
AC_CONFIG_AUX_DIR([.])
AC_CANONICAL_HOST
AC_PROG_CC
AC_RUN_IFELSE([AC_LANG_PROGRAM()], [echo $host_cpu >/out/cpu])
AC_OUTPUT
"""}
    app = project(files=files, host={**ARM, "tools": "autoconf, automake"}, test="/out/a",
                  build="autoreconf -i && ./configure && gcc a.c -o /out/a")
    assert "passed (under qemu)" in app.cudabox("build", "--test").stderr
    assert (app.folder("dev/*-aarch64") / "out/cpu").read_text() == "aarch64\n"
    assert app.shell("gcc a.c -o /tmp/a && /tmp/a && uname -m") == "aarch64\n"


@pytest.mark.parametrize("glibc", ["2.17", "2.34"])
def test_other_glibcs_build_and_run(project, glibc):
    app = project(files={"a.cc": CXX_PROGRAM}, host={**ARM, "glibc": glibc},
                  build="g++ a.cc -pthread -o /out/a", test={"run": "/out/a", "clean": "yes"})
    assert "passed (under qemu)" in app.run()
    listed = app.shell("g++ a.cc -pthread -o /tmp/a && ldd /tmp/a /bin/bash")
    assert "libstdc++.so.6 =>" in listed and "libc.so.6 => /lib64/" in listed and "hello" not in listed


def test_the_linker_searches_as_a_native_one_does(project):
    files = {"a.c": "int a(void) { return 0; }\n", "b.c": "int a(void); int b(void) { return a(); }\n",
             "m.c": "int b(void); int main(void) { return b(); }\n"}
    project(files=files, host=ARM, build="""
        mkdir a b && gcc -shared -fPIC a.c -o a/liba.so
        LIBRARY_PATH=$PWD/a gcc -shared -fPIC b.c -la -o b/libb.so
        LD_LIBRARY_PATH=$PWD/a gcc m.c -Lb -lb
        gcc m.c -Lb -lb -Wl,--disable-new-dtags,-rpath,$PWD/a:$PWD/b -o m && ./m
        cp a/liba.so /out""").run()


def test_fortran_runs_in_a_clean_box(project):
    app = project(files={"a.f90": "print *, 1\nend\n"}, build="gfortran a.f90 -o /out/a",
                  host={**ARM, "compiler": "gcc 15", "languages": "fortran"},
                  test={"run": "/out/a", "clean": "yes"})
    assert "passed (under qemu)" in app.run()


def test_compile_cache_keeps_the_platforms_apart(tmp_path):
    files = {"a.c": f"#include <stdio.h>\nconst char *a = \"{tmp_path}\";\n"}
    project = Project.create(tmp_path / "app", files, build="gcc -c a.c -o /out/a.o",
                             host={**ARM, "platform": "amd64, arm64"})
    project.run()
    assert machine_of(project.folder("*2.28") / "out/a.o") == 62
    (project.dir / "other").write_text("")
    project.run("--only", "*-aarch64")
    cell = project.folder("*-aarch64")
    assert machine_of(cell / "out/a.o") == EM_AARCH64
    assert read_json(cell / "run.json")["steps"][-1]["compiles"]["cached"] == 1


def test_without_binfmt_the_build_passes_and_the_test_waits(tmp_path):
    project = Project.create(tmp_path / "app", test="/out/a", **PLAIN)
    old_kernel = preloading(tmp_path, OLD_KERNEL)
    said = project.run(env=old_kernel)
    assert "built (test skipped)" in said and "Linux 6.7" in said
    assert project.record["test"] == "skipped"
    assert "up to date (test skipped)" in project.run(env=old_kernel)
    assert "passed (under qemu)" in project.run()


def test_a_test_for_a_gpu_never_runs_under_qemu(tmp_path):
    project = Project.create(tmp_path / "app", test={"run": "false", "gpu": "auto"}, **PLAIN)
    said = project.run()
    assert "qemu has no GPU" in said and "needs 'clean = yes' in [test]" in said
    project.edit("gpu = auto", "gpu = yes")
    assert "qemu has none" in project.run(status=1)


def test_an_ordinary_user_gets_qemu(project):
    app = project(test="/out/a", **PLAIN)
    app.run()
    app.own_store()
    app.as_ordinary_user()
    assert "passed (under qemu)" in app.run("--force")


def test_an_arm_host_tests_the_cross_build_on_a_base_of_its_own(tmp_path):
    project = Project.create(tmp_path / "app", **PLAIN, test={
        "run": "test ! -e /opt/cudabox/emulator", "clean": "yes"})
    project.run(status=1)
    # The Arm host's sets are mocked by the cross cell's, so the box has no shell that it can start.
    pins = read_json(project.lock)["pins"]
    project._write_lock({**pins, **{key.removesuffix(" on x86_64"): pins[key] for key in pins
                                    if key.startswith(("base", "compiler"))}})
    project.own_store(borrow=("trees", "archives"))
    said = project.cudabox("test", env=preloading(tmp_path, ARM_HOST), status=None).stderr
    assert "run /usr/bin/bash" in said and "does not count" not in said
    layers = tmp_path / "store-app/layers"
    assert not [*layers.glob("emulator-*"), *layers.glob("support-*")]
    [root] = layers.glob("root-*")
    assert not (root / "usr/builder").exists()
    assert "aarch64" in str((root / "usr/lib64/libc.so.6").readlink())
    assert machine_of(root / "usr/lib64/libstdc++.so.6") == EM_AARCH64
