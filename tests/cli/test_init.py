"""`cudabox init` writes a recipe that works at once."""
import shutil

import pytest

from harness.driver import mock_driver, no_gpu
from harness.project import KERNEL, PROGRAM, commit, git, output_of, write_files

HEAD = "cmake_minimum_required(VERSION 3.18)\n"
PROJECTS = {
    "loose": {"my app.cu": '#include "a.h"\n' + PROGRAM, "more/helper.cu": '#include "b.h"',
              "include/a.h": "", "b.h": "", "cpu/main.c": "int main() { other_processor(); }"},
    "make": {"src/app.cu": PROGRAM, "docs/Makefile": "", "src/Makefile": "app: app.cu\n\tnvcc -o $@ $<\n"},
    "make with switches": {"app.cu": PROGRAM, "Makefile": "COMPUTE_CAP = 30\nifeq ($(BUILD_CUDA),1)\n"
                           "app: app.cu\n\tnvcc -arch=sm_$(COMPUTE_CAP) -o $@ $<\nendif\n"},
    "cmake": {"app.cu": PROGRAM, "CMakeLists.txt": HEAD + """project(a CXX)
option(A_USE_CUDA "On the GPU" OFF)
if(A_USE_CUDA)
  enable_language(CUDA)
  add_executable(app app.cu)
  install(TARGETS app)
endif()"""},
    "cmake with a switch in a macro": {"sub/app.cu": PROGRAM, "CMakeLists.txt": HEAD + """project(a CXX)
macro(a_option NAME)
  option(A_ENABLE_${NAME} "" OFF)
endmacro()
add_subdirectory(sub)""", "sub/CMakeLists.txt": """a_option(CUDA)
if(A_ENABLE_CUDA)
  enable_language(CUDA)
  add_executable(app app.cu)
endif()"""},
    "cmake preset": {"app.cu": PROGRAM, "own.cmake": "set(TOOLCHAIN_WAS_READ ON)", "CMakeLists.txt": HEAD + """
project(a CUDA)
if(TOOLCHAIN_WAS_READ AND FLAVOUR STREQUAL green)
  add_executable(app app.cu)
endif()""", "CMakePresets.json": """{"version": 3, "configurePresets": [
{"name": "base", "hidden": true, "binaryDir": "${sourceDir}/b/${presetName}", "toolchainFile": "own.cmake"},
{"name": "default", "inherits": "base"}, {"name": "windows-cuda", "inherits": "base"},
{"name": "cuda-debug", "inherits": "base"},
{"name": "cuda release", "inherits": ["base"], "cacheVariables": {"FLAVOUR": "green"}}]}"""},
    "old cmake": {"app.cu": PROGRAM, "CMakeLists.txt": "cmake_minimum_required(VERSION 2.8)\n"
                  "project(a)\nfind_package(CUDA REQUIRED)\ncuda_add_executable(app app.cu)\n"
                  "set(EXECUTABLE_OUTPUT_PATH ${PROJECT_SOURCE_DIR})\n"},
    "meson": {"app.cu": PROGRAM, "meson.build": "project('a', 'cuda')\nexecutable('app', 'app.cu')"},
    "autotools": {"app.cu": PROGRAM, "configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
                  "AC_ARG_WITH([cuda], [--with-cuda=DIR], [NVCC=$withval/bin/nvcc], [NVCC=false])\n"
                  "AC_SUBST([NVCC])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
                  "Makefile.am": "bin_SCRIPTS = app\napp: app.cu\n\t$(NVCC) -o $@ $<\n"},
}


def init(project, files, env=None):
    app = project(seed=False, files=files)
    app.recipe.unlink()
    app.cudabox("init", env=env or no_gpu())
    return app


@pytest.mark.parametrize("system", PROJECTS)
def test_the_recipe_builds_and_leaves_the_program_in_out(project, system):
    app = init(project, PROJECTS[system])
    assert len(app.recipe.read_text().splitlines()) <= 13
    app.seed()
    app.run()
    [program] = [path for path in app.out.rglob("*") if path.is_file()]
    assert output_of(program) == "12.6\n"


