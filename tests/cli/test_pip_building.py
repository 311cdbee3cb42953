"""What locking learns only in a box: a backend's late requirements, and the wheels of sdists."""
import shutil

import pytest

from harness.project import read_json, write_files
from harness.wheels import add_sdist, add_wheel, backend_files

STATIC = '[project]\nname = "own"\nversion = "1"\n'


@pytest.fixture
def index(tmp):
    for name in "ab":
        add_wheel(tmp / "index", f"cudabox-test-{name}", "1", {f"{name}.py": f"V = 1 # {tmp}"})
    return tmp / "index"


def forget_answers(store):
    for answer in store.glob("caches/survey-*"):
        answer.unlink()


@pytest.mark.parametrize("declares", [["cudabox-test-a"], []], ids=["beside others", "alone"])
def test_what_the_backend_asks_for_is_locked(project, index, declares):
    app = project(build=None, wheel={}, host={"pip_index": index}, files=backend_files(
        "own", declares=declares, asks=["cudabox-test-b"], building="import b", more=STATIC))
    store = app.own_store(borrow=("layers", "trees"))
    assert "the build backend also needs cudabox-test-b" in app.cudabox("lock").stderr
    assert sorted(app.pins("pip")) == [*declares, "cudabox-test-b"]
    forget_answers(store)
    assert "up to date" in app.cudabox("lock", "--check").stderr
    app.run("--locked")


def test_the_hooks_get_the_settings_and_an_sdist_has_its_own_needs(project, index):
    files = backend_files("own", more=STATIC)
    files["own_backend.py"] += ('get_requires_for_build_wheel = lambda settings: settings["wheel"]\n'
                                'get_requires_for_build_sdist = lambda settings: [settings["sdist"]]\n')
    settings = "wheel=cudabox-test-a\n  wheel=none ; os_name == 'nt'\n  sdist=cudabox-test-b"
    app = project(build=None, wheel={"config_settings": settings}, host={"pip_index": index}, files=files)
    app.cudabox("lock")
    assert list(app.pins("pip")) == ["cudabox-test-a"]
    app.edit("[wheel]", "[wheel]\nsdist = yes")
    app.cudabox("lock")
    assert sorted(app.pins("pip")) == ["cudabox-test-a", "cudabox-test-b"]


def test_a_free_threaded_python_builds_an_sdist_for_itself(project, index):
    add_sdist(index, "cudabox-test-c", "1", backend_files(
        "cudabox-test-c", asks=["cudabox-test-a"], building="import a, sys; text = f'ABI = {sys.abiflags!r}'"))
    app = project(host={"python": "3.13t", "pip": "cudabox-test-c", "pip_index": index},
                  build="python -c 'import cudabox_test_c as c; print(c.ABI)' >/out/abi")
    app.run()
    assert (app.out / "abi").read_text() == "t\n"


def test_the_backend_is_asked_again_only_when_what_it_read_has_changed(project, index):
    app = project(build=None, wheel={}, host={"pip_index": index}, files=backend_files(
        "own", declares=["cudabox-test-a"], asks=["cudabox-test-b"], more=STATIC))
    store = app.own_store(borrow=("layers", "trees"))

    def answers():
        app.cudabox("lock")
        return {path: path.stat().st_mtime_ns for path in store.glob("caches/survey-*")}

    write_files(app.dir, {"unread.py": ""})
    first = answers()
    write_files(app.dir, {"unread.py": "edited = 1"})
    assert answers() == first

    # Its pin stays when the declared requirements change.
    add_wheel(index, "cudabox-test-b", "2", {})
    write_files(app.dir, backend_files("own", declares=["cudabox-test-a>0"], asks=["cudabox-test-b"], more=STATIC))
    app.cudabox("lock")
    assert app.pins("pip")["cudabox-test-b"]["version"] == "1"

    write_files(app.dir, {"asks": "cudabox-test-b>1"})
    assert "outdated:    the build backend also needs cudabox-test-b>1" in app.run("--locked", status=2)
    app.cudabox("lock")
    assert app.pins("pip")["cudabox-test-b"]["version"] == "2"
    write_files(app.dir, {"asks": ""})
    assert "no longer needs cudabox-test-b>1" in app.cudabox("lock").stderr
    assert list(app.pins("pip")) == ["cudabox-test-a"]


@pytest.mark.parametrize("backend, files", [
    ("setuptools", {"setup.py": "import setuptools\nsetuptools.setup(py_modules=[])"}), ("scikit-build-core", {})])
