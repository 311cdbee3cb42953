"""`cudabox shell`."""
import os
import subprocess
import termios

import pytest

from harness.archives import tar
from harness.project import commit, write_files
from harness.terminal import Terminal

PROMPT = r"\] /build/src \$ "


def test_a_command_exits_as_it_does_and_keeps_its_streams(project, tmp):
    write_files(tmp, {"input": "piped\n"})
    with open(tmp / "input") as stdin:
        result = project().cudabox("shell", "--", "sh", "-c", "cat; echo e >&2; exit 42",
                                   status=42, stdin=stdin)
    assert (result.stdout, result.stderr) == ("piped\n", "e\n")


def test_a_missing_command_is_127(project):
    assert "nosuch" in project().cudabox("shell", "--", "nosuch", status=127).stderr


def test_the_source_is_live_and_git_is_read_only(project):
    app = project()
    commit(app.dir)
    app.shell("echo made >new; touch /out/x; if touch .git/hooks/post-commit; then exit 1; fi")
    assert sorted(os.listdir(app.dir)) == [".git", "new", "recipe.ini", "recipe.lock"]


@pytest.fixture
def fetching(project, tmp):
    """One fetched source lies in the project, and another within that."""
    write_files(tmp, {"a.tar": tar({"a/one": "1"}), "b.tar": tar({"b/two": "2"})})
    return project(extra="[fetch a]\nsource = ../a.tar\npath = third/a\n"
                         "[fetch b]\nsource = ../b.tar\npath = third/a/b\n")


def test_a_fetch_within_the_project_is_there_and_leaves_no_trace(fetching):
    assert fetching.shell("cat third/a/one third/a/b/two; echo -n edited >third/a/one") == "12"
    assert sorted(os.listdir(fetching.dir)) == ["recipe.ini", "recipe.lock"]
    assert fetching.shell("cat third/a/one; touch third/mine") == "edited"
    assert os.listdir(fetching.dir / "third") == ["mine"]
    assert (fetching.dir / "third").stat().st_mode == fetching.dir.stat().st_mode
    (fetching.dir / "third/a").mkdir()
    assert fetching.shell("cat third/a/b/two") == "2"
    assert os.listdir(fetching.dir / "third/a") == []


def test_a_fetch_hides_no_file_of_the_users_and_follows_no_link(fetching, tmp):
    write_files(fetching.dir, {"third/a/one": "mine"})
    assert fetching.shell("cat third/a/one third/a/b/two") == "mine2"
    (fetching.dir / "third").rename(tmp / "outside")
    (fetching.dir / "third").symlink_to(tmp / "outside")
    assert "[fetch b] is not at third/a/b" in fetching.cudabox("shell", "--", "true").stderr
    assert os.listdir(tmp / "outside/a") == ["one"]


def test_a_fetch_stays_for_one_shell_when_another_ends(fetching):
    fetching.shell("true")
    command = ["shell", "--", "sh", "-c", "echo ready; read go; cat third/a/one"]
    first = fetching.start(*command, stdin=subprocess.PIPE)
    assert first.stdout.readline() == "ready\n"
    second = fetching.start(*command, stdin=subprocess.PIPE)
    assert second.stdout.readline() == "ready\n"
    assert [shell.communicate("\n")[0] for shell in (first, second)] == ["1", "1"]
    assert not (fetching.dir / "third").exists()


def test_bind_shows_one_more_folder(project, tmp):
    write_files(tmp, {"data/file": "bound"})
    app = project()
    assert app.shell(f"cat {tmp}/data/file", "--bind", tmp / "data") == "bound"
    assert "would clash" in app.cudabox("shell", "--bind", "/usr", status=2).stderr


def test_a_matrix_needs_a_choice(project):
    app = project(matrix={"size": "s, m"}, env={"SIZE": "${size}"})
    assert "--only gcc13-glibc2.28-sizes" in app.cudabox("shell", status=2).stderr
    assert app.shell("echo $SIZE", "--only", "*sizem") == "m\n"


def test_the_terminal_has_job_control_ctrl_c_and_resizing(project):
    with Terminal(project(), "shell") as terminal:
        terminal.expect(PROMPT)
        for key, sign in ("\x1a", "Stopped"), ("\x03", r"\^C"):
            # One program prints and waits, since bash may lose a signal just before an exec.
            terminal.type("cat - /dev/tty <<<run$((1 + 1))\n")
            terminal.expect("run2")
            terminal.type(key)
            terminal.expect(sign)
            terminal.expect(PROMPT)
        terminal.type("stty size\n")
        terminal.expect("24 100")
        terminal.resize(50, 132)
        terminal.type("until stty size | grep -x '50 132'; do sleep 0.05; done; kill -9 %1\n")
        terminal.expect(r"[\r\n]50 132\r")
        terminal.type("wait; exit 5\nexit 5\n")
        assert terminal.finish() == 5
        assert termios.tcgetattr(terminal.master)[3] & termios.ICANON


def test_a_shell_that_ends_leaves_out_to_another_shell_of_the_cell(project):
    app = project()
    first = app.start("shell", "--", "bash", "-c", "echo ready; read n; echo kept >/out/a", stdin=subprocess.PIPE)
    assert first.stdout.readline() == "ready\n"
    app.shell("true")
    first.communicate("\n")
    assert app.shell("cat /out/a") == "kept\n"
