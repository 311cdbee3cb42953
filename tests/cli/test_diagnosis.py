"""Every rule of profiles/failures/, on what the real tool prints, and `shell --failed`."""
import re

import pytest

from harness.driver import mock_driver, no_gpu
from harness.paths import ROOT
from harness.profiles import profile_text
from harness.project import KERNEL

CUDA = {"cuda": "12.6"}
CUDA_13 = {"cuda": "13.0"}
CMAKE = {"host": {"tools": "cmake, ninja"}}
PYTHON = {"host": {"python": "3.12"}}
GIT = {"host": {"tools": "git"}}
MESON = {"host": {"tools": "meson, ninja"}}
CLEAN = {"clean": "yes"}


def c(source, command="gcc a.c", **sections):
    return {"files": {"a.c": source}, "build": command, **sections}


def cu(source, flags="", **sections):
    return {"files": {"a.cu": source}, "build": f"nvcc -c a.cu {flags}", **CUDA, **sections}


def include(header, **sections):
    return c(f"#include <{header}>\n", **sections)


def link(library, **sections):
    return c("int main() {}", f"gcc a.c -l{library}", **sections)


def cmake(body, languages="NONE", **sections):
    text = f"cmake_minimum_required(VERSION 3.20)\nproject(a {languages})\n{body}\n"
    return {"files": {"CMakeLists.txt": text, "a.c": ""}, "build": "cmake -B b -G Ninja", **CMAKE,
            **sections}


def autoconf(check):
    return {"files": {"configure.ac": f"AC_INIT([a], [1])\n{check}\n"},
            "build": "autoconf; ./configure", "host": {"tools": "autoconf, automake, libtool"}}


def cuda_error(name, **sections):
    """The words are the real runtime's; only a GPU could make it say them unasked."""
    source = f'#include <cuda_runtime.h>\n#include <stdio.h>\nint main() {{ printf("error: %s\\n", ' \
             f"cudaGetErrorString({name})); return 1; }}"
    return {"files": {"a.c": source}, "build": "nvcc a.c", **CUDA,
            "test": {"run": "./a.out", "gpu": "yes"}, **sections}


def prints(text, **sections):
    """For tools and states that cannot be had here: their words, from public reports."""
    return {"files": {"text": text}, "build": "cat text; false", **sections}


def fetch_content(how):
    return cmake(f"include(FetchContent)\nFetchContent_Declare(fmt {how})\n"
                 "FetchContent_MakeAvailable(fmt)", host={"tools": "cmake, git, ninja"})


VERSIONED = "echo 'NAME { f; };' >map; echo 'void f() {}' | gcc -shared -xc - -o libv.so " \
            "-Wl,--version-script=map; gcc a.c -L. -lv; sed -i 's/.*/OTHER { f; };/' map; " \
            "echo 'void f() {}' | gcc -shared -xc - -o libv.so -Wl,--version-script=map; " \
            "LD_LIBRARY_PATH=. ./a.out"
CALLS_F = "void f(); int main() { f(); }"

