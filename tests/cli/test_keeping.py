"""Nothing of the user's is lost: in the output folder, in a shell, or to an interruption."""
import os
import shutil
import signal
import subprocess

import pytest

from harness.archives import tar
from harness.hosts import NO_LOCKS_OR_LINKS
from harness.project import output_of, wait_until, write_files


@pytest.fixture
def app(project, tmp):
    def create(**sections):
        made = project(**sections)
        made.env["CUDABOX_WORK"] = tmp / "work"
        return made
    return create


def test_a_file_saved_beside_the_outputs_stays_there(project):
    app = project(files={"input": "1"}, build="mkdir /out/bin; cp input /out/bin/$(cat input)")
    app.run()
    mine = {"out/bin/results.csv": "a", "out/plots/a.png": "b", "notes.txt": "c", "recorded/a": "d"}
    write_files(app.cell, mine)
    assert "up to date" in app.run()
    for text, status in ("2", 0), ("a/b", 1), ("a/c", 1), ("3", 0):
        write_files(app.dir, {"input": text})
        app.run(status=status)
    assert {name: (app.cell / name).read_text() for name in mine} == mine
    assert sorted(os.listdir(app.out / "bin")) == ["3", "results.csv"]


def test_one_whose_place_is_taken_is_moved_and_named(project):
    app = project(files={"names": "config"}, build="for n in $(cat names); do echo new >/out/$n; done")
    app.run()
    write_files(app.out, {"config": "edited", "later": "mine"})
    write_files(app.dir, {"names": "config later"})
    said = app.run()
    write_files(app.out, {"config": "edited again"})
    app.run()
    assert "your config, as cudabox-out/gcc13-glibc2.28/saved/config" in said
    assert [(app.cell / name).read_text() for name in
            ("saved/config", "saved/later", "saved-2/config", "out/config", "out/later")] == \
        ["edited", "mine", "edited again", "new\n", "new\n"]


def test_without_its_manifest_an_old_output_is_kept_but_not_among_the_new(project):
    app = project(build="touch /out/old /out/same")
    app.run()
    (app.cell / "manifest.json").unlink()
    app.edit("/old", "/new")
    app.run()
    assert sorted(os.listdir(app.out)) == ["new", "same"]
    assert os.listdir(app.cell / "saved") == ["old"]


@pytest.mark.parametrize("recipes", [["a/recipe.ini", "b/recipe.ini"], ["a/one.ini", "a/two.ini"]])
def test_recipes_that_share_an_output_folder_keep_their_outputs(project, tmp, recipes):
    app = project()
    for number, recipe in enumerate(recipes):
        write_files(tmp, {recipe: app.recipe.read_text().replace("true", f"touch /out/{number}")})
        shutil.copy(app.lock, (tmp / recipe).with_suffix(".lock"))
    app.run(tmp / recipes[0], "--out", "dist")
    assert "another recipe's outputs moved to dist/others/" in app.run(tmp / recipes[1], "--out", "dist")
    app.run(tmp / recipes[1], "--out", "dist", "--force")
    assert len(list(app.dir.glob("dist/others/*/*/out/0"))) == 1
    assert "up to date" in app.run(tmp / recipes[0], "--out", "dist")
    assert os.listdir(app.dir / "dist/gcc13-glibc2.28/out") == ["0"]
    assert len(list(app.dir.glob("dist/others/*/*/out/1"))) == 1


def test_a_project_that_has_moved_is_still_its_outputs_owner(project, tmp):
    app = project(build="touch /out/a")
    app.run()
    app.dir = app.dir.rename(tmp / "moved")
    assert "up to date" in app.run()


@pytest.mark.parametrize("command", [["run"], ["test"], ["verify", "elsewhere/gcc13-glibc2.28"]])
def test_a_link_named_like_the_output_folder_is_not_followed(project, tmp, command):
    app = project(build="echo $JOBS >/out/a")
    app.run("--out", "elsewhere")
    (tmp / "private").mkdir()
    (app.dir / "cudabox-out").symlink_to(tmp / "private")
    assert "give '--out cudabox-out'" in app.cudabox(*command, status=2).stderr
    assert not os.listdir(tmp / "private")
    app.run("--out", "cudabox-out")
    assert (tmp / "private/report.md").exists()


