"""The cures that come from asking the build system, and those for the audit's faults."""
import zipfile

import pytest

from harness.project import KERNEL, PROGRAM

CPU_BUILD = "this is a CPU build"
CUDA = {"version": "12.6", "arch": "80"}
CONFIGURE = "cmake -B /build/cmake -G Ninja -DCMAKE_INSTALL_PREFIX=/out"
CMAKE_ARCHS = '(cmake) += -DCMAKE_CUDA_ARCHITECTURES="$CUDAARCHS"'
SOURCES = {"a.c": "int a() { return 0; }\n", "main.c": "int main() {}\n", "k.cu": KERNEL}
# The old way of compiling CUDA, which takes a fraction of the time of enable_language(CUDA).
KERNELS = """add_custom_command(OUTPUT k.cu.o COMMAND nvcc -c ${CMAKE_SOURCE_DIR}/k.cu -o k.cu.o)
target_sources(a PRIVATE k.cu.o)"""


def cmake_lists(body, languages="C"):
    return f"cmake_minimum_required(VERSION 3.24)\nproject(tiny {languages})\n{body}\n"


def with_switch(options, condition):
    return cmake_lists(f"{options}\nadd_library(a a.c)\nif({condition})\n{KERNELS}\nendif()\n"
                       "install(TARGETS a)")


@pytest.fixture
def cmake_project(project):
    def create(text, files=None, cuda=CUDA, **steps):
        steps = {"configure": CONFIGURE, "build": "cmake --build /build/cmake",
                 "install": "cmake --install /build/cmake", **steps}
        return project(cuda=cuda, host={"tools": "cmake, ninja"},
                       build={step: script for step, script in steps.items() if script},
                       files={**SOURCES, "CMakeLists.txt": text, **(files or {})})
    return create


def fixed(app):
    """The edits that `run --fix` has kept, once the outputs have device code."""
    edits = [edit for fix in app.json("run", "--fix")["fix"]["applied"] for edit in fix["edits"]]
    assert any("device" in facts for facts in app.manifest["audit"].values())
    return edits


SWITCHES = {
    "among features": ("""
        option(LIB_CUDA_F16 "use 16 bit floats" OFF)
        option(LIB_CUDA_FORCE_MMQ "use kernels instead of cuBLAS" OFF)
        option(BUILD_CUDA_TESTS "" OFF)
        option(USE_DEVICE_DEBUG "Generate CUDA debug info" OFF)
        option(LIB_CUDA "use CUDA" OFF)""", "LIB_CUDA", "-DLIB_CUDA=ON"),
    "in a macro": ("""
        macro(backend name)
          set(Tiny_ENABLE_${name} OFF CACHE STRING "Whether to build ${name}")
        endmacro()
        backend(CUDA)
        backend(CUDA_LAMBDA)
        option(A_BUNDLED_USE_CUDA "" OFF)""", "Tiny_ENABLE_CUDA", "-DTiny_ENABLE_CUDA=ON"),
    "a choice": ("""
        set(X_GPU OFF CACHE STRING "Framework for acceleration")
        set_property(CACHE X_GPU PROPERTY STRINGS OFF CUDA OpenCL)""",
                 'X_GPU STREQUAL "CUDA"', "-DX_GPU=CUDA"),
    "a choice in the help": ('set(BACKEND "none" CACHE STRING "One of none, cuda, hip")',
                             'BACKEND STREQUAL "cuda"', "-DBACKEND=cuda"),
    "a negation": ('option(DISABLE_GPU "" ON)', "NOT DISABLE_GPU", "-DDISABLE_GPU=OFF"),
    "found but unused": ('find_package(CUDAToolkit)\noption(WithCuda "" OFF)', "WithCuda",
                         "-DWithCuda=ON"),
}


@pytest.mark.parametrize("case", SWITCHES)
def test_cmakes_switch_is_set_before_anything_is_compiled(cmake_project, case):
    options, condition, flag = SWITCHES[case]
    builds_only_with_it = "grep -q 'k[.]cu' /build/cmake/build.ninja\n"
    app = cmake_project(with_switch(options, condition),
                        build=builds_only_with_it + "cmake --build /build/cmake")
    assert fixed(app) == [f"(cmake) += {flag}"]


def test_a_plain_run_names_the_switch_of_a_subfolder(cmake_project):
    app = cmake_project(cmake_lists("add_subdirectory(sub)"), files={"sub/CMakeLists.txt": """
        option(SUB_CUDA "" OFF)
        add_library(a ../a.c)
        if(SUB_CUDA)
          enable_language(CUDA)
          target_sources(a PRIVATE ../k.cu)
        endif()
        install(TARGETS a)"""})
    said = app.run(status=1)
    assert CPU_BUILD in said and "add -DSUB_CUDA=ON to the cmake command" in said
    # The second is the cure of "target without archs".
    assert fixed(app) == ["(cmake) += -DSUB_CUDA=ON", CMAKE_ARCHS]