# Rule -> cases: the recipe's sections, and a pattern for the advice.
CASES = {
    "full disk": [({"build": "echo >/dev/full"}, r"file system that holds /\S+ is full")],
    "too many processes": [],  # tests/faults/test_bombs.py
    "memory": [
        (c("int main() {}", "(ulimit -v 60000; echo '#include <regex>' | g++ -xc++ -c -)"), "-j 1"),
        # Its output is a pipe that nobody reads, so cicc cannot end before it is killed.
        (cu(KERNEL, build="mkfifo a.ptx; nvcc -ptx a.cu & until kill -9 $(grep -l ^cicc /proc/*/comm | "
                          "cut -d/ -f3) 2>/dev/null; do :; done; wait $!"),
         r"the largest took \d+ MB\.\nRun with -j 1")],
    "binary too large": [({**CUDA, "build": "nvcc -c k.cu; gcc -no-pie -fno-pic a.c", "files": {
        "k.cu": KERNEL, "a.c": "char a[2000000000], b[2000000000], c[2000000000];\n"
                               "int main() { return a[1] + b[1] + c[1]; }"}},
        r"device code: sm_50 [\d.]+ kB, compute_50")],
    "builder's processor": [(c("int main() { __builtin_trap(); }", "gcc a.c; ./a.out; true"),
                             "another -march")],
    "arch not in this toolkit": [(cu("", "-arch=sm_35"), "sm_35.* CUDA 10.2 to 11.8 has it"),
                                 (cu("", "-gencode arch=compute_20,code=sm_20"), "no CUDA release")],
    "no arch for torch": [(prints("Traceback (most recent call last):\n    arch_list[-1] += '+PTX'\n"
                                  "IndexError: list index out of range\n",
                                  cuda={"version": "12.6", "arch": "none"}), r"arch = 80\+ptx")],
    "no kernel for this card": [
        (cuda_error("cudaErrorNoKernelImageForDevice"), "Add 80 to 'arch'"),
        (cuda_error("cudaErrorNoKernelImageForDevice", cuda={"version": "12.6", "arch": "80+ptx"}),
         "The recipe has arch 80, so"),
        (cuda_error("cudaErrorNoKernelImageForDevice", driver={"arch": 120}), "CUDA 12.8 to .* has sm_120")],
    "PTX too new": [(cuda_error("cudaErrorUnsupportedPtxVersion"),
                     "from CUDA 12.6, .* up to CUDA 12.4")],
    "prebuilt PTX too new": [(cuda_error("cudaErrorUnsupportedPtxVersion", driver={"cuda": "12.6"}),
                              "not from the recipe's toolkit")],
    "driver needs a newer glibc": [(cuda_error("cudaFree(0)", driver={"flags": ["-lc"]}),
                                    r"driver needs glibc 2.34, and the box has 2.28")],
    "driver too old": [(cuda_error("cudaErrorInsufficientDriver", driver={"cuda": "11.8"}),
                        "set 'version = 11.8'")],
    "another runtime or driver": [
        (cuda_error("cudaErrorInsufficientDriver", driver={"cuda": cuda}), "enough for the recipe")
        for cuda in ("12.4", "12.6", "13.0")],
    "stub": [({**CUDA, "build": "nvcc a.c; ln -s $CUDA_HOME/lib64/stubs/libcuda.so libcuda.so.1; "
                                "LD_LIBRARY_PATH=. ./a.out",
               "files": cuda_error("cudaFree(0)")["files"]}, "only for linking")],
    "no GPU in this step": [(cuda_error("cudaFree(0)", test="./a.out"), r"\[test\]\n  gpu = yes"),
                            ({"cuda": {"version": "12.6", "arch": "none"}, "build": "nvidia-smi"},
                             r"\[build\]\n  gpu = yes")],
    "no toolkit": [({"build": "nvcc"}, r"\[cuda\]\n  version = "), (cmake("", "CUDA"), "version =")],
    "another toolkit is wanted": [(cmake("find_package(CUDAToolkit 13 REQUIRED)", "C", **CUDA),
                                   "does not accept CUDA 12.6")],
    "another host compiler": [(cu("", "-Xcompiler -U__GNUC__,-D__GNUC__=99", host={"compiler": "gcc 12"}),
                               "compiler = gcc 13")],
    "torch's CUDA": [(prints("RuntimeError: \nThe detected CUDA version (12.6) mismatches the version "
                             "that was used to compile\nPyTorch (11.8). Please make sure to use the "
                             "same CUDA versions.\n", **CUDA), "version = 11.8")],
    "torch's ABI": [({"files": {"a.cpp": "#include <string>\nnamespace c10 { void f(std::string); }\n"
                                         'int main() { c10::f(""); }'}, "build": "g++ a.cpp"},
                     "another C\\+\\+ ABI")],
    "Thrust has moved": [(include("thrust/sort.h", **CUDA_13), "CPATH = .*include/cccl")],
    "the old NVTX is gone": [(link("nvToolsExt", **CUDA_13), "CUDA 12.9 removed")],
    "texture references are gone": [(cu("texture<float, 1> t;"), "version = 11.8")],
    "old runtime calls are gone": [
        (cu("void f() { cudaThreadSynchronize(); }", **CUDA_13), "version = 12.9"),
        (cu("int f(cudaDeviceProp p) { return p.clockRate; }", **CUDA_13), "version = 12.9")],
    "fatbinary's --bin2c-path": [({**CUDA, "build": "fatbinary --bin2c-path=/x"}, "CUDA 10.2")],
    "fatbinary's --image": [({**CUDA_13, "build": "fatbinary --image=profile=sm_80,file=x"},
                             r"\[project cuda13\.\*\]")],
    "an option that this toolkit lacks": [(cu("", "-fPIC"), "no option -fPIC .* -Xcompiler")],
    "add libraries": [
        (cu("#include <cusparse.h>"), r"\[cuda\]\n  libraries = cusparse$"),
        (link("cublas", cuda={"version": "12.6", "libraries": "cuobjdump"}),
         "libraries = cuobjdump, cublas$"),
        (cmake("find_package(CUDAToolkit)\nadd_library(a a.c)\n"
               "target_link_libraries(a CUDA::cufft)", "C", **CUDA), "libraries = cufft$"),
        (cmake("find_library(CUDA_CUDNN_LIBRARY cudnn)\nadd_library(a SHARED a.c)\n"
               "target_link_libraries(a ${CUDA_CUDNN_LIBRARY})", "C", **CUDA), "libraries = cudnn$"),
        ({**CUDA, "build": "cuobjdump"}, "libraries = cuobjdump$"),
        ({**CUDA, "build": "cu++filt"}, "libraries = cuxxfilt$"),
        (cu("#include <cutensor.h>"), "libraries = cutensor$"),
        (cmake("find_package(CUDAToolkit)\nadd_library(a a.c)\n"
               "target_link_libraries(a CUDA::cublas_static)", "C", **CUDA), "= cublas-static$"),
        (link("curand_static", cuda={"version": "12.6", "libraries": "curand"}),
         "libraries = curand, curand-static$")],
    "a library that the source lacked": [(cmake(
        "add_library(a a.c)\ntarget_link_libraries(a CUDA::cudla)", "C", **CUDA), "CUDA::cudla")],
    "the toolkit's headers are not on the path": [(include("cuda.h", **CUDA), "CPATH = ")],
    "the toolkit's libraries are not on the path": [(link("cudart", **CUDA), "LIBRARY_PATH = ")],
    "a clean box has no tools": [({"test": {**CLEAN, "run": "gcc"}}, "drop 'clean = yes'")],
    "a library that is not among the outputs": [(c(CALLS_F, "echo 'void f() {}' | gcc -shared -xc - "
        "-o /tmp/libv.so; gcc -o /out/a a.c -L/tmp -lv", test={**CLEAN, "run": "/out/a"}), "libv.so is not")],
    "fortran": [(cmake("", "Fortran"), "languages = fortran")],
    "python": [(include("Python.h"), "python = 3.12"), ({"build": "python3 x"}, "python = 3.12")],
    "add tools": [({"build": "cmake ."}, "tools = cmake$"),
                  ({"build": "make", "files": {"Makefile": "a:\n\tbison x\n"}, **GIT},
                   "tools = git, bison$"),
                  ({"build": "chmod +x s; ./s", "files": {"s": "#!/usr/bin/env perl\n"}},
                   "tools = perl$"),
                  (cmake("", host={"tools": "cmake"}), "tools = cmake, ninja$")],
    "add packages": [(include("zlib.h"), "packages = zlib$"), (link("fftw3"), "packages = fftw$"),
                     (autoconf("AC_CHECK_HEADER([gmp.h], [], [AC_MSG_ERROR([no])])"), "= gmp$"),
                     (autoconf("AC_CHECK_LIB([png], [f], [], [AC_MSG_ERROR([no])])"), "= libpng$"),
                     (cmake("find_package(Eigen3 REQUIRED)"), "packages = eigen$"),
                     ({**MESON, "build": "meson setup b", "files": {
                         "meson.build": "project('a', 'c')\ndependency('libcurl')"}}, "= libcurl$")],
    "add pip": [(include("torch/extension.h"), "pip = torch$")],
    "a C++ standard that nvcc lacks": [(cu(KERNEL, "-std=c++23"), "CUDA 12.6 has no C..23")],
    "a host compiler that the project names": [(cu(KERNEL, "-ccbin /usr/bin/gcc-6"), "-ccbin g")],
    "clang": [({"build": "clang a.c"}, "compiler = clang")],
    "a no-break space": [(c("int main() {}", command.replace("_", "\u00a0")), "Type a plain space")
                         for command in ("gcc_a.c", "gcc a.c_-o a", "gcc -O2 -Wall_-c a.c")],
    "a program that no rule knows": [({"build": "frobnicate"}, "lacks the program frobnicate")],
    "the backend asks for more": [],  # test_wheel.py
    "a false abi3 tag": [],  # test_wheel.py
    "a false platform tag": [],  # test_wheel.py
    "a library to bundle that is not found": [],  # test_wheel.py
    "a requirement of the wheel that is not pinned": [],  # test_wheel.py
    "a library of a package that is not named": [],  # test_bundling.py
    "a library that the wheel lacks": [],  # tests/matrix/test_bundling.py
    "a module that the wheel does not require": [],  # test_wheel.py
    "a part that the wheel lacks": [],  # test_wheel.py
    "a renamed wheel looks itself up": [],  # test_wheel_keys.py
    "abi3 on a free-threaded Python": [],  # test_wheel_keys.py
    "a module for the test": [({**PYTHON, "test": "python -m pytest"}, r"\[test\]\n  pip = pytest")],
    "a module": [({**PYTHON, "build": "python -c 'import numpy'"}, r"\[host\]\n  pip = numpy")],
    "built for a newer glibc": [(c(CALLS_F, VERSIONED.replace("NAME", "GLIBC_2.99")), "its 2.28")],
    "a wheel loads what was built for a newer libstdc++": [],  # test_wheel.py
    "built for a newer libstdc++": [(c(CALLS_F, VERSIONED.replace("NAME", "GLIBCXX_3.4.99")),
                                     "cxx_runtime = full")],
    "git in the build": [
        ({**GIT, "build": "git clone https://me:hunter2@host.invalid/fmt.git"},
         r"\[fetch fmt\]\n  source = https://host.invalid/fmt.git\n"),
        (fetch_content("GIT_REPOSITORY https://host.invalid/fmt.git"), r"\[fetch fmt\]")],
    "pip in the build": [({**PYTHON, "build": "pip install --retries 0 'cython>=3'"},
                          "pip = cython>=3")],
    "Bazel in the build": [],  # tests/matrix/test_examples.py
    "Meson in the build": [({**MESON, "build": "meson setup b", "files": {
            "meson.build": "project('a')\nsubproject('fmt')",
            "subprojects/fmt.wrap": "[wrap-file]\nsource_url = https://host.invalid/fmt-1.zip\n"
                                    "source_filename = f.zip\nsource_hash = 0\n"}},
        "path = subprojects/fmt")],
    "a download in the build": [(fetch_content("URL https://host.invalid/fmt/archive/v1.zip"),
                                 r"\[fetch fmt\]\n  source = https://host.invalid/fmt/archive/v1")],
    "something else on the network": [({"build": ": </dev/tcp/host.invalid/80"}, "'prefetch'")],
    "an unknown certificate": [],  # tests/matrix/test_certificates.py
    "git without a checkout": [({**GIT, "build": "git describe"}, "build from a clone")],
}