@pytest.mark.parametrize("section, folder", [("project", "."), ("fetch dep", "../dep")])
def test_edits_to_a_fetched_source_outlast_the_shell(app, tmp, section, folder):
    write_files(tmp, {"a.tar": tar({"top/a.c": "int a;\n"})})
    made = app(extra=f"[{section}]\nsource = {tmp}/a.tar\n", build=f"cp {folder}/a.c /out")
    made.shell(f"cd {folder}; gcc -c a.c")
    assert not os.listdir(tmp / "work/shell")
    said = made.cudabox("shell", "--", "sh", "-c", f"echo 'int b;' >>{folder}/a.c").stderr
    [kept] = (tmp / "work/shell").iterdir()
    assert str(kept) in said and made.shell(f"cat {folder}/a.c") == "int a;\nint b;\n"
    made.run()
    assert (made.out / "a.c").read_text() == "int a;\n"
    shutil.rmtree(kept)
    assert made.shell(f"cat {folder}/a.c") == "int a;\n"


@pytest.mark.parametrize("file_system", [[], NO_LOCKS_OR_LINKS], ids=["local", "no locks or links"])
def test_runs_leave_the_tree_under_an_open_shell_alone(app, tmp, file_system):
    made = app(files={"input": "first"}, build="cp input made; grep third input")
    made.command = [*file_system, *made.command]
    made.run(status=1)
    with made.start("shell", "--failed", "--", "sh", "-c", "echo ready; read line; cat made",
                    stdin=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == "ready\n"
        write_files(made.dir, {"input": "second"})
        made.run(status=1)
        assert made.shell("cat made", "--failed") == "second"
        write_files(made.dir, {"input": "third"})
        made.run()
        assert shell.communicate("go\n")[0] == "first"
    made.run("--force")
    assert not os.listdir(tmp / "work/failed")


def test_a_failed_tree_that_was_edited_stays(app, tmp):
    made = app(files={"a.c": "wrong"}, build="gcc -c a.c")
    made.run(status=1)
    made.shell("echo 'int right;' >a.c", "--failed")
    write_files(made.dir, {"a.c": ""})
    [kept] = (tmp / "work/failed").iterdir()
    assert f"kept       {kept}" in made.run()
    assert (kept / "build/src/a.c").read_text() == "int right;\n"


def test_failed_trees_share_one_copy_of_the_source(app, tmp):
    made = app(files={"data": os.urandom(5000000)}, matrix={"n": "1, 2, 3, 4"}, build="test -e mended")
    for number in "1234":
        made.run("--only", f"*n{number}", status=1)
    assert int(output_of("du", "-sb", tmp / "work").split()[0]) < 6000000
    made.shell("echo edited >data", "--failed", "--only", "*n1")
    assert made.shell("wc -c <data", "--failed", "--only", "*n2") == "5000000\n"
    write_files(made.dir, {"mended": ""})
    made.run()
    assert int(output_of("du", "-sb", tmp / "work").split()[0]) < 1000000


@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_build_leaves_its_log_its_tree_and_the_last_outputs(app, tmp, step, number):
    wait = ("if [ -e wait ]; then touch begun; until [ -e go ]; do sleep 0.05; done; "
            "echo half way; printf 'and on to https://me:half-a-pass'; touch made; sleep 999; fi")
    made = app(build=f"touch /out/a; {wait if step == 'build' else ''}", test=wait)
    made.run()
    write_files(made.dir, {"wait": ""})
    # The tests themselves may run under nohup.
    with made.start("run", start_new_session=True,
                    preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        [begun] = wait_until(lambda: list(tmp.glob("work/.cud*/cell-??????/build/src/begun")), "the step")
        # The box goes on, so the signal comes before cudabox has read what the step printed.
        os.killpg(process.pid, signal.SIGSTOP)
        begun.with_name("go").touch()
        wait_until(begun.with_name("made").exists, "the step to print")
        os.killpg(process.pid, number)
        os.killpg(process.pid, signal.SIGCONT)
        assert "interrupted.log" in process.communicate()[1] and process.returncode == -number
    assert (made.cell / "interrupted.log").read_text().endswith("\nhalf way\nand on to \n")
    made.shell("test -e made -a -e /out/a", "--failed")
    (made.dir / "wait").unlink()
    assert "up to date" in made.run()