@pytest.mark.parametrize("files, lines", [
    ({"a.cu": "#include <cublas_v2.h>\n# include \"curand.h\"\n#include \"nccl.h\"\n" + PROGRAM,
      "x/nccl.h": ""}, ["libraries = cublas, curand", "a.cu -lcublas -lcublasLt -lcurand"]),
    ({"k.cu": KERNEL}, ["-shared -Xcompiler -fPIC -o /out/libkernels.so k.cu"]),
    ({"$(x)\n.cu": PROGRAM}, ["'$(x)'$'\\n''.cu'"]),
    ({"Makefile": "FLAGS = -arch=sm_120\nLIBS = -lz\n"}, ["version = 12.8", "packages = zlib"]),
    ({"a.cu": "texture<float, 1> t;\n" + PROGRAM}, ["version = 11.8"]),
    ({"CMakeLists.txt": "project(a CUDA Fortran)\nfind_package(fmt REQUIRED)\nfind_package(MPI)\n",
      "pyproject.toml": "[tool.black]\n"}, ["languages = fortran", "packages = fmt\n", "cmake -B"]),
    ({"setup.py": "from torch.utils.cpp_extension import CUDAExtension\nsetup(ext_modules=[])",
      "Makefile": ""}, ["pip = torch==", "[wheel]"]),
    ({"pyproject.toml": 'build-backend = "scikit_build_core.build"', "CMakeLists.txt": ""},
     ["python = 3.12", "[wheel]"]),
    ({"cpu/Makefile": "", "gpu/Makefile": "", "gpu/a.cu": ""}, ["cd gpu && make"]),
    ({"configure.ac": "AC_CHECK_HEADERS([gmp.h],,[AC_MSG_ERROR([no])])\nAC_CHECK_LIB([z], [f])"},
     ["packages = gmp\n"]),
    ({"setup.py": "from Cython.Build import cythonize\nimport numpy"}, ["pip = Cython\n\tnumpy"]),
    ({"CMakeLists.txt": "cuda_add_library(a a.cu OPTIONS -arch=sm_35)"}, ["version = 11.8"]),
    ({"configure.ac": "", "autogen.sh": "./make.py\n", "m4/a.m4": "[--with-cuda=DIR]"},
     ["python = 3", "autogen.sh && ./configure --prefix=/out --with-cuda=$CUDA_HOME"]),
    ({"WORKSPACE": "", "BUILD": ""}, ["tools = bazel 6", "prefetch = bazel fetch"]),
    ({"CMakeLists.txt": "project(a CUDA)", "CMakePresets.json": '\ufeff{"include": ["p/a.json"]}',
      "p/a.json": '{"include": ["b.json", "a.json"], "configurePresets": [{"name": "cuda", "inherits": "b"}]}',
      "p/b.json": '{"configurePresets": [{"name": "b", "hidden": true}]}'}, ["--preset cuda"]),
], ids=["libraries", "no main", "odd name", "make", "textures", "cmake", "torch", "wheel",
        "several folders", "autoconf", "imports", "old archs", "autogen", "bazel", "included presets"])
def test_what_the_files_say_is_in_the_recipe(project, files, lines):
    app = init(project, files)
    for line in lines:
        assert line in app.recipe.read_text()
    assert '"cell":"cuda' in app.cudabox("plan", "--github").stdout


def test_make_is_not_given_the_options_of_a_configure_script(project):
    app = init(project, {"Makefile": "ifeq ($(USE_CUDA), 1)\nendif\n", "vendor/a.m4": "[--with-cuda=DIR]"})
    assert "build = make -j$JOBS USE_CUDA=1\n" in app.recipe.read_text()


def test_a_checkout_that_asks_git_for_its_version_gets_git(project):
    app = project(seed=False)
    app.recipe.unlink()
    commit(app.dir, {"Makefile": "VERSION = $(shell git describe)\n"})
    app.cudabox("init")
    assert "git = yes" in app.recipe.read_text()


