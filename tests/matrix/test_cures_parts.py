"""`run --fix` brings what the box lacks: each case fails with the real tool, and then passes."""
import re

import pytest

from harness.driver import no_gpu
from harness.profiles import items, profile
from harness.project import KERNEL, output_of

MAIN = "int main() { return 0; }\n"
# A recipe that installs nothing would get a fix for that too.
INSTALL = "cp a.* /out"
PYTHON = {"python": "3.12"}


def make(source, command, **sections):
    return {"files": {"a.cpp": source + MAIN}, "build": {"build": command, "install": INSTALL}, **sections}


def cmake(body, languages="C", host=None, **sections):
    text = f"cmake_minimum_required(VERSION 3.20)\nproject(a {languages})\n{body}\n"
    return {"files": {"CMakeLists.txt": text, "a.c": MAIN}, "host": {"tools": "cmake, ninja", **(host or {})},
            "build": {"configure": "cmake -B b -G Ninja", "build": "cmake --build b", "install": INSTALL}, **sections}


def meson(body):
    return {"files": {"meson.build": f"project('a', 'c')\n{body}\n"}, "host": {"tools": "meson, ninja"},
            "build": "meson setup b"}


def autoconf(check):
    return {"files": {"configure.ac": f"AC_INIT([a], [1])\n{check}\n"}, "build": "autoreconf; ./configure",
            "host": {"tools": "autoconf, automake, libtool"}}


def wheel(first_line="", options="", **sections):
    return {"build": None, "wheel": {}, **sections, "files": {
        "own.py": "",
        "setup.py": f"{first_line}\nfrom setuptools import setup\n"
                    f"setup(name='own', version='1', py_modules=['own'], {options})\n"}}


def links(targets):
    return f"add_executable(a a.c)\ntarget_link_libraries(a {targets})"


def fixes_of(app):
    """The edits of each fix that a run ends with, once it has passed."""
    return [fix["edits"] for fix in app.json("run", "--fix")["fix"]["applied"]]


def failure_of(app):
    [cell] = app.json("run", status=1)["cells"]
    return cell["error"]


NO_GPU_CODE = {"version": "12.6", "arch": "none"}
ZLIB = ["[host] packages += zlib"]

