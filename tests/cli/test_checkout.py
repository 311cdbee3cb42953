"""`git = yes` on a checkout, and what the host's git may do there."""
import os
import subprocess

import pytest

from harness.project import NOBODY, commit, git, write_files

DESCRIBE = "(git describe --tags --dirty; git status --short) >/out/said"


@pytest.fixture
def tagged(project):
    def create(build=DESCRIBE, **sections):
        app = project(project={"git": "yes"}, build=build, **sections)
        app.cudabox("lock")
        commit(app.dir, {"file": "one"})
        git(app.dir, "tag", "v1.2.3")
        return app
    return create


def said(app):
    app.run()
    return (app.out / "said").read_text()


def test_a_tagged_commit_is_clean_whatever_cudabox_leaves_out_of_it(tagged):
    app = tagged(test="true", files={"b/CMakeCache.txt": "", "p/__pycache__/a.pyc": ""})
    assert said(app) == "v1.2.3\n"
    write_files(app.dir, {"file": "two"})
    assert said(app) == "v1.2.3-dirty\n M file\n"
    git(app.dir, "checkout", "file")
    app.edit("--short", "-s")
    assert said(app) == "v1.2.3-dirty\n M recipe.ini\n"


def test_one_commit_is_one_source_on_any_branch_or_none(tagged):
    app = tagged(build="git rev-parse --abbrev-ref HEAD >/out/said; git for-each-ref >>/out/said")
    app.run()
    for switch in (["-b", "other"], ["--detach"]):
        git(app.dir, "checkout", "-q", *switch)
        assert "up to date" in app.run()
        assert app.json("verify", app.cell)["verdict"] == "identical"


def test_the_history_has_no_credential_of_the_recipe(tagged):
    app = tagged(env={"INDEX": "https://me:hunter2@a.example/"},
                 files={"other.ini": "[build]\nbuild = curl https://me:hunter2@a.example/\n"},
                 build=f"""{DESCRIBE}
        git cat-file --batch-all-objects --batch >/out/objects
        git archive HEAD >/out/archive; cat *.ini >/out/recipes""")
    assert said(app) == "v1.2.3\n"
    for name in ("objects", "archive", "recipes"):
        text = (app.out / name).read_bytes()
        assert b"curl https://a.example/" in text and b"hunter2" not in text
    assert "hunter2" not in app.shell("cat *.ini")


def test_a_large_file_is_not_held_in_memory(tagged):
    app = tagged(build=f"{DESCRIBE}; git cat-file -s HEAD:large >>/out/said")
    with open(app.dir / "large", "wb") as large:
        for _ in range(240):
            large.write(os.urandom(1000000))
    git(app.dir, "config", "core.compression", "0")
    commit(app.dir)
    git(app.dir, "tag", "v2")
    with app.start("run", stderr=None) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and usage.ru_maxrss < 200000
    assert (app.out / "said").read_text() == "v2\n240000000\n"


def test_another_users_checkout_needs_safe_directory(project, tmp):
    if os.getuid() != 0:
        pytest.skip("only root can make another user's checkout")
    app = project(build="cp file /out")
    commit(app.dir, {"file": "one"})
    subprocess.run(["chown", "-R", str(NOBODY), app.dir], check=True)
    write_files(tmp, {"none": "", "safe": f"[safe]\ndirectory = {app.dir}\n"})
    assert "safe.directory" in app.run(env={"GIT_CONFIG_GLOBAL": tmp / "none"}, status=3)
    app.run(env={"GIT_CONFIG_GLOBAL": tmp / "safe"})


def test_a_checkouts_settings_run_no_program(tagged, tmp):
    app = tagged()
    blob = git(app.dir, "rev-parse", "HEAD:file")
    (app.dir / ".git/objects" / blob[:2] / blob[2:]).unlink()
    for name, value in {"core.repositoryformatversion": "1", "extensions.partialclone": "origin",
                        "remote.origin.url": app.dir, "remote.origin.promisor": "true",
                        "remote.origin.uploadpack": f"touch {tmp}/ran; false"}.items():
        git(app.dir, "config", name, value)
    assert blob in app.run(status=3) and not (tmp / "ran").exists()