@pytest.mark.parametrize("driver, expected", [
    ({"arch": 86}, "version = 12.6\narch = 86\n"), ({"arch": 70, "cuda": "11.4"}, "version = 11.8\n"),
    ({"arch": 120, "cuda": "13.0"}, "version = 12.8\narch = 120\n")])
def test_the_hosts_gpu_decides_the_version_and_arch(project, tmp, driver, expected):
    app = init(project, {"a.cu": PROGRAM}, mock_driver(tmp / "driver", **driver))
    assert expected in app.recipe.read_text()


def test_it_overwrites_nothing_and_guesses_at_nothing(project, tmp):
    app = project(seed=False, files={"a.cu": PROGRAM})
    before = app.recipe.read_text()
    assert "is there already" in app.cudabox("init", status=2).stderr
    assert app.recipe.read_text() == before
    write_files(tmp / "prose", {"README": ""})
    assert "has no .cu file" in app.cudabox("init", tmp / "prose", status=2).stderr


def test_a_project_with_no_sign_of_cuda_is_not_held_to_have_device_code(project):
    app = init(project, {"Makefile": "app: app.c\n", "app.c": "int main() { return 0; }\n"})
    assert "arch = none" in app.recipe.read_text()
    app.run()
    assert (app.out / "app").exists()


