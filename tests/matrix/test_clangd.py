"""After `cudabox build`, a real clangd reads the project as the box's compilers do."""
import os
import shutil
import subprocess

import pytest

from harness.clangd import Clangd
from harness.daily import Build, dev, with_make
from harness.paths import STORE
from harness.project import commit, git, read_json, wait_until, write_files

KERNELS = """#include <cassert>
#include <memory>
#include <cooperative_groups.h>
#include <thrust/device_vector.h>
#include <thrust/transform.h>
#include "twice.h"
static_assert(__CUDACC_VER_MAJOR__ == MAJOR && LIST == 2 && HOST == 3 && __cplusplus == 201703L, "");
__global__ void kernel(float *p) {
    cooperative_groups::this_thread_block().sync();
    assert(new (p) float(1));
    atomicAdd(p, twice(__ldcg(p + threadIdx.x)) + std::sqrt(*p) + __expf(*p) + __reduce_add_sync(~0u, 1));
}
int start() {
    thrust::device_vector<float> v(*std::make_shared<int>(4));
    thrust::transform(v.begin(), v.end(), v.begin(), [] __device__ (float x) { return x + 1; });
    kernel<<<1, max(1, 4)>>>(v.data().get());
    return cudaDeviceSynchronize();
}
"""
CUDA_FILES = {
    "gpu/kernels.cu": KERNELS,
    "gpu/wrong.cu": "void host();\n__global__ void wrong() { host(); }\n",
    "gpu/options": "-I ../none,../include -DONE=1,LIST=2 -Xcompiler -fno-gnu-unique,-DHOST=3\n",
    "include/twice.h": "#pragma once\n#ifdef __NVCC__\n#define ON_GPU __device__\n#endif\n"
                       "ON_GPU inline float twice(float x) { return __fadd_rn(x, x); }\n",
    "include/unused.cuh": "#pragma once\n__device__ inline int lane() { return threadIdx.x % warpSize; }\n",
}
C_FILES = {
    "a.c": '#include <stdio.h>\n#include <omp.h>\n#include "made.h"\n#include "a.h"\n'
           "int a(void) { int class = MADE + GIVEN; return puts(TEXT) + class + omp_get_max_threads(); }\n",
    "include/a.h": "#pragma once\n_Static_assert(GIVEN == 1, \"\");\n",
    "b.cpp": "#include <optional>\n#include <zlib.h>\nstd::optional<int> b() { return *zlibVersion() + GIVEN; }\n",
    "made.h.in": "#define MADE 1\n",
}
OPTIONS = "-DGIVEN=1 -fopenmp -fno-gnu-unique -Werror -Wlogical-op -mno-fancy-math-387"
SYSTEMS = {
    "make": ("", "make", {"Makefile": f"all:\n\tcp made.h.in made.h\n\tgcc -c @flags a.c b.cpp {OPTIONS}\n",
                          "flags": "-I include '-DTEXT=\"a b\"'"}),
    "cmake": ("cmake, ninja", "cmake -B /build/cmake -G Ninja && ninja -C /build/cmake", {"CMakeLists.txt": f"""
        cmake_minimum_required(VERSION 3.20)
        project(a C CXX)
        configure_file(made.h.in made.h)
        add_library(a a.c b.cpp)
        target_precompile_headers(a PRIVATE text.h)
        target_include_directories(a PRIVATE include ${{CMAKE_BINARY_DIR}})
        target_compile_options(a PRIVATE {OPTIONS})""", "text.h": '#define TEXT "a b"\n'}),
    "meson": ("meson, ninja", "meson setup b && ninja -C b", {"meson.build": f"""project('a', 'c', 'cpp')
configure_file(input: 'made.h.in', output: 'made.h', copy: true)
static_library('a', 'a.c', 'b.cpp', include_directories: 'include',
               c_args: {[*OPTIONS.split(), '-DTEXT="a b"']}, cpp_args: '-DGIVEN=1')"""}),
}


