"""Folders of wheels, archives and repositories on this machine, and changes that a lock must see."""
import json
import os
import subprocess

import pytest

from harness.archives import tar
from harness.project import NOBODY, commit, git, read_json, write_files
from harness.wheels import add_wheel


def put_wheel(tmp, folder, value):
    made = add_wheel(tmp / "made", "cudabox-test-flat", "1.0", {"flat.py": f"print({value!r})\n"})
    [wheel] = made.glob("*/*.whl")
    write_files(folder, {wheel.name: wheel.read_bytes()})


def flat_project(project, tmp):
    (tmp / "my wheels").mkdir(exist_ok=True)
    app = project(host={"pip": "cudabox-test-flat", "pip_index": "../my wheels"},
                  build="python -m flat >/out/said")
    app.env["PIP_INDEX_URL"] = (tmp / "other").as_uri()
    return app


def forget_wheel(app):
    """Gives the project a store that has all but the wheel."""
    store = app.own_store(borrow=("layers", "trees"))
    for path in [*store.glob("layers/pip-*"),
                 store / "trees" / app.pins("pip")["cudabox-test-flat"]["sha256"]]:
        path.unlink()


@pytest.mark.parametrize("below", ["", "cudabox-test-flat"], ids=["flat", "by name"])
def test_wheels_with_no_page_are_found_and_followed(project, tmp, below):
    put_wheel(tmp, tmp / "my wheels" / below, "one")
    app = flat_project(project, tmp)
    app.cudabox("lock")
    put_wheel(tmp, tmp / "my wheels" / below, "two")
    assert "has changed" in app.cudabox("lock", "--check", status=1).stderr
    app.run()
    forget_wheel(app)
    assert "download   1 wheel" in app.run("--locked", "--force")
    assert (app.out / "said").read_text() == "two\n"


def test_a_wheel_with_no_page_moves_no_pin_that_was_chosen_without_it(project, tmp):
    add_wheel(tmp / "other", "cudabox-test-flat", "1.0", {"flat.py": "print('pinned')\n"})
    app = flat_project(project, tmp)
    app.run()
    lock = read_json(app.lock)
    put_wheel(tmp, tmp / "my wheels", "other")
    forget_wheel(app)
    app.run("--force")
    assert (app.out / "said").read_text() == "pinned\n" and read_json(app.lock) == lock


@pytest.mark.parametrize("name", ["build#1.tar", "why?/a.tar"])
def test_an_archives_path_may_hold_what_ends_a_urls(project, tmp, name):
    write_files(tmp, {name: tar({"top/word": "one"}, "")})
    app = project(build="cp ../a/word /out", extra=f"[fetch a]\nsource = ../{name}\n")
    app.run()
    assert (app.out / "word").read_text() == "one"


@pytest.mark.parametrize("ending", ["", "/.git"], ids=["checkout", "its .git"])
def test_safe_directory_opens_another_users_repository(project, tmp, ending):
    if os.getuid() != 0:
        pytest.skip("only root can make another user's repository")
    repository = tmp / "their's"
    commit(repository, {"word": "one"})
    git(repository, "tag", "v1")
    subprocess.run(["chown", "-R", str(NOBODY), repository], check=True)
    app = project(project={"source": repository, "rev": "main", "git": "yes"})
    app.env["GIT_CONFIG_GLOBAL"] = tmp / "config.git"
    assert "safe.directory" in app.cudabox("lock", status=3).stderr
    write_files(tmp, {"config.git": f"[safe]\ndirectory = {json.dumps(f'{repository}{ending}')}\n"})
    app.cudabox("lock")
    app.cudabox("lock", "--check")
    (repository / ".git/refs/tags/v1").rename(repository / ".git/refs/tags/v2")
    assert "the tags of" in app.cudabox("lock", "--check", status=1).stderr


def test_prefetch_follows_the_kinds_of_what_it_listed(project):
    app = project(build={"prefetch": "find list -type f >/deps/files", "build": "true"},
                  files={"list/a": "one", "list/b": "two"})
    app.cudabox("lock")
    write_files(app.dir, {"list/b": "three"})
    app.cudabox("lock", "--check")
    (app.dir / "list/b").unlink()
    (app.dir / "list/b").symlink_to("a")
    assert "list/" in app.cudabox("lock", "--check", status=1).stderr