def test_every_rule_has_a_case():
    rules = re.findall(r"^\[(?!missing )(.*)\]$", profile_text("failures"), re.M)
    elsewhere = "".join(path.read_text() for path in ROOT.glob("tests/*/test_cures_*.py"))
    assert len(rules) == len(set(rules)) and set(CASES) <= set(rules)
    assert not [rule for rule in rules if rule not in CASES and f'"{rule}"' not in elsewhere]


def test_no_rule_spells_the_section_of_a_key():
    """A placeholder names it, and for the very key that stands beside it."""
    rules = profile_text("failures").replace("\n\t", "\n").replace("{driver's cuda}", "X")
    in_sentence = re.findall(r"'(\w+)( = [^']*)?'(?: step)?\sin\s\[(.*?)]", rules)
    above_key = re.findall(r"  \[(?!fetch )(.*)]\n  (\w+)( = )", rules)
    mentions = in_sentence + [(key, value, heading) for heading, key, value in above_key]
    assert in_sentence and above_key
    own_placeholders = {"gpu": "{section to set the step's gpu}", "patches": "{section for CUDA 13's patches}"}
    for key, value, heading in mentions:
        if heading != own_placeholders.get(key):
            assert re.fullmatch(rf"{{section {'to set' if value else 'of'} [a-z]+\.{key}}}", heading), key