def entries(app):
    return {os.path.relpath(entry["file"], app.dir): entry["arguments"]
            for entry in read_json(app.dir / "compile_commands.json")}


def layer_of(path):
    return path.relative_to(STORE / "layers").parts[0].split("-")[0]


@pytest.mark.parametrize("cuda, tools", [("12.6", None), ("13.0", "clang-tools")])
def test_cuda_after_a_failed_build(project, cuda, tools):
    app = project(cuda=cuda, host=tools and {"tools": tools}, files=CUDA_FILES,
                  build=f"cd gpu; nvcc -std c++17 --extended-lambda -optf options -D MAJOR={cuda[:2]} "
                        "-Xptxas -O1 -Werror all-warnings -c wrong.cu kernels.cu")
    assert "wrong.cu" in Build(app, status=1).error
    for program in ["clangd", *([app.dir / "cudabox-out/dev/clangd"] if tools else [])]:
        with Clangd(app.dir, program) as clangd:
            for name in "gpu/kernels.cu", "include/twice.h", "include/unused.cuh":
                assert clangd.errors(name) == []
            [error] = clangd.errors("gpu/wrong.cu")
            assert "'host'" in error
            for word in "cudaDeviceSynchronize", "threadIdx", "atomicAdd", "device_vector", "this_thread_block":
                assert layer_of(clangd.definition("gpu/kernels.cu", word)) == "cuda"
            assert layer_of(clangd.definition("gpu/kernels.cu", "make_shared")) == "compiler"
            assert clangd.definition("gpu/kernels.cu", "twice") == app.dir / "include/twice.h"


@pytest.mark.parametrize("system, isolation", [*((name, "namespaces") for name in SYSTEMS), ("make", "paths")])
def test_build_systems(project, system, isolation):
    tools, build, files = SYSTEMS[system]
    app = project(name="app" if isolation == "paths" else "my [app]", files={**C_FILES, **files}, build=build,
                  host={"packages": "zlib", **({"tools": tools} if tools else {})})
    Build(app, "--isolation", isolation)
    assert {name for name in entries(app) if "cmake_pch" not in name} - {"text.h"} == {"a.c", "b.cpp", "include/a.h"}
    with Clangd(app.dir) as clangd:
        for name in "a.c", "b.cpp", "include/a.h":
            assert clangd.errors(name) == []
        assert layer_of(clangd.definition("a.c", "puts")) == "base"
        assert layer_of(clangd.definition("b.cpp", "optional")) == "compiler"
        assert layer_of(clangd.definition("b.cpp", "zlibVersion")) == "packages"
        assert dev(app) in clangd.definition("a.c", "MADE").parents
    subprocess.run(["clangd", "--check=b.cpp", "--check-lines=1"], cwd=app.dir, check=True)


def test_setuptools(project):
    app = project(build=None, wheel={}, files={
        "a.c": "#include <Python.h>\nPyObject *a(void) { return PyLong_FromLong(GIVEN); }\n",
        "setup.py": "from setuptools import *\nsetup(name='a', version='1', "
                    "ext_modules=[Extension('a', ['a.c'], define_macros=[('GIVEN', '1')])])\n"})
    Build(app)
    with Clangd(app.dir) as clangd:
        assert clangd.errors("a.c") == []
        assert layer_of(clangd.definition("a.c", "PyLong_FromLong")) == "packages"


def test_entries_follow_the_files_and_the_shell(project):
    app = project(**with_make({"src/more.c": "int more;\n"}))
    app.own_store()
    app.as_ordinary_user()
    Build(app)
    written = (app.dir / "compile_commands.json").stat()
    write_files(app.dir, {"src/more.c": "int more = 1;\n"})
    assert Build(app).compiled == ["more"] and set(entries(app)) == {"main.c", "src/more.c", "src/part.c"}
    assert (app.dir / "compile_commands.json").stat().st_mtime_ns == written.st_mtime_ns

    (app.dir / "src/more.c").unlink()
    write_files(app.dir, {"aside.c": "int aside;\n"})
    app.shell("gcc -DBY_HAND -c aside.c -o /tmp/aside.o")
    Build(app)
    assert set(entries(app)) == {"main.c", "aside.c", "src/part.c"} and "-DBY_HAND" in entries(app)["aside.c"]