# Rule -> cases: the recipe's sections, and the edits of the one fix that mends it.
CASES = {
    "add libraries": [
        (make("", "nvcc a.cpp -lnvrtc -lz -lgmp", cuda=NO_GPU_CODE),
         ["[cuda] libraries += nvrtc", *ZLIB, "[host] packages += gmp"]),
        (make("", "nvcc a.cpp /usr/local/cuda/lib64/libnvrtc.so", cuda=NO_GPU_CODE), ["[cuda] libraries += nvrtc"]),
        (cmake("find_package(CUDAToolkit)\n" + links("CUDA::nvrtc") + "\nadd_executable(b a.c)\n"
               "target_link_libraries(b CUDA::nvml)", cuda=NO_GPU_CODE),
         ["[cuda] libraries += nvrtc", "[cuda] libraries += nvml"])],
    "the toolkit's headers are not on the path": [
        (make("#include <cuda.h>\n", "g++ a.cpp", cuda=NO_GPU_CODE), ["[env] CPATH += $CUDA_HOME/include"])],
    "the toolkit's libraries are not on the path": [
        (make("", "g++ a.cpp -lcudart -lcuda", cuda=NO_GPU_CODE),
         ["[env] LIBRARY_PATH += $CUDA_HOME/lib64:$LIBRARY_PATH"])],
    "fortran": [(cmake("", "Fortran"), ["[host] languages += fortran"])],
    "python": [(cmake("find_package(Python3 REQUIRED)"), ["[host] python = 3.12"])],
    "a Python that the project names": [({"build": "env python3.11 -V"}, ["[host] python = 3.11"])],
    "a module that Python 3.12 dropped": [(wheel("import imp"), ["[host] python = 3.11"])],
    "a host compiler that the project names": [
        ({"files": {"a.cu": KERNEL}, "cuda": "12.6", "build": "nvcc -c a.cu -ccbin /usr/bin/gcc-6"},
         ["[env] NVCC_APPEND_FLAGS += -ccbin g++"])],
    "clang": [(make("", "clang++ a.cpp", cuda=NO_GPU_CODE), ["[host] compiler = clang 17"])],
    "another major version of Eigen": [
        (cmake("find_package(Eigen3 3.3 REQUIRED NO_MODULE)", host={"packages": "eigen"}),
         ["[host] packages += eigen 3.*"])],
    "Eigen's headers are not on the path": [
        (make("#include <Eigen/Core>\n", "g++ -E a.cpp -o a.ii", host={"packages": "eigen"}),
         ["[env] CPATH += /opt/cudabox/packages/include/eigen3"])],
    "add tools": [
        (cmake("find_package(BISON REQUIRED)"), ["[host] tools += bison"]),
        (cmake("find_program(PARSER bison REQUIRED)"), ["[host] tools += bison"]),
        (meson("find_program('bison')"), ["[host] tools += bison"])],
    "add packages": [
        (make("#include <cuda_gl_interop.h>\n", "nvcc a.cpp -lGL", cuda=NO_GPU_CODE),
         ["[host] packages += libgl-devel"]),
        (make("#include <X11/Xlib.h>\n", "g++ a.cpp -lX11"),
         ["[host] packages += xorg-libx11", "[host] packages += xorg-xorgproto"]),
        (cmake("find_package(OpenGL REQUIRED COMPONENTS OpenGL EGL GLX)"),
         [f"[host] packages += lib{name}-devel" for name in ("gl", "opengl", "egl")]),
        (cmake("find_package(PkgConfig)\npkg_check_modules(A REQUIRED zlib gmp)"), [*ZLIB, "[host] packages += gmp"]),
        (cmake("find_package(OpenMP REQUIRED)\n" + links("OpenMP::OpenMP_C"),
               host={"compiler": "clang 17"}, cuda=NO_GPU_CODE), ["[host] packages += llvm-openmp"]),
        (cmake("find_package(ZLIB)\n" + links("ZLIB::ZLIB")), ZLIB),
        (cmake("find_library(ZLIB_LIBRARY z)\n" + links("${ZLIB_LIBRARY}")), ZLIB),
        (cmake("find_path(PLACE zlib.h REQUIRED)"), ZLIB),
        (cmake("find_package(ZLIB)\nif(NOT ZLIB_FOUND)\nmessage(FATAL_ERROR \"Cannot find zlib.\")\nendif()"), ZLIB),
        (cmake("include(CheckIncludeFile)\ncheck_include_file(zlib.h HAS)\nif(NOT HAS)\n"
               "message(FATAL_ERROR \"Please install the compression library\")\nendif()"), ZLIB),
        (meson("meson.get_compiler('c').has_header('zlib.h', required: true)"), ZLIB),
        (autoconf("AC_CHECK_LIB([z], [crc32], [], [AC_MSG_ERROR([no])])"), ZLIB)],
    "add pip": [
        (wheel("import pkg_resources", host={"pip": "setuptools"}), ["[host] pip += setuptools<81"]),
        ({"host": PYTHON, "build": "python -c 'import yaml'"}, ["[host] pip += pyyaml"]),
        ({"host": PYTHON, "test": "python -c 'import six'"}, ["[test] pip += six"]),
        (cmake("find_package(Python3 REQUIRED COMPONENTS Interpreter NumPy)", host=PYTHON), ["[host] pip += numpy"]),
        (cmake("find_package(pybind11 CONFIG REQUIRED)", "CXX", host=PYTHON), ["[host] pip += pybind11"])],
    "the macros of pkg-config": [(autoconf("PKG_PROG_PKG_CONFIG([0.9])"), ["[host] tools += pkg-config"])],
    "the macros of the Autoconf Archive": [
        (autoconf("AX_APPEND_FLAG([-O2])"), ["[host] tools += autoconf-archive"])],
    "add by name": [
        ({"build": "tree --version"}, ["[host] tools += tree"]),
        (cmake("find_package(PkgConfig)\npkg_check_modules(A REQUIRED ogg)"), ["[host] packages += libogg"])],
    "the backend asks for more": [
        ({**wheel(), "build": r"printf '[options]\nsetup_requires=\n six>=1,<9\n iniconfig' >setup.cfg"},
         ["[host] pip += six>=1,<9, iniconfig"])],
}


