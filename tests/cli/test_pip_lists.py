"""What `pip` may list besides names: requirements files, local wheels and extras."""
import hashlib
import re
import shutil

import pytest

from harness.project import write_files
from harness.wheels import add_wheel, backend_files

LISTED = """# Ünïcode, and a comment that ends in \\
-r "more/nested file.txt"  # The rest.
-c more/limits.txt

cudabox-test-a[x] \\
    >=1 ; python_version >= "3"
cudabox-test-absent ; python_version < "3\""""


@pytest.fixture
def index(tmp):
    for name in "bcd":
        for version in "12":
            add_wheel(tmp / "index", f"cudabox-test-{name}", version, {f"{name}.py": f"print({version}) # {tmp}"})
    return add_wheel(tmp / "index", "cudabox-test-a", "1", {"a.py": ""}, ['cudabox-test-b; extra == "x"'])


def versions(app, layer="pip"):
    return {name.removeprefix("cudabox-test-"): pin["version"] for name, pin in app.pins(layer).items()}


def hash_of(index, name, version):
    [wheel] = index.glob(f"cudabox-test-{name}/*-{version}-*.whl")
    return hashlib.sha256(wheel.read_bytes()).hexdigest()


def test_a_requirements_file_is_locked_however_it_was_saved(project, index):
    app = project(host={"pip": "-r requirements.txt", "pip_index": index}, build="python -m c >/out/said", files={
        "requirements.txt": LISTED, "more/limits.txt": "cudabox-test-b<2\ncudabox-test-d<2\n",
        "more/nested file.txt": f"cudabox-test-c==1 \\\n --hash=sha256:{'0' * 64} \\\n"
                                f" --hash sha256:{hash_of(index, 'c', 1)}\n # via a\n"})
    app.run()
    assert versions(app) == {"a": "1", "b": "1", "c": "1"} and "0" * 64 not in app.lock.read_text()
    windows = "\ufeff" + LISTED.replace("\n", "\r\n")
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        write_files(app.dir, {"requirements.txt": windows.encode(encoding)})
        assert "up to date" in app.cudabox("lock", "--check").stderr

    write_files(app.dir, {"requirements.txt": LISTED, "more/limits.txt": "cudabox-test-b>1"})
    assert "cudabox-test-b>1" in app.cudabox("lock", "--check", status=1).stderr
    write_files(app.dir, {"more/limits.txt": "cudabox-test-b<2\ncudabox-test-d<2\n"})
    assert app.json("verify", app.cell)["verdict"] == "identical"


def test_verify_needs_no_requirements_file(project, index, tmp):
    write_files(tmp, {"outside.txt": "cudabox-test-c<2"})
    app = project(host={"pip": f"-r {tmp}/outside.txt, cudabox-test-d", "pip_index": index},
                  build="python -m c >/out/said")
    app.run()
    (tmp / "outside.txt").unlink()
    assert app.json("verify", app.cell)["verdict"] == "identical" and versions(app) == {"c": "1", "d": "2"}


def test_a_file_with_another_hash_is_refused(project, index):
    app = project(host={"pip": "-r r.txt", "pip_index": index},
                  files={"r.txt": f"cudabox-test-c==2 --hash=sha256:{hash_of(index, 'c', 1)}"})
    assert f"has the sha256 {hash_of(index, 'c', 2)}, which no --hash" in app.cudabox("lock", status=2).stderr


@pytest.mark.parametrize("line, message", [
    ("--extra-index-url https://me:hunter2@a.invalid/simple", "'--extra-index-url' cannot .* 'pip_index'"),
    ("-ihttps://a.invalid/hunter2", "'-i' cannot .* 'pip_index'"),
    ("-e .", r"'-e' cannot be pinned; write '\.' or"),
    ("a @ https://me:hunter2@a.invalid/a-1-py3-none-any.whl", "require it by name"),
    ("git+https://a.invalid/a.git#egg=a", "require it by name"),
    ("../other", "build its wheel"), ("a b", "is not a requirement"), ("a, b", "one on each line"),
    ("a==1 --hash=md5:00", "'pip hash FILE'"), ("-r r.txt", "includes itself"), ("-r gone.txt", "gone.txt"),
    ("dist/*.whl", "whole name")])
def test_what_cannot_be_locked_is_refused_by_file_and_line(project, line, message):
    app = project(seed=False, test={"pip": "-r r.txt", "run": "true"}, files={"r.txt": f"six \\\n >1\n{line}\n"})
    said = app.cudabox("lock", status=2).stderr
    assert re.search(rf"recipe.ini:\d+: .*r.txt:3: .*{message}", said) and "hunter2" not in said


def test_a_local_wheel_is_pinned_by_hash_watched_and_mirrored(project, index, tmp):
    def make(text):
        add_wheel(tmp / "made", "cudabox-test-c", "1", {"c.py": f"print('{text}') # {tmp}"},
                  ['cudabox-test-d; extra == "x"'])
        return next(tmp.glob("made/*/*.whl")).rename(tmp / "my wheels/cudabox_test_c-1-py3-none-any.whl")

    (tmp / "my wheels").mkdir()
    wheel = make("first")
    app = project(host={"pip": f"../my wheels/{wheel.name}[x]", "pip_index": index}, build="python -m c >/out/said")
    store = app.own_store(borrow=("layers", "trees", "archives"))
    app.cudabox("lock")
    assert versions(app) == {"c": "1", "d": "2"} and "my wheels" not in app.lock.read_text()
    make("second")
    assert f"{wheel.name} has changed" in app.run("--locked", status=2)
    app.cudabox("lock")

    stored = store / "archives" / app.pins("pip")["cudabox-test-c"]["sha256"]
    stored.unlink()
    app.cudabox("mirror", "--to", tmp / "mirror")
    stored.unlink()
    shutil.rmtree(wheel.parent)
    app.run("--locked", env={"CUDABOX_MIRROR": tmp / "mirror"})
    assert (app.out / "said").read_text() == "second\n"
    assert "there is no wheel" in app.cudabox("lock", "--upgrade", status=2).stderr


@pytest.mark.parametrize("known_to", ["pyproject.toml", "the backend"])
def test_the_projects_own_extras_are_locked(project, index, known_to):
    table = """[project]\nname = "own"\nversion = "1"\ndependencies = ["cudabox-test-a"]
        [project.optional-dependencies]
        b = ["cudabox-test-b<2"]\nTest_All = ["own[b]", "cudabox-test-c"]\nd = ["cudabox-test-d"]\n"""
    lines = ["cudabox-test-a", 'cudabox-test-b<2; extra == "b"', 'own[b]; extra == "test-all"',
             'cudabox-test-c; python_version > "3" and extra == "test-all"', "cudabox-test-d; extra == 'd'"]
    files = backend_files("own", requires=lines, more=table if known_to == "pyproject.toml" else "")
    app = project(build=None, wheel={}, host={"pip": ".[d]", "pip_index": index}, files=files,
                  test={"pip": ".[test-all]", "run": "true"})
    app.cudabox("lock")
    assert versions(app) == {"a": "1", "d": "2"}
    assert versions(app, "test-pip") == {"a": "1", "b": "1", "c": "2", "d": "2"}
    app.edit("test-all", "tests")
    assert "no extra 'tests'; it has b, d, test-all" in app.cudabox("lock", status=2).stderr
