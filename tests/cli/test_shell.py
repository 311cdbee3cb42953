"""`cudabox shell`."""
import os
import termios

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
            terminal.type("(echo run$((1 + 1)); exec sleep 1000)\n")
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