@pytest.mark.parametrize("sections, edits", [
    pytest.param(*case, id=f"{rule}-{index}") for rule, cases in CASES.items() for index, case in enumerate(cases)])
def test_one_fix_brings_what_is_missing(project, sections, edits):
    assert [sorted(fix) for fix in fixes_of(project(**sections))] == [sorted(edits)]


def test_the_advice_names_all_that_the_fix_adds(project):
    app = project(**make("", "nvcc a.cpp -lnvrtc -lz -lgmp", cuda=NO_GPU_CODE, host={"packages": "fmt"}))
    assert failure_of(app).endswith(
        "The box lacks -lnvrtc, -lz, -lgmp. Add nvrtc, zlib, gmp to the recipe:\n"
        "  [cuda]\n  libraries = nvrtc\n  [host]\n  packages = fmt, zlib, gmp")


@pytest.mark.parametrize("body", ["find_package(CURL REQUIRED)", links("CURL::libcurl")], ids=["package", "target"])
def test_a_library_does_not_bring_the_program_of_its_name(project, body):
    assert failure_of(project(**cmake(body))).endswith("Add libcurl to the recipe:\n  [host]\n  packages = libcurl")


@pytest.mark.parametrize("optional", [
    "find_package(ZLIB)", "find_package(fmt)", "find_package(fmt CONFIG)",
    "find_package(PkgConfig)\npkg_check_modules(A zlib)",
    "include(CheckIncludeFile)\ncheck_include_file(zlib.h HAS)",
], ids=["module", "no module", "config", "pkg-config", "header"])
def test_what_cmake_can_do_without_is_not_blamed(project, optional):
    app = project(**cmake(f"message(SEND_ERROR \"Wrong\")\n{optional}\nmessage(FATAL_ERROR \"Also wrong\")"))
    assert "\n" not in failure_of(app)


@pytest.mark.parametrize("sections", [
    {"host": PYTHON, "build": "python -c 'import iniconfig'"},
    {"test": "tree"},
    cmake(links("ogg::ogg")),
    make("#include <ogg.h>\n", "g++ a.cpp"),
], ids=["a module", "a test's program", "a target", "a header"])
def test_other_names_are_not_guessed_at(project, sections):
    app = project(**sections)
    assert app.json("run", "--fix", status=1)["fix"] == {"rounds": 1, "applied": []}


@pytest.mark.parametrize("sections, edit", [
    ({"test": {"run": "gcc --version", "clean": "yes"}}, "[test] clean = no"),
    (cmake(links("CUDA::cudla"), cuda=NO_GPU_CODE), "[cuda] from = nvidia"),
], ids=["a clean box has no tools", "a library that the source lacked"])
def test_a_change_that_is_the_users_to_make_is_proposed(project, sections, edit):
    assert re.search(rf"proposed +{re.escape(edit)}\n", project(**sections).run("--fix", status=1))


def test_the_advice_replaces_a_requirement_of_the_same_name(project):
    app = project(**wheel("import pkg_resources", host={"pip": "setuptools>=82"}))
    assert failure_of(app).endswith("pip = setuptools<81")


def test_a_wrong_guess_is_taken_back(project):
    app = project(build="frobnicate")
    before = app.recipe.read_text()
    assert "--fix has tried that, and taken it back" in app.run("--fix", status=1)
    assert app.recipe.read_text() == before