def test_a_backend_that_is_known_to_add_nothing_needs_no_box(project, backend, files):
    module = {"setuptools": "setuptools.build_meta", "scikit-build-core": "scikit_build_core.build"}[backend]
    app = project(build=None, wheel={}, files={**files, "pyproject.toml": (
        f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{module}"\n{STATIC}')})
    store = app.own_store(borrow=("trees", "archives"))
    layers = set(store.glob("layers/*"))
    app.cudabox("lock")
    assert set(store.glob("layers/*")) == layers


def test_an_sdist_is_pinned_with_its_build_requirements_and_built_in_a_box(project, index, serve, tmp):
    building = ("import a, b, os, socket; assert [name for _, name in socket.if_nameindex()] == ['lo']; "
                f"assert not os.path.exists('{tmp}/index'); text = f'print({{a.V}})'")
    add_sdist(index, "cudabox-test-s", "1", backend_files(
        "cudabox-test-s", requires=["cudabox-test-a>1"], declares=["cudabox-test-a<2"], asks=["cudabox-test-b"],
        building=building))
    add_wheel(index, "cudabox-test-a", "2", {"a.py": f"V = 2 # {tmp}"})
    app = project(host={"pip": "cudabox-test-s", "pip_index": serve(index)},
                  build="python -m cudabox_test_s >/out/said; ! python -c 'import b'")
    store = app.own_store(borrow=("layers", "trees", "archives"))
    assert "built cudabox-test-s 1" in app.cudabox("lock").stderr
    assert {name: pin["path"] for name, pin in app.pins("pip").items()} == {
        "cudabox-test-s": "cudabox-test-s-1.tar.gz", "cudabox-test-a": "cudabox_test_a-2-py3-none-any.whl"}
    [build] = [pins["sdists"]["cudabox-test-s"] for pins in read_json(app.lock)["pins"].values() if "sdists" in pins]
    assert [(pin["name"][-1], pin["version"]) for pin in build["archives"]] == [("a", "1"), ("b", "1")]
    assert "built cudabox-test-s" not in app.run("--locked")
    assert (app.out / "said").read_text() == "1\n"

    def empty_store():
        for path in [*store.glob("caches/sdist-*"), *store.glob("archives/*"), *store.glob("trees/*"),
                     *store.glob("layers/pip-*")]:
            if not path.is_symlink():
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    empty_store()
    app.cudabox("mirror", "--to", tmp / "mirror")
    empty_store()
    shutil.rmtree(index)
    verified = app.cudabox("verify", app.cell, env={"CUDABOX_MIRROR": tmp / "mirror"})
    assert "built cudabox-test-s 1" in verified.stderr and "identical" in verified.stdout + verified.stderr


def test_a_setup_py_is_compiled_for_the_cell_but_a_wheel_goes_before_a_newer_sdist(project, index, tmp):
    add_sdist(index, "cudabox-test-a", "2", {"setup.py": "raise SystemExit('not wanted')"})
    add_sdist(index, "cudabox-test-s", "1", {
        "setup.py": "from setuptools import setup, Extension\nsetup(name='cudabox-test-s', version='1', "
                    f"install_requires=['cudabox-test-a'], ext_modules=[Extension('s', ['s.c'])]) # {tmp}",
        "s.c": '#include <Python.h>\nstatic PyModuleDef m = {PyModuleDef_HEAD_INIT, "s"};\n'
               "PyMODINIT_FUNC PyInit_s(void) { return PyModule_Create(&m); }"})
    app = project(host={"pip_index": index},
                  test={"pip": "cudabox-test-s", "clean": "yes", "run": "python -c 'import a, s'"})
    assert "pinning it means running its code" in app.cudabox("plan", status=2).stderr
    app.run()
    assert app.record["test"] == "passed" and app.pins("test-pip")["cudabox-test-a"]["version"] == "1"


@pytest.mark.parametrize("files, status, messages", [
    ({"building": "raise RuntimeError('no libfoo')"}, 1,
     ["cudabox-test-s 1 has no wheel for Python 3.12", "does not build: RuntimeError: no libfoo", "'packages'"]),
    ({"declares": ["cudabox-test-s"]}, 2, ["building its sdist needs cudabox-test-s itself"]),
    ({"declares": ["cudabox-test-a>1"]}, 2, ["what the sdist of cudabox-test-s needs", "cudabox-test-a>1"]),
], ids=["fails", "needs itself", "needs what is not there"])
def test_an_sdist_that_cannot_be_built_is_named(project, index, files, status, messages):
    add_sdist(index, "cudabox-test-s", "1", backend_files("cudabox-test-s", **files))
    said = project(host={"pip": "cudabox-test-s", "pip_index": index}).cudabox("lock", status=status).stderr
    assert all(message in said for message in messages), said
