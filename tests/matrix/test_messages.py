"""The messages of nvcc and clang, and of a build on Slurm, open on the host and have colours."""
import pathlib
import re

import pytest

from harness.paths import STORE
from harness.slurm import Cluster
from harness.terminal import Terminal

FILES = {
    "gpu/Makefile": "all: a b\na:\n\tnvcc -c 'my kernels/a.cu'\nb:\n\tnvcc -c b.cu\n",
    "gpu/my kernels/a.cu": "\ntemplate <class T> __global__ void kernel(T *p) { p->x = 1; }\n"
                           "void start() { kernel<<<1, 1>>>((int *)0); }\n",
    "old/my kernels/a.cu": "\n__global__ void kernel() {}\n",
    "gpu/b.cu": "#include <cuda/std/array>\ncuda::std::array<void, 2> none;\n",
}
RED = "\x1b[1m\x1b[31m"


def shown_by(app):
    with Terminal(app, "run", "-v") as terminal:
        assert terminal.finish() == 1
    return terminal.everything, re.sub(r"\x1b\[[0-9;]*[A-Za-z]|\r", "", terminal.everything)


def test_nvcc_through_make(project):
    app = project(cuda="12.6", build="make -sk -C gpu", files=FILES)
    shown, plain = shown_by(app)
    assert f"gpu/my kernels/a.cu(2):\x1b[0m {RED}error:" in shown
    assert "at line 2 of gpu/b.cu\n" in plain and 'compilation of "gpu/my kernels/a.cu".' in plain
    header, line = re.search(r"(?m)^(/.*/array)\((\d+)\): error", plain).groups()
    assert STORE in pathlib.Path(header).parents
    assert pathlib.Path(header).read_text().splitlines()[int(line) - 1].split()[0] == "typedef"


def test_clang_through_meson_and_ninja(project):
    app = project(host={"compiler": "clang 18", "tools": "meson, ninja"}, build="meson setup b; ninja -C b", files={
        "meson.build": "project('a', 'c')\nlibrary('a', 'src/a.c')\n", "old/src/a.c": "\n\n",
        "src/a.c": "#include <stdio.h>\nint f(void) { return puts(); }\n"})
    shown, plain = shown_by(app)
    assert f"\x1b[1msrc/a.c:2:27:\x1b[0m {RED}error:" in shown and "error      build: src/a.c:2:27: error" in plain
    assert "puts" in pathlib.Path(re.search(r"(?m)^(/.*/stdio.h):\d+:\d+: note", plain)[1]).read_text()


@pytest.fixture
def cluster(tmp):
    cluster = Cluster(tmp / "slurm")
    yield cluster
    cluster.stop()


def test_a_failure_on_slurm_opens_from_where_the_run_was_started(project, cluster):
    app = project(files={"src/a.c": "int x = ;\n", "docs/x": ""},
                  build="echo 'int y = ;' >made.c; cd src; gcc -c a.c ../made.c")
    app.shell("true")
    app.command = [*cluster.enter, *app.command]
    said = app.run("--on", "slurm", cwd=app.dir / "docs", env=cluster.env, status=1)
    assert "error      build: ../src/a.c:1:9: error" in said
    assert pathlib.Path(re.search(r"(/\S*/made.c):1:9: error", said)[1]).read_text() == "int y = ;\n"


@pytest.mark.parametrize("code, line, has_cure", [
    ("def test_a(): assert 2 == 1\ndef test_b(): assert 0\n", "FAILED test_a.py::test_a - assert 2 == 1\n", False),
    ("import absent\n", "ERROR test_a.py - ModuleNotFoundError: No module named 'absent'\n", True),
    ("def test_with_a_name_that_leaves_no_room_for_the_reason_in_the_summary(): import absent\n",
     "FAILED test_a.py::test_with_a_name", True),
], ids=["assertion", "collection", "import"])
def test_the_error_names_pytests_first_failure(project, code, line, has_cure):
    app = project(host={"python": "3.12"}, files={"test_a.py": code}, build="touch /out/a",
                  test={"pip": "pytest", "run": "python -m pytest"})
    said = app.run(status=1)
    assert f"error      test: {line}" in said and ("pip = absent" in said) == has_cure


@pytest.mark.parametrize("command, verdict", [("false", "Failed"), ("sleep 100", "Timeout"), ("absent", "Not Run")])
def test_the_error_names_ctests_first_failure(project, command, verdict):
    app = project(host={"tools": "cmake, ninja"}, build="touch /out/a", test="ctest --timeout 1", files={
        "CTestTestfile.cmake": "add_test(off true)\nset_tests_properties(off PROPERTIES DISABLED ON)\n"
                               f"add_test(bad {command})\n"})
    assert re.search(rf"error      test: 2/2 Test #2: bad \.+\*\*\*{verdict}", app.run(status=1))
