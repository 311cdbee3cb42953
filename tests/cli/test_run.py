"""`cudabox run` on one cell: steps, records, the up-to-date check, and failures."""
import hashlib
import os
import re
import shutil
import time

import pytest

from harness.hosts import small_disk
from harness.paths import ROOT, STORE
from harness.project import Project, output_of, read_json, wait_until, write_files
from harness.terminal import Terminal


def mirror_of(lock, folder):
    """conda-forge as far as a lock needs it, from the tests' store."""
    for pins in read_json(lock)["pins"].values():
        for pin in pins["archives"]:
            link = folder / pin["path"]
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(STORE / "archives" / pin["sha256"])
    return folder


def test_the_demo_gives_the_same_bytes_to_an_ordinary_user_with_an_empty_store(tmp, serve):
    def copy(name):
        shutil.copytree(ROOT / "recipes", tmp / name, ignore=shutil.ignore_patterns("cudabox-out"))
        return Project(tmp / name, "saxpy.ini")
    first, second = copy("first"), copy("a sécond one")
    said = first.run("saxpy.ini", "--locked")
    assert "CUDA 12.6.85 (conda-forge), gcc 13" in said and "out/saxpy" in said
    assert output_of(first.out / "saxpy").startswith("built by nvcc 12.6.85\n")
    assert not re.search("RPATH|RUNPATH", output_of("readelf", "-d", first.out / "saxpy"))

    second.env.update(CUDABOX_STORE=None, XDG_CACHE_HOME=None,
                      CUDABOX_CONDA_FORGE_URL=serve(mirror_of(first.lock, tmp / "mirror")))
    home = second.as_ordinary_user()
    said = second.run("saxpy.ini", "--locked", umask=0o077)
    assert said.count("NVIDIA's licence applies") == 1
    assert (second.cell / "manifest.json").read_bytes() == \
        (first.cell / "manifest.json").read_bytes()
    assert sorted(os.listdir(home)) == [".cache", "cudabox"]
    assert os.listdir(home / ".cache") == ["cudabox"]


def test_steps_run_in_order_and_are_recorded(project):
    app = project(build={"configure": "echo one >steps", "build": "echo two >>steps; echo said",
                         "install": "cp steps /out; ln -s steps /out/link"},
                  test="grep two /out/steps")
    result = app.cudabox("run")
    assert result.stdout == ""
    assert re.search(r"configure +\S+\n +build +\S+\n +install +\S+\n +test ", result.stderr)
    assert app.manifest["outputs"] == {
        "link": {"link": "steps"},
        "steps": {"sha256": hashlib.sha256(b"one\ntwo\n").hexdigest(), "size": 8,
                  "executable": False}}
    assert [step["name"] for step in app.record["steps"]] == \
        ["configure", "build", "install", "test"]
    assert app.record["test"] == "passed" and "said\n" in app.log
    assert str(app.dir) not in (app.cell / "manifest.json").read_text()


def test_a_recipe_as_windows_saves_it_builds_the_same(project):
    long = "x" * 2000
    clean = project("clean", files={"sp ace/é.txt": "text"}, project={"source": "sp ace"},
                    build=f"""
        echo {long} >/out/long ; echo 'a ; b # c' >/out/marks

        cp é.txt /out""")
    messy = project("messy", files={"sp ace/é.txt": "text", "recipe.ini": (
        "\ufeff[Project]\r\n  Source: \"sp ace\" ; a note\r\n[HOST]\r\n\tCompiler = GCC 13\r\n"
        f"[Build]\r\n  BUILD: echo {long} >/out/long ; echo 'a ; b # c' >/out/marks\r\n\r\n"
        "      cp é.txt /out")})
    clean.run(), messy.run()
    assert messy.manifest == clean.manifest
    assert (messy.out / "marks").read_text() == "a ; b # c\n"


