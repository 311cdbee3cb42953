"""Real compilers take the recipe's `cpu`, and nvcc still parses the headers that a level brings in."""
import pytest

from harness.project import KERNEL
from harness.toolkits import source_of

VECTORS = KERNEL + """#include <random>
#ifdef __AVX512F__
#include <immintrin.h>
#endif
void twice(float *p) { _mm512_storeu_ps(p, _mm512_add_ps(_mm512_loadu_ps(p), _mm512_loadu_ps(p))); }
"""


@pytest.mark.parametrize("cuda, compiler, command, isolation", [
    ("11.2", "gcc 10", "nvcc", "namespaces"),
    ("11.8", "gcc 11", "nvcc", "namespaces"),
    ("12.0", "gcc 12", "nvcc", "namespaces"),
    ("12.4", "gcc 13", "nvcc", "namespaces"),
    ("12.6", "gcc 8", "nvcc", "namespaces"),
    ("12.6", "gcc 13", "nvcc", "paths"),
    ("12.6", "clang 18", "nvcc", "namespaces"),
    ("12.6", "clang 18", "clang++ -Werror", "namespaces"),
    ("13.0", "gcc 15", "nvcc", "namespaces")])
def test_cuda_code_with_intrinsics_compiles(project, cuda, compiler, command, isolation):
    app = project(cuda={"version": cuda, "arch": "80"}, host={"compiler": compiler, "cpu": "x86-64-v4"},
                  nvidia=source_of(cuda), files={"a.cu": VECTORS},
                  build=f"{command} -O2 -c -o /out/a.o a.cu; objdump -d /out/a.o | grep zmm")
    app.run("--isolation", isolation)
    assert app.manifest["cpu"] == {"level": "x86-64-v4", "file": "a.cu"}


def test_gfortran_gets_the_level(project):
    app = project(host={"languages": "fortran", "cpu": "v3"},
                  files={"a.f90": "subroutine s(a, b)\nreal a(64), b(64)\na = a + b\nend\n"},
                  build="gfortran -O3 -c -o /out/a.o a.f90; objdump -d /out/a.o | grep ymm")
    app.run()
    assert app.manifest["cpu"] == {"level": "x86-64-v3", "file": "a.f90"}


def test_cmakes_checks_with_nvcc_do_not_count(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, host={"tools": "cmake, ninja"}, files={
        "a.cu": KERNEL, "CMakeLists.txt": """cmake_minimum_required(VERSION 3.19)
            project(a CUDA)
            include(CheckCompilerFlag)
            check_compiler_flag(CUDA -Xcompiler=-mavx512f HAS)
            add_library(a a.cu)
            target_compile_options(a PRIVATE $<$<BOOL:${HAS}>:-march=nehalem>)"""},
        build="cmake -B b -G Ninja; ninja -C b; cp b/liba.a /out")
    app.run()
    assert app.manifest["cpu"] == {"level": "x86-64-v2", "file": "a.cu"}
