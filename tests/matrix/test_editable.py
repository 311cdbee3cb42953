"""The editable install that `cudabox build` keeps for a [wheel] recipe."""
import re

import pytest

from harness.daily import Build, dev
from harness.extensions import MODULE
from harness.project import KERNEL, write_files

NATIVE = MODULE % ("int kernel_part(void), c_part(void);", "return PyLong_FromLong(kernel_part() + c_part());")
ASK = "python -c 'import own, own.native; print(own.WORD, own.native.ask())'"
PYPROJECT = """[build-system]
requires = ["%s"]
build-backend = "%s"
[project]
name = "own"
version = "1.0"
scripts = {own-word = "own:main"}
"""
SETUPTOOLS = PYPROJECT % ("setuptools", "setuptools.build_meta")
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(own C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(native MODULE WITH_SOABI native.c kernel.c part.c)
install(TARGETS native DESTINATION own)
"""
PLAIN_SETUP = """from setuptools import Extension, setup
setup(packages=["own"], package_dir={"": "%s"}, package_data={"own": ["*.txt"]},
      ext_modules=[Extension("own.native", ["native.c", "kernel.c", "part.c"], %s)])
"""
NVCC_SETUP = """import subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
class WithNvcc(build_ext):
    def build_extension(self, extension):
        subprocess.check_call(["nvcc", "-Xcompiler", "-fPIC", "-c", "kernel.cu", "-o", "kernel.o"])
        super().build_extension(extension)
setup(packages=["own"], package_data={"own": ["*.txt"]}, cmdclass={"build_ext": WithNvcc}, ext_modules=[
    Extension("own.native", ["native.c", "part.c"], extra_objects=["kernel.o"], libraries=["cudart", "stdc++"],
              library_dirs=["/usr/local/cuda/lib64"])])
"""
CMAKE_SETUP = """import os, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
class WithCMake(build_ext):
    def build_extension(self, extension):
        folder = os.path.abspath(os.path.dirname(self.get_ext_fullpath(extension.name)))
        subprocess.check_call(["cmake", "-GNinja", "-B", self.build_temp, "-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=" + folder])
        subprocess.check_call(["cmake", "--build", self.build_temp])
setup(packages=["own"], ext_modules=[Extension("own.native", [])], cmdclass={"build_ext": WithCMake})
"""
MESON = """project('own', 'c')
python = import('python').find_installation(pure: false)
python.extension_module('native', 'native.c', 'kernel.c', 'part.c', install: true, subdir: 'own')
install_subdir('own', install_dir: python.get_install_dir())
"""
BACKENDS = {
    "setuptools": ("src/own", {"pyproject.toml": SETUPTOOLS, "setup.py": PLAIN_SETUP % ("src", "")}, {}),
    "nvcc": ("own", {"pyproject.toml": SETUPTOOLS, "setup.py": NVCC_SETUP,
                     "kernel.cu": KERNEL + 'extern "C" {\n#include "kernel.c"\n}\n'}, {"cuda": "12.6"}),
    "setup.py with CMake": ("own", {"pyproject.toml": SETUPTOOLS, "setup.py": CMAKE_SETUP, "CMakeLists.txt": CMAKE},
                            {"host": {"tools": "cmake, ninja"}}),
    "scikit-build-core": ("own", {"pyproject.toml": PYPROJECT % ("scikit-build-core", "scikit_build_core.build"),
                                  "CMakeLists.txt": CMAKE}, {}),
    "meson-python": ("own", {"pyproject.toml": PYPROJECT % ("meson-python", "mesonpy"), "meson.build": MESON}, {}),
}


def package(word):
    return f"WORD = {word!r}\ndef main(): print(WORD)\n"


def sources(folder="own"):
    return {f"{folder}/__init__.py": package("one"), "native.c": NATIVE, "value.h": "#define VALUE 1\n",
            "kernel.c": '#include "value.h"\nint kernel_part(void) { return VALUE; }\n',
            "part.c": "int c_part(void) { return 10; }\n"}


def flat(options=""):
    return {**sources(), "pyproject.toml": SETUPTOOLS, "setup.py": PLAIN_SETUP % (".", options)}


class Edit(Build):
    """A build after writing those files. `compiled` goes by the objects' times."""

    def __init__(self, app, files, *arguments, **options):
        before = self.objects(app)
        write_files(app.dir, files)
        super().__init__(app, *arguments, **options)
        self.compiled = sorted(path.name.partition(".")[0] for path, time in self.objects(app).items()
                               if before.get(path) != time)

    @staticmethod
    def objects(app):
        return {path: path.stat().st_mtime_ns for path in app.dir.glob("cudabox-out/dev/*/tree/build/**/*.o")}


def own_files(app):
    return {path for path in app.dir.rglob("*") if not {"cudabox-out", "compile_commands.json"} & set(path.parts)}


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_edit_costs_only_its_own_compile(project, backend):
    folder, files, sections = BACKENDS[backend]
    app = project(build=None, wheel={}, files={**sources(folder), **files}, test=ASK, **sections)
    app.cudabox("lock")
    lock, before = app.lock.read_bytes(), own_files(app)
    assert Edit(app, {}, "--offline", "--locked").compiled == ["kernel", "native", "part"]

    python = Edit(app, {f"{folder}/__init__.py": package("two")}, "--test")
    assert python.steps == ["test"] and "two 11" in python.log
    header = Edit(app, {"value.h": "#define VALUE 2\n"}, "--test")
    assert header.compiled == ["kernel"] and "two 12" in header.log

    write_files(app.dir, {f"{folder}/__init__.py": package("six")})
    assert app.shell(f"{ASK}; cd /; own-word") == "six 12\nsix\n"
    assert Build(app).steps == []
    assert own_files(app) == before and app.lock.read_bytes() == lock

    broken = Edit(app, {"part.c": "oops"}, status=1)
    assert "part.c" in broken.error and not broken.afresh
    assert "No module named" in app.shell(f"{ASK} 2>&1 || true")


def test_files_come_and_go_and_inputs_of_the_build_count(project):
    setup = 'import subprocess\nsubprocess.check_call(["python", "own/generate.py"])\n' + PLAIN_SETUP % (".", "")
    generator = "open('value.h', 'w').write('#define VALUE %d')\n"
    files = {**flat(), "setup.py": setup, "own/generate.py": generator % 1, "own/old.py": "", "own/old.txt": "",
             "tests/__init__.py": "", "README.md": ""}
    del files["value.h"]
    app = project(build=None, wheel={}, files=files)
    Build(app)
    assert Edit(app, {"tests/__init__.py": "a = 1", "README.md": "a", "own/old.py": "b = 1"}).steps == []
    assert Edit(app, {"own/generate.py": generator % 5}).compiled == ["kernel"]

    write_files(app.dir, {"own/new.py": "print('new')", "own/new.txt": "data", "pyproject.toml": SETUPTOOLS.replace(
        "1.0", "2.0").replace("own-word", "renamed"), "own/here.py": "import pathlib\n"
        "print(*sorted(path.name.split('.')[0] for path in pathlib.Path(__file__).resolve().parent.iterdir()))"})
    assert app.shell("python -c 'import own.new'") == "new\n"
    for name in "own/old.py", "own/old.txt":
        (app.dir / name).unlink()
    assert Edit(app, {}).compiled == []
    assert app.shell(f"""{ASK}; renamed; type own-word || python -m own.here
        python -c 'import importlib.metadata as m, importlib.resources as r
print(m.version("own"), r.files("own").joinpath("new.txt").read_text())'""").splitlines() == [
        "one 15", "one", "__init__ generate here native new new", "2.0 data"]


def test_pytest_runs_on_a_flat_layout(project):
    test = "import own.native\ndef test_answer(): assert own.native.ask() == 11\ndef test_main(): own.main()\n"
    app = project(build=None, wheel={}, files={**flat(), "tests/test_own.py": test, "tests/__init__.py": ""})
    assert "Add 'pip = pytest' to [host]" in Build(app, "--test", status=1).error
    app.edit("[host]", "[host]\npip = pytest")
    assert "2 passed" in Build(app, "--test").log
    failed = Edit(app, {"own/__init__.py": "def main(): raise ValueError\n"}, "--test", status=1)
    assert failed.steps == ["test"] and re.search(r"^own/__init__.py:1: ValueError", failed.log, re.MULTILINE)
    before = own_files(app)
    assert "1 passed" in app.cudabox("shell", "--", "pytest", "-k", "answer").stdout and own_files(app) == before


def test_a_command_builds_the_wheel_with_a_library_of_the_build(project):
    files = {**flat('libraries=["more"], library_dirs=["/out/lib"]'), "more.c": "int more(void) { return 20; }",
             "part.c": "int more(void);\nint c_part(void) { return more(); }\n"}
    app = project(build="mkdir /out/lib; gcc -shared -fPIC -o /out/lib/libmore.so more.c", files=files,
                  wheel={"command": "python setup.py bdist_wheel"}, test={"clean": "yes", "run": ASK})
    assert "has no editable mode" in app.cudabox("build").stderr
    edited = Edit(app, {"value.h": "#define VALUE 2\n", "more.c": "int more(void) { return 30; }"}, "--test")
    assert edited.compiled == ["kernel"] and "one 32" in edited.log and app.shell(ASK) == "one 32\n"


def test_paths_mode_and_an_ordinary_user(project):
    app = project(build=None, wheel={}, files=flat(), test=ASK)
    Build(app, "--isolation", "paths")
    python = Edit(app, {"own/__init__.py": package("two")}, "--test", "--isolation", "paths")
    assert python.steps == ["test"] and "two 11" in python.log
    assert Edit(app, {"value.h": "#define VALUE 2\n"}, "--isolation", "paths").compiled == ["kernel"]

    app.own_store(borrow=("layers", "trees", "archives"))
    app.as_ordinary_user()
    assert "two 12" in Build(app, "--test").log and app.shell(ASK) == "two 12\n"
    assert not list(dev(app).glob("out/*"))