@pytest.mark.parametrize("is_checkout", [False, True])
def test_neither_the_link_nor_the_index_is_source(project, is_checkout):
    app = project(name="top/a [b]", **with_make(
        configure="ls -A >/tmp/names; ! grep -E 'compile_commands|cache' /tmp/names"))
    app.run()
    if is_checkout:
        commit(app.dir.parent)
        app.run()
    Build(app)
    with Clangd(app.dir, index=True) as clangd:
        assert clangd.errors("main.c") == []
        wait_until(lambda: list(app.dir.glob(".cache/clangd/index/*.idx")), "the index")
    assert "configure" not in Build(app).steps and "up to date" in app.run()
    assert not is_checkout or git(app.dir, "status", "--porcelain") == ""
    Build(app, "--clean")
    shutil.rmtree(app.dir / "cudabox-out/dev")
    assert "up to date" in app.run()
    Build(app)
    assert "main.c" in entries(app)


def test_a_run_notes_no_commands(project):
    app = project(**with_make(build="make; test -z \"$(find /build /tmp /run -name '.cudabox-commands')\""))
    app.run()
    assert not os.path.lexists(app.dir / "compile_commands.json")


@pytest.mark.parametrize("name, text", [("compile_commands.json", "[]\n"), ("compile_flags.txt", "-DMINE\n"),
                                        (".clangd", "CompileFlags:\n  CompilationDatabase: mine\n")])
def test_the_users_own_files_stay_and_the_advice_works(project, name, text):
    app = project(**with_make({name: text}))
    said = app.cudabox("build").stderr
    assert "CompilationDatabase" not in app.cudabox("build", "--clean").stderr
    assert (app.dir / name).read_text() == text and not (app.dir / "compile_commands.json").is_symlink()
    [line] = [line.strip() for line in said.splitlines() if "CompilationDatabase" in line]
    write_files(app.dir, {".clangd": f"CompileFlags:\n  {line}\n"})
    with Clangd(app.dir) as clangd:
        assert clangd.errors("main.c") == [] and layer_of(clangd.definition("main.c", "printf")) == "base"


def test_a_database_that_was_copied_over_the_link_is_kept(project):
    app = project(**with_make({".clangd": "Diagnostics:\n  Suppress: unused\n"}))
    Build(app)
    link = app.dir / "compile_commands.json"
    assert link.is_symlink()
    link.write_text("[ ]\n")
    assert "CompilationDatabase" in app.cudabox("build", "--clean").stderr
    assert not link.is_symlink() and link.read_text() == "[ ]\n"


def test_a_matrix_follows_the_cell_last_built(project):
    app = project(host={"compiler": "gcc 13, gcc 9"}, **with_make({"b.cpp": "#include <vector>\n"},
                                                                  build="make app b.o"))
    for version, standard in ("13", "17"), ("9", "14"), ("13", "17"):
        Build(app, "--only", f"gcc{version}-*")
        assert f"-std=gnu++{standard}" in entries(app)["b.cpp"]
        with Clangd(app.dir) as clangd:
            assert clangd.errors("b.cpp") == []
            assert f"/{version}." in str(clangd.definition("b.cpp", "vector"))


def test_gc_spares_the_headers_of_a_recent_build(project):
    app = project(**with_make())
    store = app.own_store()
    Build(app)
    shutil.rmtree(store / "used")
    Build(app)
    noted = "".join(note.read_text() for note in (store / "used").iterdir() if note.is_file())
    layers = {word.split("/layers/")[1].split("/")[0] for word in entries(app)["main.c"] if "/layers/" in word}
    assert len(layers) == 3 and all(layer in noted for layer in layers)