@pytest.mark.parametrize("options, condition, flags", [
    ('option(USE_CUDA "" OFF)\noption(USE_GPU "" OFF)', "USE_GPU", ["-DUSE_GPU=ON"]),
    ('option(USE_CUDA "" OFF)\noption(USE_GPU "" OFF)', "USE_GPU AND USE_CUDA",
     ["-DUSE_CUDA=ON", "-DUSE_GPU=ON"]),
    ('option(USE_GPU "" OFF)\nif(USE_GPU)\nset(GPU_API hip CACHE STRING "hip or cuda")\nendif()',
     'GPU_API STREQUAL "cuda"', ["-DUSE_GPU=ON", "-DGPU_API=cuda"]),
], ids=["the second", "both", "one behind another"])
def test_only_the_switches_that_are_needed_stay(cmake_project, options, condition, flags):
    assert fixed(cmake_project(with_switch(options, condition))) == [f"(cmake) += {f}" for f in flags]


def test_a_build_that_uses_cuda_keeps_its_other_switches_and_its_tree(cmake_project):
    app = cmake_project(with_switch('option(OTHER_CUDA "" OFF)', "TRUE"),
                        install="cmake --install /build/cmake\nfind /build/cmake ~ >/out/tree")
    assert fixed(app) == []
    assert "/.cmake" not in (app.out / "tree").read_text()
    assert "/.config" not in (app.out / "tree").read_text()


def test_an_option_for_each_gpu(cmake_project):
    app = cmake_project(with_switch("""
        option(T_ARCH_AMPERE80 "NVIDIA Ampere" OFF)
        option(T_ARCH_ARMV80 "ARMv8.0" OFF)
        option(T_ARCH_HOPPER90 "NVIDIA Hopper" OFF)
        if(NOT T_ARCH_AMPERE80)
          message(FATAL_ERROR "no GPU architecture is enabled")
        endif()""", "TRUE"))
    assert "add -DT_ARCH_AMPERE80=ON" in app.run(status=1)
    assert fixed(app) == ["(cmake) += -DT_ARCH_AMPERE80=ON"]


def test_a_link_out_of_the_tree_is_not_read(project, tmp):
    (tmp / "outside").mkdir()
    (tmp / "outside/CMakeCache.txt").write_text("SECRET_CUDA:BOOL=OFF\n")
    app = project(cuda=CUDA, files=SOURCES, build=f"""
        gcc main.c -o /out/main; ln -s {tmp}/outside /build/linked
        mkdir /build/b; ln -s {tmp}/outside/CMakeCache.txt /build/b""")
    said = app.run(status=1)
    assert CPU_BUILD in said and "SECRET" not in said


def test_mesons_option(project):
    app = project(cuda=CUDA, host={"tools": "meson, ninja"}, files={**SOURCES, "meson.build": """
project('tiny', 'c')
objects = []
if get_option('cuda').enabled()
  objects += custom_target(input: 'k.cu', output: 'k.o', command: ['nvcc', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endif
static_library('a', 'a.c', objects, install: true)
""", "meson_options.txt": "option('cuda', type: 'feature', value: 'disabled')\n"},
        build={"configure": "meson setup /build/meson --prefix=/out",
               "build": "meson install -C /build/meson"})
    assert fixed(app) == ["(meson) += -Dcuda=enabled"]


def test_the_help_of_configure(project):
    app = project(cuda=CUDA, host={"tools": "autoconf, automake, libtool"}, files={
        **SOURCES, "sub/configure.ac": """AC_INIT([a], [1])
AC_ARG_ENABLE([cuda-graphs], [AS_HELP_STRING([--enable-cuda-graphs], [use graphs])])
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR], [where CUDA is])])
if test -n "$with_cuda"; then echo "$with_cuda/bin/nvcc -c k.cu"; else echo gcc -c a.c; fi >compile
"""}, build={"configure": "cd sub && autoconf && ./configure", "build": "bash sub/compile\ncp *.o /out"})
    assert fixed(app) == ["(configure) += --with-cuda=$CUDA_HOME"]


