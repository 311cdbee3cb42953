"""0.1.0's `shell --failed` left no mark on a tree that was edited in it."""
import os
import shutil

import pytest

from harness.project import wait_until


@pytest.fixture
def app(project):
    made = project(build="echo made >made.h; false", files={"main.c": "old"})
    store = made.own_store()
    made.run(status=1)
    [made.tree] = store.glob("work/failed/*")
    (made.tree / ".cudabox").unlink()
    shutil.rmtree(store / "work/sources")
    # 0.1.0 last touched a tree's own folder when the build failed.
    os.utime(made.tree)
    return made


def write_later(app, name):
    path = app.tree / "build/src" / name

    def is_later():
        path.write_text("my fix")
        return path.stat().st_mtime_ns > app.tree.stat().st_ctime_ns

    wait_until(is_later, "the clock to move")
    return path


def test_an_edited_tree_outlasts_gc_runs_and_shells(app):
    path = write_later(app, "main.c")
    assert [kept["path"] for kept in app.json("store", "gc", "--older-than", "0")["kept"]] \
        == [str(app.tree)]
    app.shell("true", "--failed")
    app.cudabox("store", "gc", "--older-than", "0")
    assert path.read_text() == "my fix"


@pytest.mark.parametrize("copied", [False, True], ids=["in place", "copied"])
def test_a_run_keeps_an_edited_tree(app, tmp, copied):
    path = write_later(app, "main.c")
    if copied:
        shutil.copytree(app.tree.rename(tmp / "moved"), app.tree, symlinks=True)
    assert "kept" in app.run(status=1)
    assert path.read_text() == "my fix"


def test_a_tree_that_was_only_compiled_in_goes(app):
    write_later(app, "main.o")
    app.cudabox("store", "gc", "--older-than", "0")
    assert not app.tree.exists()
