"""`pip`: wheels as pinned layers, and what torch brings with it."""
import pytest

from harness.project import read_json, write_files
from harness.wheels import add_torch, add_wheel


@pytest.fixture
def index(tmp):
    add_wheel(tmp / "index", "cudabox-test-inner", "1.0", {"inner.py": "VALUE = 1\n"})
    return add_wheel(tmp / "index", "cudabox-test-outer", "1.0", {
        "outer/__init__.py": "import inner\ndef main(): print('entry', inner.VALUE)\n",
        "cudabox_test_outer-1.0.dist-info/entry_points.txt": "[console_scripts]\nouter=outer:main",
        "cudabox_test_outer-1.0.data/scripts/script": "#!python\nprint('script')\n",
        "cudabox_test_outer-1.0.data/data/share/outer.txt": "data\n",
    }, requires=["cudabox-test-inner", "cudabox-test-absent; python_version < '3.12'"])


def test_wheels_are_pinned_installed_and_fetched_again_by_hash(project, index, serve):
    server = serve(index)
    app = project(host={"pip": "cudabox-test-outer",
                        "pip_index": server.url.replace("//", "//me:hunter2@")},
                  build="(outer; script; cat /opt/cudabox/pip/share/outer.txt) >/out/said")
    app.cudabox("lock")
    assert sorted(app.pins("pip")) == ["cudabox-test-inner", "cudabox-test-outer"]
    add_wheel(index, "cudabox-test-inner", "2.0", {"inner.py": "VALUE = 2\n"})

    app.shell("true")
    store = app.own_store(borrow=("layers", "trees"))
    for path in [*store.glob("layers/pip-*"),
                 *(store / "trees" / pin["sha256"] for pin in app.pins("pip").values())]:
        path.unlink()
    said = app.run("--locked")
    assert "download   2 wheels" in said
    assert (app.out / "said").read_text() == "entry 1\nscript\ndata\n"
    assert "hunter2" not in said + app.lock.read_text() + (app.cell / "manifest.json").read_text()

    app.edit("pip = cudabox-test-outer", "pip = cudabox-test-outer>=1")
    app.cudabox("lock")
    assert app.pins("pip")["cudabox-test-inner"]["version"] == "1.0"
    app.edit("outer>=1", "outer>=1, cudabox-test-inner>=2")
    app.cudabox("lock")
    assert app.pins("pip")["cudabox-test-inner"]["version"] == "2.0"


def test_the_tests_wheels_are_not_there_for_the_build(project, index):
    app = project(host={"pip_index": index}, build="! python -c 'import inner'",
                  test={"pip": "cudabox-test-inner", "run": "python -c 'import inner'"})
    app.run()
    assert app.record["test"] == "passed" and "No module named 'inner'" in app.log


def test_a_wheel_for_a_newer_glibc_is_not_taken(project, tmp):
    index = add_wheel(tmp / "index", "cudabox-test-new", "1", {},
                      tag="py3-none-manylinux_2_34_x86_64")
    said = project(host={"pip": "cudabox-test-new", "pip_index": index}).run(status=2)
    assert "recipe.ini:5: pip: " in said and "Only wheels for Python 3.12 and glibc 2.28" in said


@pytest.mark.parametrize("cuda, message", [
    (None, "torch 99.0 is built without CUDA"),
    ("11.8", "torch 99.0 is built with CUDA 11.8, and refuses extensions from CUDA 12.6")])
def test_a_torch_that_cannot_work_is_refused_when_locking(project, tmp, cuda, message):
    app = project(cuda="12.6", matrix={"torch": "99.0"},
                  host={"pip": "torch==${torch}", "pip_index": add_torch(tmp / "index", cuda)})
    assert message in app.cudabox("lock", status=2).stderr


def test_torch_brings_the_libraries_that_its_headers_need(project, tmp):
    app = project(cuda="12.6",
                  host={"pip": "torch==99.0", "pip_index": add_torch(tmp / "index", "12.4")})
    assert "built with CUDA 12.4; 'version = 12.4' is safer" in app.cudabox("lock").stderr
    assert {"libcublas-dev", "libcusparse-dev", "libcusolver-dev"} < set(app.pins("cuda"))


@pytest.mark.parametrize("abi", [0, 1])
def test_code_is_compiled_with_torchs_abi(project, tmp, abi):
    app = project(host={"pip": "torch==99.0", "pip_index": add_torch(tmp / "index", "12.6", abi)})
    said = app.shell("echo '#include <string>' | g++ -xc++ -E -dM - | grep USE_CXX11_ABI")
    assert said == f"#define _GLIBCXX_USE_CXX11_ABI {abi}\n"
    assert any(pins.get("old_abi") for pins in read_json(app.lock)["pins"].values()) == (not abi)


def test_a_dependency_at_a_url_is_locked_only_if_an_index_has_it_too(project, serve, tmp):
    [wheel] = add_wheel(tmp / "www", "cudabox-test-b", "1", {"b.py": f"# {tmp}"}).glob("*/*.whl")
    url = f"{serve(wheel.parent).url}/{wheel.name}"
    index = add_wheel(tmp / "index", "cudabox-test-a", "1", {},
                      [f"cudabox-test-b @ {url.replace('//', '//me:hunter2@')}"])
    app = project(host={"pip": "cudabox-test-a", "pip_index": index}, build="python -c 'import b'")
    app.env["PIP_INDEX_URL"] = (tmp / "empty").as_uri()

    def assert_is_refused():
        said = app.cudabox("lock", status=2).stderr
        assert f"cudabox-test-a needs the wheel at {url}, and no index has that file" in said
        assert "'pip_index'" in said and "hunter2" not in said

    assert_is_refused()
    write_files(index, {wheel.name: wheel.read_bytes()})
    app.run()
    assert sorted(app.pins("pip")) == ["cudabox-test-a", "cudabox-test-b"]

    # That the store has it is no help to another machine, and nor is a namesake.
    app.edit("pip = cudabox-test-a", "pip = cudabox-test-a>=1")
    (index / wheel.name).unlink()
    assert_is_refused()
    add_wheel(index, "cudabox-test-b", "1", {"b.py": "other = 1"})
    assert_is_refused()