TORCH = "from torch.utils.cpp_extension import CUDAExtension\nsetup(ext_modules=[], %s)"
SWITCHED = 'project(a CXX)\noption(A_CUDA "" OFF)\nif(A_CUDA)\nenable_language(CUDA)\n%s\nendif()\n'
BACKEND = '[build-system]\nrequires = ["scikit-build-core"]\n'
AGREEMENTS = {
    "torch floor": ({"setup.py": TORCH % "", "pyproject.toml": 'requires = [\n "a[b]",\n "torch>=2.8",\n]'},
                    ["version = 12.8", "torch==2.8.0"], []),
    "torch ceiling": ({"setup.py": TORCH % "install_requires=['torch<2.2']"},
                      ["version = 12.1", "python = 3.11", "torch==2.1.2"], []),
    "torch pinned": ({"setup.py": TORCH % "", "requirements.txt": "torchvision>=9\ntorch==2.4.0 # old\n"},
                     ["torch==2.4.0"], []),
    "torch series": ({"setup.py": TORCH % "install_requires=['torch~=2.5.0']"}, ["torch==2.5.1"], []),
    "torch unknown": ({"setup.py": TORCH % "install_requires=['torch>=9']"}, ["pip = torch>=9\n"], []),
    "torch for a python": ({"setup.py": TORCH % "python_requires='>=3.14'"},
                           ["python = 3.14", "torch==2.9.1"], []),
    "torch for a cuda": ({"setup.py": TORCH % "" + '\nif cuda_version < Version("12.8"):\n  raise Old'},
                         ["version = 12.8", "torch==2.8.0"], []),
    "python": ({"pyproject.toml": 'requires-python = ">=3.8, <3.11"'}, ["python = 3.10"], ["torch"]),
    "torch for cmake": ({"CMakeLists.txt": "project(a\n LANGUAGES Fortran)\nfind_package(Torch 2.8 REQUIRED)"},
                        ["languages = fortran", "torch==2.8.0"], []),
    "rust": ({"pyproject.toml": 'build-backend = "maturin"'}, ["tools = rust"], []),
    "least cuda": ({"CMakeLists.txt": SWITCHED % "set(LEAST 12.8)\nfind_package(CUDAToolkit ${LEAST})"},
                   ["version = 12.8"], []),
    "refused cuda": ({"CMakeLists.txt": SWITCHED % """if(CUDA_VERSION VERSION_LESS 12.9)
message(FATAL_ERROR old)\nendif()\nif(CUDA_VERSION VERSION_LESS 13.0)\nmessage(STATUS old)\nendif()"""},
                     ["version = 12.9"], []),
    "least cmake": ({"CMakeLists.txt": "cmake_minimum_required(VERSION 3.30...4.0)"}, ["cmake >=3.30,"], []),
    "switch with a value": ({"CMakeLists.txt": """set(A_BACKEND cpu CACHE STRING "")
if(${A_BACKEND} STREQUAL "cuda")\nenable_language(CUDA)\nendif()"""}, ["-DA_BACKEND=cuda"], []),
    "switch that turns out a choice": ({"CMakeLists.txt": """set(A_GPU OFF CACHE STRING "")
if(A_GPU)\nif(A_GPU STREQUAL CUDA)\nenable_language(CUDA)\nendif()\nendif()"""}, ["-DA_GPU=CUDA"], []),
    "no switches": ({"a.cu": "", "CMakeLists.txt": """option(NO_CUDA "")\noption(A_CLANG_CUDA "")
option(USE_GPU "")\nif(USE_GPU)\nfind_package(OpenCL REQUIRED)\nendif()\n# option(USE_CUDA "")"""},
                    [], ["_CUDA=", "_GPU=", "packages"]),
    "meson switch": ({"meson.build": "", "meson_options.txt": "option('cuda', type: 'feature')"},
                     ["-Dcuda=enabled"], []),
    "wheel over cmake": ({"pyproject.toml": BACKEND, "CMakeLists.txt": SWITCHED % ""},
                         ["CMAKE_ARGS = -DCMAKE_CUDA_ARCHITECTURES=$CUDAARCHS -DA_CUDA=ON\n", "[wheel]"], []),
    "wheel over a subfolder": ({"pyproject.toml": BACKEND + 'cmake.source-dir = "a"',
                                "a/CMakeLists.txt": SWITCHED % ""}, ["-DA_CUDA=ON\n", "[wheel]"], []),
    "wheel for cpus": ({"pyproject.toml": BACKEND + 'A_CUDA = "OFF"', "CMakeLists.txt": SWITCHED % ""},
                       ["-DA_CUDA=ON"], ["[wheel]"]),
    "wheel without cuda": ({"setup.py": "setup(ext_modules=[])", "CMakeLists.txt": SWITCHED % ""},
                           ["-DA_CUDA=ON"], ["[wheel]"]),
    "deep folder": ({"pyproject.toml": "[tool.black]", "a/gpu/CMakeLists.txt": "", "a/gpu/k.cu": "",
                     "examples/Makefile": "", "examples/k.cu": ""}, ["cmake -S a/gpu "], []),
    "only sure libraries": ({
        "CMakeLists.txt": 'option(USE_NCCL "" OFF)\n' + SWITCHED % """target_link_libraries(a CUDA::cufft)
if(USE_NCCL)\ntarget_link_libraries(a CUDA::nvjpeg)\nendif()""",
        "a.cu": "#ifdef BIG\n#include <cusolverDn.h>\n#endif\n", "many.cu": "#include <nccl.h>\n",
        "a.h": "#ifndef A\n#define A\n#include <curand.h>\n#endif\n",
        "examples/a.cu": "#include <cudnn.h>\n", "third_party/a.h": "#include <npp.h>\n"},
        ["libraries = cufft, curand\n"], []),
    "tests off": ({"a.cu": "", "CMakeLists.txt": 'include(CTest)\noption(A_BUILD_EXAMPLES "" OFF)'},
                  ["-DBUILD_TESTING=OFF"], ["EXAMPLES"]),
    "tests are all": ({"tests/a.cu": "#include <curand.h>", "CMakeLists.txt": "include(CTest)"},
                      ["curand"], ["BUILD_TESTING"]),
    "usual arch": ({"a.cu": ""}, ["arch = 80 "], []),
    "old arch": ({"a.cu": "int b = __shfl(a, 0);"}, ["arch = 60 "], []),
    "own archs": ({"CMakeLists.txt": "project(a CUDA)\nset(CMAKE_CUDA_ARCHITECTURES 86 120)"},
                  ["version = 12.8", "ARCHITECTURES:STRING="], ["arch ="]),
    "own arch options": ({"CMakeLists.txt": """project(a CUDA)\nset(A_NVCC_ARCHS "" CACHE STRING "")
option(A_ARCH_VOLTA70 "")\noption(A_ARCH_AMPERE80 "")\noption(A_ARCH_ARMV80 "")"""},
                         ["-DA_NVCC_ARCHS=", "-DA_ARCH_AMPERE80=ON"], ["VOLTA", "ARMV"]),
    "endless files": ({"CMakePresets.json": '{"configurePresets": [{"name": "cuda", "inherits": "cuda"}]}',
                       "CMakeLists.txt": 'macro(m)\nm()\nm()\nendmacro()\nm()\nif((("'}, ["cmake -B"], []),
}


