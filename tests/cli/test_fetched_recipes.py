"""A recipe that comes in with a fetched source, or in a commit, brings no credential along."""
import hashlib
import os
import shutil

import pytest

from harness.archives import tar, tar_of
from harness.paths import STORE
from harness.project import commit, git, write_files

MARK = "hunter2"
OBJECTS = "git cat-file --batch-all-objects --batch"


def recipe(login=f"me:{MARK}@"):
    return f"[env]\nINDEX = https://{login}a.example/\n[build]\nbuild = make\n"


def assert_nowhere(folder):
    for path in folder.rglob("*"):
        assert path.is_dir() or MARK.encode() not in path.read_bytes(), path


@pytest.fixture
def released(project):
    """It builds its own tag, in which the recipe has a password."""
    app = project(project={"source": ".", "rev": "v1", "git": "yes"},
                  env={"INDEX": f"https://me:{MARK}@a.example/"}, files={"salt": os.urandom(8)},
                  build=f"""(git describe --tags --dirty; git status --short) >/out/said
        cp recipe.ini /out; git archive HEAD >/out/archive; {OBJECTS} >/out/objects""")
    commit(app.dir)
    git(app.dir, "tag", "v1")
    return app


def assert_built_without(app):
    assert (app.out / "said").read_text() == "v1\n"
    for name in ("recipe.ini", "archive", "objects"):
        assert b"INDEX = https://a.example/" in (app.out / name).read_bytes()
    assert_nowhere(app.cell)


def test_a_rev_of_the_project_has_none_in_the_box_or_in_a_mirror(released, tmp):
    released.run()
    assert_built_without(released)
    assert MARK not in released.shell("cat recipe.ini")
    released.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror", "--locked")
    snapshot = released.pins("source")["source"]["sha256"]
    shutil.unpack_archive(tmp / f"mirror/sha256/{snapshot}.tar", tmp / "unpacked")
    assert_nowhere(tmp / "unpacked")
    git(tmp, "init", "-q", "objects")
    git(tmp / "objects", "index-pack", "-o", ".git/objects/pack/a.idx",
        shutil.copy(tmp / "unpacked/objects.pack", tmp / "objects/.git/objects/pack/a.pack"))
    listed = git(tmp / "objects", "cat-file", "--batch-all-objects", "--batch-check")
    assert git(released.dir, "rev-parse", "v1:salt") in listed
    assert git(released.dir, "rev-parse", "v1:recipe.ini") not in listed
    for big in tmp.glob("mirror/sha256/*"):
        big.unlink()


def pin_with_credential(app, tmp):
    """Gives the lock the digest of the commit as it is, which is what 0.1.0 pinned."""
    pinned = app.pins("source")["source"]["sha256"]
    old = shutil.copytree(STORE / "trees" / pinned, tmp / "old",
                          ignore=shutil.ignore_patterns("scrubbed", "objects.pack"))
    shutil.copy(app.recipe, old / "files")
    digest = hashlib.sha256()
    for path in sorted(old.rglob("*")):
        kind, contents = ("folder", "") if path.is_dir() else \
            ("file", hashlib.sha256(path.read_bytes()).hexdigest())
        digest.update(f"{path.relative_to(old)}\0{kind}\0{contents}\0".encode())
    app.lock.write_text(app.lock.read_text().replace(pinned, digest.hexdigest()))


def test_a_pin_that_covers_one_still_builds_and_is_not_mirrored(released, tmp):
    released.cudabox("lock")
    pin_with_credential(released, tmp)
    released.run("--locked")
    assert_built_without(released)
    said = released.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror", status=2).stderr
    assert "recipe.ini" in said and "lock --upgrade" in said and not (tmp / "mirror").exists()


def test_archives_submodules_and_replaced_repositories_have_none(project, tmp):
    plain = recipe("").replace("example/", "example/?raw=1")
    write_files(tmp, {"a.tar": tar({"a/ci/one.recipe": recipe(), "a/plain.ini": plain})})
    commit(tmp / "inner", {"two.ini": recipe().replace("[build]\nbuild = make", "[wheel]")})
    commit(tmp / "outer", {"three.ini": "; From a later version.\n" + recipe() + "novel = 1\n"})
    git(tmp / "outer", "submodule", "add", "-q", tmp / "inner", "inner")
    commit(tmp / "outer")
    app = project(extra="[fetch a]\nsource = ../a.tar\n"
                        "[fetch b]\nsource = ../outer\nreplaces = https://x.invalid/b\n",
                  build=f"""git clone -q https://x.invalid/b; cp -r ../a ../b b/three.ini /out
        cd b; {OBJECTS} >/out/objects
        cd /build/.cudabox/repositories/b; {OBJECTS} >>/out/objects""")
    app.run()
    assert_nowhere(app.cell)
    assert (app.out / "a/ci/one.recipe").read_text() == recipe("")
    assert (app.out / "a/plain.ini").read_text() == plain
    assert recipe("") in (app.out / "three.ini").read_text()
    assert MARK not in app.shell("cat ../a/ci/* ../b/*.ini ../b/inner/*")
    said = app.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror", status=2).stderr
    assert "a.tar" in said and "ci/one.recipe" in said and not (tmp / "mirror").exists()


def test_one_that_only_the_commit_or_a_backup_still_has_stays_out(project):
    app = project(project={"git": "yes"}, build=f"cp *.ini* /out; {OBJECTS} >/out/objects")
    commit(app.dir, {"edited.ini": recipe(), "deleted.ini": recipe() + "# Another\n"})
    (app.dir / "deleted.ini").rename(app.dir / "deleted.ini.orig")
    write_files(app.dir, {"edited.ini": recipe("")})
    app.run()
    assert_nowhere(app.cell)


def test_an_archive_of_a_checkout_does_not_give_one_through_git(project, tmp):
    commit(tmp / "up", {"recipe.ini": recipe()})
    write_files(tmp, {"up.tar": tar_of(tmp, "up")})
    app = project(project={"source": tmp / "up.tar"}, build="ls -A >/out/list")
    app.run()
    assert (app.out / "list").read_text() == "recipe.ini\n"
