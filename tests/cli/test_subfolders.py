"""Commands find the recipe from a subfolder, and take the cell last used."""
import os
import shlex
import subprocess

import pytest

from harness.project import NOBODY, commit, git, write_files

MAIN = {"src/deep/a.c": "int main() { return 0; }\n"}
BUILD = "gcc -o /out/a src/deep/a.c"
CELL = "gcc13-glibc2.28-n"
SAYS_N = 'printf "#!/bin/sh\\necho ${n}\\n" >/out/say; chmod +x /out/say'


def test_every_command_finds_the_recipe_above_and_says_so(project):
    app = project(files=MAIN, build=BUILD, test={"run": "/out/a", "clean": "yes"})
    deep = app.dir / "src/deep"
    assert "../../cudabox-out/gcc13-glibc2.28/out/a" in app.run(cwd=deep)
    manifest = app.manifest
    assert "up to date" in app.run() and "up to date" in app.run(cwd=app.dir / "src")
    app.run("--force")
    assert app.manifest == manifest
    for command in (["plan"], ["lock", "--check"], ["test"], ["env"], ["exec", "--", "a"], ["shell", "--", "true"]):
        assert app.cudabox(*command, cwd=deep).stderr.startswith("cudabox: using ../../recipe.ini\n")
    assert "--to DIR" in app.cudabox("mirror", cwd=deep, status=2).stderr
    assert os.listdir(deep) == ["a.c"]
    assert app.cudabox("exec", "--", "a", cwd=deep, env={"PMIX_RANK": 3}).stderr == ""
    assert "'cudabox exec -- PROGRAM'" in app.cudabox("exec", cwd=deep, status=2).stderr


def test_what_is_typed_stays_relative_to_where_the_user_stands(project):
    app = project(files=MAIN, build=BUILD)
    deep = app.dir / "src/deep"
    app.run("--out", "mine", cwd=deep)
    assert (deep / "mine/gcc13-glibc2.28/out/a").exists()
    assert app.cudabox("exec", "--out", "mine", "--", "pwd", "-P", cwd=deep).stdout == f"{deep}\n"
    assert "recipe.ini: No such file" in app.run(".", cwd=deep, status=2)


def test_a_shell_starts_in_the_matching_folder_unless_the_recipe_is_named(project):
    app = project(files=MAIN, build="false")
    deep = app.dir / "src/deep"
    assert app.shell("pwd; ls", cwd=deep) == "/build/src/src/deep\na.c\n"
    assert app.shell("pwd; ls", "--isolation", "paths", cwd=deep).endswith("/src/deep\na.c\n")
    assert app.shell("pwd", "../..", cwd=deep) == "/build/src\n"

    [command] = [line.split("to look")[1] for line in app.run(cwd=deep, status=1).splitlines() if "to look" in line]
    assert app.cudabox(*shlex.split(command)[1:], "--", "pwd", cwd=deep).stdout == "/build/src/src/deep\n"
    (app.dir / "new").mkdir()
    assert app.shell("pwd", "--failed", cwd=app.dir / "new") == "/build/src\n"


def refusal(app, **options):
    said = app.cudabox("plan", cwd=app.dir / "src/deep", status=2, **options).stderr
    assert "To use it, name it: 'cudabox plan ../../recipe.ini'" in said
    app.cudabox("plan", "../../recipe.ini", cwd=app.dir / "src/deep", **options)
    return said


def test_a_recipe_out_of_bounds_is_used_only_if_it_is_named(project):
    app = project(files=MAIN)
    assert "your whole home" in refusal(app, env={"HOME": app.dir})
    assert "No such file" in app.cudabox("plan", cwd=app.dir / "src/deep", env={"HOME": app.dir / "src"},
                                         status=2).stderr
    app.dir.chmod(0o1777)
    assert "all users share its folder" in refusal(app)
    app.dir.chmod(0o755)
    commit(app.dir / "src")
    assert "outside this git checkout" in refusal(app)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_another_users_recipe_is_used_only_if_it_is_named(project):
    app = project(files=MAIN)
    os.chown(app.recipe, NOBODY, NOBODY)
    assert "belongs to another user" in refusal(app)


def test_a_submodule_is_part_of_the_project(project, tmp):
    app = project()
    commit(tmp / "library", {"inner/a.c": ""})
    commit(app.dir)
    git(app.dir, "submodule", "add", "-q", tmp / "library", "third")
    assert "using ../../recipe.ini" in app.cudabox("plan", cwd=app.dir / "third/inner").stderr