def test_env_expands_from_the_box_alone(project):
    app = project(env={"Mixed": "$HOME/a ; b", "PATH": "/x:$PATH", "FROM_HOST": "<$SECRET>"},
                  build='echo "$Mixed|$PATH|$FROM_HOST" >/out/env')
    assert "$SECRET in [env] is empty" in app.run(env={"SECRET": "host"})
    assert (app.out / "env").read_text() == "/home/builder/a ; b|/x:/usr/bin:/bin|<>\n"


CHANGES = {
    "source": lambda app: write_files(app.dir, {"input": "other"}),
    "new file": lambda app: write_files(app.dir, {"more": ""}),
    "mode": lambda app: (app.dir / "input").chmod(0o755),
    "recipe": lambda app: app.edit("cp input", "cp -f input"),
    "changed output": lambda app: write_files(app.out, {"input": "tampered"}),
    "lost output": lambda app: (app.out / "input").unlink(),
    "lost manifest": lambda app: (app.cell / "manifest.json").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_cell_is_up_to_date_until_something_changes(project, change):
    app = project(build="cp input /out", files={"input": "first"})
    app.run()
    os.utime(app.dir / "input", (1, 1))
    assert "up to date" in app.run()
    CHANGES[change](app)
    assert "passed in" in app.run()
    assert (app.out / "input").read_bytes() == (app.dir / "input").read_bytes()
    assert "passed in" in app.run("--force")


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    app = project(build="cp input /out", files={"input": "aaaa"})
    app.run(), app.run()
    before = (app.dir / "input").stat()
    write_files(app.dir, {"input": "bbbb"})
    os.utime(app.dir / "input", ns=(before.st_atime_ns, before.st_mtime_ns))
    app.run()
    assert (app.out / "input").read_text() == "bbbb"


def test_a_source_that_has_settled_is_not_read_until_it_changes(project):
    app = project(files={"a": "1"}, build="cp a /out")
    before = (app.dir / "a").stat()
    wait_until(lambda: "up to date" in app.run() and list(app.dir.glob("cudabox-out/*stamp*")),
               "the files to be old enough")
    [note] = app.dir.glob("cudabox-out/*stamp*")
    noted = note.stat().st_ino
    assert "up to date" in app.run() and note.stat().st_ino == noted

    (app.dir / "a").write_text("2")
    os.utime(app.dir / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    wait_until(lambda: time.time() > (app.dir / "a").stat().st_ctime + 3, "the same again")
    app.run()
    assert (app.out / "a").read_text() == "2"


def test_a_cell_is_not_up_to_date_until_its_test_has_passed(project):
    app = project(build="touch /out/a", test="false")
    app.run("--no-test")
    assert "test: ended with status 1" in app.run(status=1)
    assert "up to date" not in app.run(status=1)


def test_a_failure_names_its_first_error_and_keeps_the_last_good_build(project):
    app = project(build="make", files={"Makefile": "all:\n\tgcc -o /out/app app.c\n",
                                       "app.c": "int main() {}"})
    app.run()
    good = (app.out / "app").read_bytes()
    write_files(app.dir, {"app.c": "int main() {\n return oops; }"})
    for _ in range(2):
        said = app.run(status=1)
        assert re.search(r"error +build: app.c:2:9: error: .oops. undeclared", said)
        assert not app.out.exists() and not (app.cell / "manifest.json").exists()
        assert (app.cell / "previous/out/app").read_bytes() == good
    assert app.record["result"] == "failed"


def test_an_empty_out_passes_with_a_hint(project):
    assert "left nothing in /out" in project().run()


@pytest.mark.parametrize("script, message", [
    ("ln -s /etc/passwd /out/a", "leads out of the outputs"),
    ("ln -s ../x /out/a", "leads out of the outputs"),
    ("ln -s . /out/a; ln -s a/.. /out/b", "leads out of the outputs"),
    ("mkfifo /out/a", "is a special file"),
])
def test_outputs_that_are_not_files_fail_the_cell(project, script, message):
    assert message in project(build=script).run(status=1)


def test_outputs_lose_odd_modes_and_cannot_be_changed_by_the_test(project):
    app = project(build="echo >/out/a; chmod 4700 /out/a; mkdir -m 0 /out/d",
                  test="! echo more >>/out/a")
    app.run()
    assert (app.out / "a").stat().st_mode & 0o7777 == 0o755 and "Read-only" in app.log


@pytest.mark.parametrize("taken", ["gcc13-glibc2.28/notes", "report.md"])
def test_what_cudabox_did_not_make_is_never_replaced(project, taken):
    app = project(files={f"mine/{taken}": "precious"})
    assert "is not cudabox's" in app.run("--out", "mine", status=2)
    assert (app.dir / "mine" / taken).read_text() == "precious"


def test_json_goes_to_stdout(project):
    [cell] = project(build="echo >/out/a").json("run")["cells"]
    assert (cell["name"], cell["result"], list(cell["outputs"])) == \
        ("gcc13-glibc2.28", "passed", ["a"])


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals_that_want_it(project, env, coloured):
    app = project(build=r"printf '\033]0;title\007\033[31mred'; false")
    with Terminal(app, "run", env=env) as terminal:
        assert terminal.finish() == 1
    assert bool(re.search("\x1b\\[[0-9;]*m", terminal.everything)) == coloured
    assert "\x1b]" not in terminal.everything
    assert "\x1b" not in app.run(status=1)


def test_a_store_with_no_room_is_refused_before_the_download(project, tmp, serve):
    app, mirror = project(), serve(tmp)
    app.env.update(CUDABOX_STORE=tmp / "small", CUDABOX_CONDA_FORGE_URL=mirror)
    app.command = small_disk(tmp / "small", "size=10m")
    said = app.run(status=3)
    assert "needs about" in said and "CUDABOX_STORE" in said and not mirror.requests


def test_a_disk_that_fills_during_the_build_loses_nothing(project, tmp):
    app = project(build="head -c 5000000 /dev/zero >/out/large")
    app.run()
    app.env["CUDABOX_WORK"] = tmp / "small"
    app.command = small_disk(tmp / "small", "size=1m")
    said = app.run("--force", status=3)
    assert "No space left on device" in said and "CUDABOX_WORK" in said
    assert (app.out / "large").stat().st_size == 5000000


def test_a_store_that_cannot_be_written_names_the_cure(project):
    app = project()
    app.env["CUDABOX_STORE"] = "/proc/no-store"
    assert "Set CUDABOX_STORE" in app.run(status=3)


def test_offline_names_all_that_is_missing(project):
    app = project()
    app.own_store(borrow=())
    said = app.run("--offline", status=3)
    assert "missing: conda-forge/linux-64/bash-" in said and "/gcc_impl_linux-64-" in said


def test_a_no_break_space_as_a_web_page_gives_it_is_a_space(project):
    text = ("[host]\ncompiler = gcc 13 ; pinned\n[env]\nA = 1\n[matrix]\nmode = a, b\n"
            "[build *modea]\ninstall = true \n[build]\nbuild =\n  echo_$A_'x y'_>/out/a\n")
    clean = project("clean", files={"recipe.ini": text.replace("x y", "x\xa0y").replace("_", " ")})
    pasted = project("pasted", files={"recipe.ini": text.replace(" ", "\xa0").replace("_", " ")})
    assert pasted.json("plan")["cells"] == clean.json("plan")["cells"]
    pasted.run("--only", "*modea")
    assert (pasted.out / "a").read_text() == "1 x\xa0y\n"


@pytest.mark.parametrize("first, more", [("x", "$V{0}$V{0}"), ("x" * 100000, "$V0"),
                                         ("$PATH$PATH", "$V{0}$V{0}")])
def test_env_that_expands_past_its_limit_is_refused(project, first, more):
    count = 14 if "PATH" in first else 60
    app = project(env={"V0": first, **{f"V{n + 1}": more.format(n) for n in range(count)}})
    assert "[env] expands to more than the limit" in app.run(status=2)