def failure_of(app, **options):
    [cell] = app.json("run", "-j2", status=None, **options)["cells"]
    assert cell["error"], "it did not fail"
    return cell["error"]


@pytest.fixture
def cure_for(project, tmp):
    def run(driver=None, **sections):
        uses_gpu = isinstance(sections.get("test"), dict) and "gpu" in sections["test"]
        env = mock_driver(tmp / "driver", **driver or {}) if uses_gpu else no_gpu()
        return failure_of(project(**sections), env=env).partition("\n")[2]
    return run


@pytest.mark.parametrize("sections, advice", [
    pytest.param(*case, id=f"{rule}-{index}")
    for rule, cases in CASES.items() for index, case in enumerate(cases)])
def test_a_failure_ends_with_its_cure(cure_for, sections, advice):
    assert re.search(advice, cure_for(**sections))


@pytest.mark.parametrize("words, sections, setting, advice", [
    ("driver is a stub library", {"build": "true", "test": {"run": "cat text; false", "gpu": "yes"}},
     "gpu =", "in place of the driver"),
    ("unsupported GNU version", CUDA, "compiler =", "the project gives it another"),
    ("version `GLIBCXX_3.4.99' not found", {"host": {"cxx_runtime": "full"}}, "cxx_runtime", "newer 'compiler'"),
    ("ld: cannot find -lnvToolsExt", {"cuda": {"version": "13.0", "libraries": "nvtx"}}, "libraries =", "removed"),
    ("a.c:1: fatal error: cuda.h: No such file or directory",
     {**CUDA, "env": {"CPATH": "/x:$CUDA_HOME/include"}}, "CPATH", "^$"),
    ("ld: cannot find -lcudart", {**CUDA, "env": {"LIBRARY_PATH": "$CUDA_HOME/lib64:$LIBRARY_PATH"}},
     "LIBRARY_PATH", "^$"),
    ("No module named 'six'", {**PYTHON, "build": "true", "test": {"run": "cat text; false", "pip": "six"}},
     "pip =", "may have another"),
    ("Error downloading", {"build": {"prefetch": "true", "build": "cat text; false"}}, "prefetch =", "did not leave"),
], ids=lambda value: value if isinstance(value, str) and " " not in value else "")
def test_no_cure_advises_what_the_recipe_says(cure_for, words, sections, setting, advice):
    cure = cure_for(**prints(words + "\n", **sections))
    assert setting not in cure and re.search(advice, cure)