def test_fix_edits_the_recipe_above_and_init_starts_another(project):
    source = "#include <stdio.h>\nint main() { int unused; }\n"
    app = project(files={"sub/a.c": source, "sub/Makefile": "a:\n\tgcc -Wall -Werror -o a a.c\n"},
                  build="make -C sub; cp sub/a /out")
    sub, before = app.dir / "sub", app.recipe.read_text()
    [offer] = [line for line in app.run(cwd=sub, status=1).splitlines() if "can apply" in line]
    assert "these lines of ../recipe.ini changed" in app.cudabox(*offer.split("'")[1].split()[1:], cwd=sub).stderr
    app.recipe.write_text(before)
    app.run("--fix", cwd=sub)
    assert "-Wno-error" in app.recipe.read_text() and not (sub / "recipe.ini").exists()
    assert "There is ../recipe.ini too" in app.cudabox("init", cwd=sub).stderr
    assert "using" not in app.cudabox("plan", "--github", cwd=sub).stderr


@pytest.fixture
def matrix(project):
    return project(matrix={"n": "1, 2, 3"}, files=MAIN, build=SAYS_N, env={"N": "${n}"})


def say(app, *options, **more):
    return app.cudabox("exec", *options, "--", "say", **more)


def test_the_cell_last_used_is_taken_and_named(matrix):
    matrix.run()
    assert f"choose one with --only:\n  {CELL}1\n  {CELL}2\n" in say(matrix, status=2).stderr
    assert say(matrix, "--only", "*n2").stderr == ""
    again = say(matrix, cwd=matrix.dir / "src")
    assert again.stdout == "2\n" and again.stderr.endswith(f"cudabox: using {CELL}2, the cell last used\n")
    assert matrix.shell("echo $N") == "2\n"

    matrix.shell("true", "--only", "*n3")
    env = matrix.cudabox("env")
    assert f"{CELL}3/out" in env.stdout and "last used" in env.stderr and "last used" not in env.stdout
    matrix.run("--only", "*n1")
    assert say(matrix).stdout == "1\n"
    assert "3 up to date" in matrix.run() and "2 up to date" in matrix.run("--only", "*n[23]")
    assert "there are 2 cells" in say(matrix, "--only", "*n[12]", status=2).stderr
    assert say(matrix).stdout == "1\n"

    matrix.edit("1, 2, 3", "2, 3")
    assert f"The recipe no longer has {CELL}1" in say(matrix, status=2).stderr


def test_each_recipe_and_output_folder_has_its_own_last_cell(matrix):
    write_files(matrix.dir, {"other.ini": matrix.recipe.read_text(), "other.lock": matrix.lock.read_text()})
    matrix.run("--only", "*n1")
    matrix.run("--only", "*n2", "--out", "elsewhere")
    assert (say(matrix).stdout, say(matrix, "--out", "elsewhere").stdout) == ("1\n", "2\n")
    assert "choose one" in say(matrix, "other.ini", status=2).stderr
    assert "has not been built" in say(matrix, "--only", "*n3", status=2).stderr
    assert say(matrix, "./recipe.ini").stdout == say(matrix, ".").stdout == "1\n"


def test_many_ranks_agree_and_one_speaks(matrix):
    matrix.run()

    def start_ranks(*options, variable="PMIX_RANK"):
        ranks = [matrix.start("exec", *options, "--", "say", env={variable: rank}) for rank in range(64)]
        return [rank.communicate() for rank in ranks]

    assert set(start_ranks("--only", "*n1", variable="UNKNOWN_RANK")) == {("1\n", "")}
    assert start_ranks() == [("1\n", f"cudabox: using {CELL}1, the cell last used\n"), *[("1\n", "")] * 63]


def test_an_output_folder_that_cannot_be_written_keeps_its_last_cell(matrix):
    matrix.own_store()
    matrix.run()
    say(matrix, "--only", "*n1")
    matrix.as_ordinary_user()
    subprocess.run(["chmod", "-R", "a-w", matrix.dir / "cudabox-out"], check=True)
    chosen = say(matrix, "--only", "*n2")
    assert (chosen.stdout, chosen.stderr) == ("2\n", "")
    assert say(matrix).stdout == "1\n"