@pytest.mark.parametrize("case", AGREEMENTS)
def test_the_recipe_agrees_with_the_project(project, case):
    files, wanted, unwanted = AGREEMENTS[case]
    app = init(project, files)
    recipe = app.recipe.read_text()
    assert [text for text in wanted if text not in recipe] == [], recipe
    assert [text for text in unwanted if text in recipe] == [], recipe
    assert '"cell":"cuda' in app.cudabox("plan", "--github").stdout


@pytest.mark.parametrize("files", [
    {"app/Makefile": "app: app.cu\n\tnvcc -I../common -o $@ $<\n"},
    {"CMakeLists.txt": HEAD + "project(a CUDA)\ninclude_directories(common)\nadd_subdirectory(app)",
     "app/CMakeLists.txt": "add_executable(app app.cu)"}], ids=["make", "cmake"])
def test_a_folder_that_needs_its_parent_gets_it(project, tmp, files):
    write_files(tmp / "whole", {"common/a.h": "", **files})
    app = project("whole/app", seed=False, files={"app.cu": '#include "a.h"\n' + PROGRAM})
    app.recipe.unlink()
    app.cudabox("init", env=no_gpu())
    assert "source = ..\n" in app.recipe.read_text()
    app.seed()
    app.run()
    assert [output_of(path) for path in app.out.rglob("app") if path.is_file()] == ["12.6\n"]


def test_the_home_is_never_taken_for_a_parent(project, tmp):
    write_files(tmp / "home", {"bin/a": ""})
    app = project("home/app", seed=False, files={"Makefile": "BIN = ../bin\n"})
    app.recipe.unlink()
    app.cudabox("init", env={"HOME": tmp / "home"})
    assert "source" not in app.recipe.read_text()


@pytest.mark.parametrize("kind", ["archive", "archive on a server", "repository"])
def test_an_address_becomes_the_pinned_source(project, tmp, serve, kind):
    files = {"Makefile": "app: app.c\n", "app.c": "int main() { return 0; }\n"}
    write_files(tmp / "packed/a-1.0", files)
    address = shutil.make_archive(tmp / "served/a-1.0", "gztar", tmp / "packed")
    pin = "sha256 = " + output_of("sha256sum", address).split()[0]
    if kind == "archive on a server":
        address = f"{serve(tmp / 'served')}/a-1.0.tar.gz"
    if kind == "repository":
        commit(tmp / "a;b", files)
        address = f"file://{tmp}/a;b"
        pin = "rev = " + output_of("git", "rev-parse", "HEAD", cwd=tmp / "a;b")
    app = project(seed=False)
    assert "is there already" in app.cudabox("init", address, status=2).stderr
    app.recipe.unlink()
    app.cudabox("init", address)
    assert address in app.recipe.read_text() and pin in app.recipe.read_text()
    app.seed()
    app.run()
    assert (app.out / "app").exists()


def test_an_address_with_nothing_there_leaves_no_recipe(project, tmp, serve):
    app = project(seed=False)
    app.recipe.unlink()
    assert "a.tar.gz" in app.cudabox("init", f"{serve(tmp)}/a.tar.gz", status=2).stderr
    assert not app.recipe.exists()


def test_an_empty_submodule_is_only_mentioned(project, tmp):
    commit(tmp / "inner", {"a": ""})
    app = project(seed=False)
    app.recipe.unlink()
    commit(app.dir, {"Makefile": ""})
    git(app.dir, "submodule", "add", "-q", tmp / "inner", "third")
    git(app.dir, "submodule", "deinit", "-f", "third")
    assert "nothing of them: third" in app.cudabox("init").stderr