@pytest.mark.parametrize("words, extra, advice", [
    ("ld: cannot find -lcurand_static", "[cuda *-gcc*]\narch = 80\nlibraries =\n", "  [cuda *-gcc*]\n  libraries"),
    ("ld: cannot find -lcurand_static", "[cuda *-gcc*]\narch = 80\n", "  [cuda]\n  libraries"),
    ("ld: cannot find -lcudart", "[env cuda*]\nLIBRARY_PATH = /x\n", "  [env cuda*]\n  LIBRARY_PATH"),
    ("version `GLIBC_2.99' not found", "[host cuda*]\nglibc = 2.28\n", "'glibc' in [host cuda*]"),
    ("driver is a stub library", "[build cuda*]\ngpu = no\n", "'gpu = yes' in [build cuda*]"),
], ids=["list", "another key", "variable", "in a sentence", "the step's"])
def test_a_cure_names_the_section_that_the_cell_takes_the_key_from(cure_for, words, extra, advice):
    assert advice in cure_for(**prints(words + "\n", extra=extra, **CUDA))


@pytest.mark.parametrize("sections, extra, cure", [
    ({}, "[build gcc*]\nbuild =\n", "  [build gcc*]\n  build = make"),
    ({"cuda": "13.0"}, "[cuda *-gcc*]\nlibraries = nvprof\n",
     "'libraries' in [cuda *-gcc*], or change 'version' in [cuda]"),
    ({"host": {"python": "3.12"}}, "[wheel gcc*]\ndir = absent\n", "'dir' in [wheel gcc*] names"),
    (c("int main() {}", "gcc -o /out/a a.c", **CUDA), "[cuda cuda*]\narch = 80\n",
     "'gpu = yes' in [build].\nIf no GPU code is meant, set 'arch = none' in [cuda cuda*]"),
    ({"test": "true"}, "[test gcc*]\ngpu = yes\n", "'gpu = auto' in [test gcc*]"),
], ids=["no command", "objection", "wheel's folder", "audit", "test without a GPU"])
def test_a_refusal_names_the_section_that_the_cell_takes_the_key_from(project, sections, extra, cure):
    refused = project(extra=extra, **sections).cudabox("run", status=None, env=no_gpu())
    assert refused.returncode and cure in re.sub(r"\n {3,}", "\n", refused.stderr)