def test_maturin_gets_rust(project):
    """The rule is "a backend that would download Rust"."""
    app = project(build=None, wheel={}, host=PYTHON, files={
        "pyproject.toml": '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"\n'
                          '[project]\nname = "own"\nversion = "1"\n[tool.maturin]\nbindings = "bin"\n',
        "Cargo.toml": '[package]\nname = "own"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/main.rs": "fn main() {}\n"})
    assert fixes_of(app) == [["[host] tools += rust"]]


def test_a_crate_with_a_kernel_builds_with_no_recipe(project):
    app = project(seed=False, files={
        "Cargo.toml": '[package]\nname = "own"\nversion = "1.0.0"\nedition = "2021"\n',
        "k.cu": KERNEL + 'extern "C" int answer() { return 42; }',
        "build.rs": """fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            let library = format!("{out}/libk.a");
            let mut nvcc = std::process::Command::new("nvcc");
            assert!(nvcc.args(["-lib", "-Xcompiler=-fPIC", "k.cu", "-o", &library]).status().unwrap().success());
            println!("cargo:rustc-link-search={out}\\ncargo:rustc-link-search=/usr/local/cuda/lib64");
            for name in ["k", "cudart_static", "stdc++"] { println!("cargo:rustc-link-lib={name}"); }
        }""",
        "src/main.rs": 'extern "C" { fn answer() -> i32; }\nfn main() { println!("{}", unsafe { answer() }); }\n'})
    app.recipe.unlink()
    app.run("--fix", env=no_gpu())
    assert output_of(app.out / "own") == "42\n"


NVRTC_USER = r"""#include <nvrtc.h>
#include <cstdio>
int main(int count, char **options) {
    static char log[9999];
    nvrtcProgram program;
    nvrtcCreateProgram(&program, "#include <cuda_fp16.h>\n", "k.cu", 0, 0, 0);
    int result = nvrtcCompileProgram(program, count - 1, options + 1);
    nvrtcGetProgramLog(program, log);
    std::puts(log);
    return result;
}
"""


def nvrtc_user(project, **test):
    return project(files={"a.cpp": NVRTC_USER}, cuda={**NO_GPU_CODE, "libraries": "nvrtc"}, test=test,
                   build={"build": "nvcc a.cpp -lnvrtc -o /out/a", "install": "true"})


def test_headers_for_nvrtc_can_be_shipped_as_advised(project):
    """The rule is "headers that NVRTC wants while the program runs"."""
    app = nvrtc_user(project, run="/out/a -I/usr/local/cuda/include", clean="yes")
    [command] = re.findall(r"^  (cp .*)", failure_of(app), re.M)
    app.edit("install = true", f"install = {command}")
    app.edit("-I/usr/local/cuda/include", "-I/out/include")
    app.run()


def test_nvrtc_can_be_told_where_the_headers_are(project):
    """The rule is "NVRTC is not told where the headers are"."""
    app = nvrtc_user(project, run="/out/a")
    assert "Give it -I with $CUDA_HOME/include" in failure_of(app)
    app.edit("run = /out/a", "run = /out/a -I$CUDA_HOME/include")
    app.run()


@pytest.mark.parametrize("table", ["tools", "packages", "pip"])
def test_each_glob_of_a_table_is_in_a_form_that_a_log_can_give(table):
    globs = [glob for value in profile("failures")[f"add {table}"].values() for glob in items(value)]
    form = r"<\S+>|-l\S+|lib\S+\.so|the (program|package|module) \S+"
    assert globs and not [glob for glob in globs if not re.fullmatch(form, glob)]


def test_a_folder_is_added_to_a_path_that_the_recipe_sets(project):
    app = project(**make("#include <cuda.h>\n", "g++ a.cpp", cuda=NO_GPU_CODE, env={"CPATH": "/own"}))
    app.run("--fix")
    assert "CPATH = /own:$CUDA_HOME/include\n" in app.recipe.read_text()
