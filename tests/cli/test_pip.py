"""`pip`: wheels as pinned layers, and what torch brings with it."""
import shutil
import subprocess

import pytest

from harness.project import read_json, write_files
from harness.wheels import add_torch, add_wheel, flat_page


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
    assert all(headers["Authorization"] for headers in server.asked("*"))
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


@pytest.fixture
def rivals(project, tmp):
    """Makes a project whose own index has an older cudabox-test-a than the usual one, which alone has what it needs."""
    add_wheel(tmp / "own", "cudabox-test-a", "1+own", {"a.py": f"print('own') # {tmp}"}, ["cudabox-test-b"])
    add_wheel(tmp / "usual", "cudabox-test-a", "2", {"a.py": f"print('usual') # {tmp}"})
    add_wheel(tmp / "usual", "cudabox-test-b", "3", {"b.py": f"# {tmp}"})

    def create(index, **host):
        app = project(host={"pip": "cudabox-test-a", "pip_index": index, **host}, build="python -m a >/out/said")
        app.env.update(PIP_INDEX_URL=(tmp / "usual").as_uri(), PIP_RETRIES=0)
        return app
    return create


OWN_FIRST = {"cudabox-test-a": "1+own", "cudabox-test-b": "3"}


def locked_versions(app):
    app.cudabox("lock")
    return {name: pin["version"] for name, pin in app.pins("pip").items()}


def run_without_stored_wheels(app):
    store = app.own_store(borrow=("layers", "trees"))
    for pin in app.pins("pip").values():
        assert not (store / "trees" / pin["sha256"]).exists()
    app.run("--locked")
    return (app.out / "said").read_text()


@pytest.mark.parametrize("form", ["served", "served page", "served folder", "folder", "page", "folder's page", "URL"])
def test_what_the_recipes_index_has_comes_from_there(rivals, serve, tmp, form):
    own, server = tmp / "own", serve(tmp / "own")
    if form == "URL":
        (own / "cudabox-test-a/index.html").unlink()
    elif form not in ("served", "folder"):
        flat_page(own, "all.html" if form in ("served page", "page") else "index.html")
    app = rivals({"served": server, "served page": f"{server}/all.html", "served folder": f"{server}/",
                  "page": own / "all.html", "URL": own.as_uri()}.get(form, own))
    assert locked_versions(app) == OWN_FIRST
    if form == "served page":
        assert run_without_stored_wheels(app) == "own\n"
    if form == "page":
        next(own.rglob("*.whl")).write_text("other")
        assert "has changed" in app.cudabox("lock", "--check", status=1).stderr


@pytest.mark.parametrize("lack", ["version", "wheel for this Python"])
def test_the_usual_index_does_not_make_up_for_the_recipes(rivals, tmp, lack):
    if lack != "version":
        shutil.rmtree(tmp / "own")
        add_wheel(tmp / "own", "cudabox-test-a", "2", {}, tag="cp39-cp39-linux_x86_64")
    said = rivals(tmp / "own", pip="cudabox_test.A>=2").cudabox("lock", status=2).stderr
    assert "'pip_index' has cudabox-test-a, and what it has is taken from no other index" in said


def test_an_index_that_fails_is_not_taken_for_one_that_lacks_the_project(rivals, serve, tmp):
    server = serve(tmp / "own")
    app = rivals(server.url.replace("//", "//me:hunter2@") + "/?token=hunter2")
    for status in (401, 403, 503):
        server.misbehave("*", *[status] * 9)
        said = app.cudabox("lock", status=3).stderr
        assert f"cannot read 'pip_index', {server}" in said and str(status) in said and "hunter2" not in said

    # As a storage bucket answers for what it lacks.
    write_files(tmp / "own", {"index.html": '<a href="cudabox-test-a/">cudabox-test-a</a>'})
    server.misbehave("*")
    server.misbehave("/cudabox-test-b/", *[403] * 9)
    assert locked_versions(app) == OWN_FIRST


def test_a_pin_from_the_usual_index_stays_valid(rivals, tmp):
    (tmp / "own").rename(tmp / "later")
    app = rivals(tmp / "own")
    assert "there is no such file or folder" in app.cudabox("lock", status=3).stderr
    (tmp / "own").mkdir()
    assert "nothing for cudabox-test-a is from 'pip_index'" in app.cudabox("lock").stderr
    assert locked_versions(app) == {"cudabox-test-a": "2"}
    add_wheel(tmp / "later", "cudabox-test-a", "2+own", {"a.py": "print('own')"}).rename(tmp / "own")
    assert run_without_stored_wheels(app) == "usual\n"


# The pip of Python 3.7 knows only the certificates that come with it.
@pytest.mark.parametrize("python", ["3.7", "3.12"])
def test_ssl_cert_file_names_a_private_ca(rivals, serve, tmp, python):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "ca.pem"],
                   cwd=tmp, check=True, capture_output=True)
    write_files(tmp, {"both.pem": (tmp / "key").read_text() + (tmp / "ca.pem").read_text()})
    own, usual = (serve(tmp / name, certificate=tmp / "both.pem") for name in ("own", "usual"))
    app = rivals(tmp / "own", python=python)
    # This fetches Python, for which the machine's own certificates may be needed.
    app.cudabox("lock")
    app.edit(str(tmp / "own"), own.url)
    app.env["PIP_INDEX_URL"] = usual.url
    assert "certificate" in app.cudabox("lock", status=3).stderr.lower()
    app.env["SSL_CERT_FILE"] = "../ca.pem"
    assert locked_versions(app) == OWN_FIRST and usual.asked("/cudabox-test-b/")


@pytest.mark.parametrize("python, sections, message", [
    ("2.7", {"host": {"pip": "six"}}, "'pip' needs Python 3.7 or newer"),
    ("3.12, 3.6.15", {"test": {"pip": "six", "run": "true"}}, "'pip' needs Python 3.7 or newer"),
    ("3.7", {"wheel": {}}, "[wheel] needs Python 3.8 or newer")])
def test_a_python_too_old_for_wheels_is_refused_before_any_solving(project, python, sections, message):
    app = project(seed=False, **{**sections, "host": {"python": python, **sections.get("host", {})}})
    said = app.cudabox("lock", status=2).stderr
    assert message in said and "'packages'" in said and "recipe.ini:" in said


def test_a_pip_that_is_held_back_too_far_is_refused(project, index):
    app = project(host={"python": "3.7", "packages": "pip 23.2", "pip": "cudabox-test-inner", "pip_index": index})
    assert "only by pip 23.3 or newer, and 'packages' leads to pip 23.2" in app.cudabox("lock", status=2).stderr