def test_a_line_of_the_log_that_looks_like_a_cure_stays_as_it_was_printed(project):
    line = "error: raise 'glibc' in [host]"
    assert failure_of(project(**prints(line + "\n", extra="[host gcc*]\nglibc = 2.28\n"))) == f"build: {line}"


@pytest.mark.parametrize("missing, test_pip, advice", [
    ("cython", "six", r"pip = six\n +cython$"), ("iniconfig", "iniconfig", "^$")], ids=["lacked", "listed"])
def test_pip_in_a_test_is_advised_by_the_missing_package(cure_for, missing, test_pip, advice):
    cure = cure_for(**prints(f"ERROR: No matching distribution found for {missing}\n", build="true",
                             host={"python": "3.12", "pip": "six"},
                             test={"run": "cat text; false", "pip": test_pip}))
    assert re.search(advice, cure)


def test_a_cure_keeps_an_axis_in_a_list(cure_for):
    cure = cure_for(**prints("ld: cannot find -lcurand_static\n", matrix={"tool": "cuobjdump"},
                             cuda={"version": "12.6", "libraries": "${tool}"}))
    assert cure.endswith("libraries = ${tool}, curand-static")


@pytest.mark.parametrize("versions", ["13.0, 12.9, 12.6", "12.6, 12.9, 13.0"])
def test_a_cure_replaces_only_the_version_that_failed(project, versions):
    app = project(**cu("void f() { cudaThreadSynchronize(); }", cuda=versions))
    [cell] = app.json("run", "--only", "cuda13*", status=1)["cells"]
    [(setting, section)] = re.findall(r"'(version = .*?)' in (\[.*?])", cell["error"])
    app.recipe.write_text(f"{app.recipe.read_text()}{section}\n{setting}\n")
    assert sorted(cell["name"][:8] for cell in app.json("plan")["cells"]) == ["cuda12.6", "cuda12.9"]


@pytest.mark.parametrize("sections", [
    c("int main() { return oops; }", "git describe || cmake || true; gcc a.c"),
    c('#error "cannot find -lcublas" is only text here\n', **CUDA),
    c(CALLS_F),
    include("own_header.h"),
    cu("void f() { no_such_call(); }"),
    cmake("message(FATAL_ERROR \"The project's own complaint\")"),
], ids=["after noise", "quoted", "link", "header", "nvcc", "cmake"])
def test_an_ordinary_error_gets_no_hint(project, sections):
    assert "\n" not in failure_of(project(**sections))


def test_shell_failed_enters_the_tree_that_was_left(project):
    app = project(build="echo half >made; echo >/out/kept; test -e fixed")
    assert "to look    cudabox shell --failed\n" in app.run(status=1)
    assert app.shell("cat made; ls /out", "--failed") == "half\nkept\n"
    assert not (app.dir / "made").exists()
    (app.dir / "fixed").touch()
    app.run()
    assert "no failed build" in app.cudabox("shell", "--failed", status=2).stderr