@pytest.mark.parametrize("test, word", [
    ("GPU=0\nCUDNN=0\nifeq ($(GPU), 1)", "GPU=1"),
    ("ifeq ($(USE_CUDA), 1)", "USE_CUDA=1"),
    ("CUDA_EXTRA =\nifdef LIB_CUDA", "LIB_CUDA=1"),
    ("WITH_CUDA ?= no\nifeq ($(WITH_CUDA), yes)", "WITH_CUDA=yes"),
])
def test_a_makefiles_variable(project, test, word):
    app = project(cuda=CUDA, build="make -C sub", files={
        **SOURCES, "sub/Makefile": "include rules.mk\nall:\n\t$(COMPILE) -o /out/a.o\n",
        "sub/rules.mk": f"{test}\nCOMPILE = nvcc -c ../k.cu\nelse\nCOMPILE = gcc -c ../a.c\nendif\n"})
    assert fixed(app) == [f"(make) += {word}"]


def test_the_variable_that_setup_py_reads(project):
    app = project(cuda=CUDA, host={"python": "3.12"}, build=None, wheel={}, files={
        **SOURCES, "tiny/__init__.py": "", "setup.py": """
import os, subprocess, setuptools
os.environ.get("CUDA_HOME"), os.getenv("CUDA_DEBUG", "0")
if os.getenv("TINY_FORCE_CUDA", "FALSE") == "TRUE":
    subprocess.run("nvcc -cubin k.cu -o tiny/k.cubin", shell=True, check=True)
setuptools.setup(name="tiny", version="1", packages=["tiny"], package_data={"": ["*.cubin"]},
                 ext_modules=[setuptools.Extension("tiny._a", ["a.c"])])
""", "a.c": """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_a"};
PyMODINIT_FUNC PyInit__a(void) { return PyModule_Create(&module); }"""})
    assert fixed(app) == ["[env] TINY_FORCE_CUDA = TRUE"]


def test_cmakes_switch_behind_a_wheels_backend(project):
    """The build of a CPU wheel would fail, and so would one in a tree that a question has touched."""
    app = project(cuda=CUDA, host={"python": "3.12"}, build=None, wheel={}, files={
        **SOURCES, "tiny/__init__.py": "", "pyproject.toml": """
[build-system]
requires = ["scikit-build-core", "cmake", "ninja"]
build-backend = "scikit_build_core.build"
[project]
name = "tiny"
version = "1"
""", "CMakeLists.txt": cmake_lists("""
file(APPEND ${CMAKE_SOURCE_DIR}/tiny/configured "once")
set(COMPUTE_BACKEND cpu CACHE STRING "")
if(COMPUTE_BACKEND STREQUAL cuda)
  add_custom_command(OUTPUT k.cubin COMMAND nvcc -cubin ${CMAKE_SOURCE_DIR}/k.cu)
  add_custom_target(a ALL DEPENDS k.cubin)
  install(FILES ${CMAKE_BINARY_DIR}/k.cubin DESTINATION tiny)
else()
  add_custom_target(a ALL false)
endif()""", "NONE")})
    assert fixed(app) == ["[env] CMAKE_ARGS += -DCOMPUTE_BACKEND=cuda"]
    [wheel] = app.out.glob("*.whl")
    assert zipfile.ZipFile(wheel).read("tiny/configured") == b"once"


LIBRARY = f"add_library(a a.c)\n{KERNELS}\n"
COLLECT = "cudabox-collect /build/cmake /build/src"


@pytest.mark.parametrize("body, steps, edit", [
    (LIBRARY + "install(TARGETS a)", {"install": None}, "= cmake --install /build/cmake --prefix /out"),
    (LIBRARY, {}, f"+= && {COLLECT}"),
    (LIBRARY + "install(FILES a.c TYPE DATA)", {}, f"+= && {COLLECT}"),
    (LIBRARY + "add_executable(main main.c)\ninstall(TARGETS main)", {}, f"+= && {COLLECT}"),
], ids=["no step", "no rules", "no binary", "no device code"])
def test_what_was_built_gets_installed(cmake_project, body, steps, edit):
    assert fixed(cmake_project(cmake_lists(body), **steps)) == [f"[build] install {edit}"]


def test_a_build_that_makes_no_binary_passes(project):
    app = project(cuda=CUDA, build="nvcc --version >/out/version")
    assert app.json("run", "--fix")["fix"]["applied"] == []


def test_a_probe_is_not_collected_to_hide_a_cpu_build(project):
    app = project(cuda=CUDA, files={**SOURCES, "probe.cu": PROGRAM},
                  build="nvcc probe.cu -o probe; gcc main.c -o /out/main")
    assert CPU_BUILD in app.run("--fix", status=1) and "install" not in app.recipe.read_text()


def test_a_library_that_nothing_used_is_noted(cmake_project):
    app = cmake_project(cmake_lists("""find_package(CUDAToolkit)
        add_executable(main main.c)
        target_link_libraries(main CUDA::cudart)
        install(TARGETS main)"""), cuda={**CUDA, "libraries": "curand"},
        files={"main.c": "#include <cuda_runtime.h>\nint main() { cudaFree(0); }\n"})
    assert "nothing included or linked curand" in app.run()
    (app.dir / "main.c").write_text("#include <curand.h>\nint main() { cudaFree(0); }\n")
    assert "nothing included" not in app.run()


RELOCATABLE = {"lib.cu": KERNEL + "void launch() { kernel<<<1, 1>>>(0); }\n"}


def test_make_gets_its_device_link(project):
    app = project(cuda=CUDA, build="make", files={**RELOCATABLE, "Makefile": """all:
\tnvcc -dc -Xcompiler -fPIC lib.cu
\t$(CXX) -shared lib.o -L$(CUDA_HOME)/lib64 -lcudart -o /out/a
"""})
    assert "need a device link" in app.run(status=1)
    assert fixed(app) == ['(make) += CXX="nvcc -forward-unknown-to-host-compiler"']


def test_cmake_gets_its_device_link(cmake_project):
    app = cmake_project(cmake_lists("""add_library(a SHARED lib.cu)
        target_compile_options(a PRIVATE -rdc=true)
        install(TARGETS a)""", "CUDA"), files=RELOCATABLE)
    assert fixed(app) == ["(cmake) += -DCMAKE_CUDA_RESOLVE_DEVICE_SYMBOLS=ON"]


def test_cmake_gets_the_recipes_archs(cmake_project):
    app = cmake_project(cmake_lists("""if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
          set(CMAKE_CUDA_ARCHITECTURES 90)
        endif()
        enable_language(CUDA)
        add_library(a k.cu)
        install(TARGETS a)""", "NONE"))
    assert fixed(app) == [CMAKE_ARCHS]


def test_dispatch_is_only_proposed(project):
    app = project(cuda=CUDA, files=SOURCES, build="$CUDA_HOME/bin/nvcc.real -c k.cu -arch=sm_90 -o /out/k.o")
    said = app.run("--fix", status=1)
    assert "proposed   [cuda] dispatch = yes" in said and "dispatch" not in app.recipe.read_text()


def test_a_newer_glibc_is_only_proposed(project):
    newer = project("newer", files={"a.c": "#include <sys/random.h>\nint main() { getrandom(0, 0, 0); }"},
                    build="gcc a.c -o /out/a")
    newer.run()
    app = project(host={"glibc": "2.17"}, files={"a": (newer.out / "a").read_bytes()}, build="cp a /out")
    assert "proposed   [host] glibc = 2.28" in app.run("--fix", status=1)


@pytest.mark.parametrize("cuda, advice", [(CUDA, "set 'force_arch"), ("12.6", "set 'arch' and")])
def test_the_run_says_which_archs_were_built(project, cuda, advice):
    app = project(cuda=cuda, files=SOURCES, build="nvcc -c k.cu -o /out/k.o")
    assert "its own archs" not in app.run()
    app.edit("-c", "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80 -c")
    said = app.run()
    assert "built sm_75, sm_80" in said and advice in said


def test_a_goal_of_make_is_a_switch(project):
    app = project(cuda=CUDA, build={"build": "make", "install": "cudabox-collect"}, files={**SOURCES, "Makefile": (
        "all:\n\t@echo choose\nclean-cuda:\n\tfalse\nno-cuda:\n\tfalse\ncuda: k.cu\n\tnvcc -lib k.cu -o k.a\n")})
    assert fixed(app) == ["(make) += cuda"]


def test_a_build_that_makes_nothing_does_not_pass(cmake_project):
    app = cmake_project(cmake_lists("install(CODE \"\")"))
    assert "made no program or library" in app.run("--fix", status=1)


def test_the_switch_reaches_the_second_of_two_projects(cmake_project):
    app = cmake_project(with_switch('option(USE_CUDA "" OFF)', "USE_CUDA"),
                        files={"dep/CMakeLists.txt": cmake_lists("", "NONE")},
                        configure=f"cmake -S dep -B /build/dep\n{CONFIGURE}")
    assert fixed(app) == ["(cmake) += -DUSE_CUDA=ON"]


def test_a_switch_that_an_axis_sets_is_left_alone(cmake_project):
    app = cmake_project(with_switch('option(USE_CUDA "" OFF)', "USE_CUDA"),
                        configure=CONFIGURE + ' -DUSE_CUDA:BOOL="${gpu}"')
    before = app.recipe.read_text() + "[matrix]\ngpu = OFF\n"
    app.recipe.write_text(before)
    assert "overrules a value of [matrix]" in app.run("--fix", status=1)
    assert app.recipe.read_text() == before
