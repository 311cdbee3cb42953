"""Follows docs/getting-started.md: runs its commands, makes its edits, and compares the output."""
import os
import re
import subprocess

import pytest

from harness.driver import no_gpu
from harness.paths import BUILD, ROOT, has_namespaces
from harness.project import Project, git

PAGE = ROOT / "docs/getting-started.md"
CUT = "..."
# Lines that depend on the host, or on what the store already holds.
VARYING_LINES = ("note GPU", "download ", "To download", "prepare ", "cpu = ", "processors of ")
VARYING_WORDS = "|".join([
    r"\b(\d+m\d+s|\d+\.\ds)\b",  # A time.
    r"\b[\d.]+ [kMG]B\b",  # A size.
    r"(?<=gcc \d\d)\.\d+\.\d+|(?<=\d\.\d)\.\d+\b",  # The parts of a version that conda-forge may raise.
])
# The page shows no exit status. A command must fail if its output ends in one of these.
FAILURES = ("failed in ", "ninja: build stopped")


def comparable(text):
    return [" ".join(re.sub(VARYING_WORDS, "#", line).split()) for line in text.splitlines()]


def assert_shows(command, shown, printed):
    """The page's lines must all be printed, in that order."""
    remaining = iter(comparable(printed))
    for line in comparable(shown):
        if line != CUT and not line.startswith(VARYING_LINES):
            assert line in remaining, f"'{command}' does not print '{line}':\n{printed}"


def run_commands(app, block):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        if command.startswith("cd "):
            app.dir /= command.removeprefix("cd ")
            continue
        with app.start(command, stderr=subprocess.STDOUT) as process:
            printed = process.stdout.read()
        must_fail = shown.rstrip().rpartition("\n")[2].startswith(FAILURES)
        assert process.returncode == (1 if must_fail else 0), f"{command}:\n{printed}"
        assert_shows(command, shown, printed)


def apply_edit(folder, block):
    """The block is "+++ FILE", and then a diff's lines, with CUT between the places to change."""
    header, _, body = block.partition("\n")
    path = folder / header.removeprefix("+++ ")
    text = path.read_text()
    for hunk in body.split(f"{CUT}\n"):
        lines = hunk.splitlines(keepends=True)
        old = "".join(line[1:] for line in lines if not line.startswith("+"))
        new = "".join(line[1:] for line in lines if not line.startswith("-"))
        assert text.count(old) == 1, f"{path.name} must hold this once:\n{old}"
        text = text.replace(old, new)
    path.write_text(text)


def test_the_first_page_works_as_written(tmp):
    if not has_namespaces():
        pytest.skip("this host does not allow user namespaces")
    (tmp / "home").mkdir()
    (tmp / "home/cudabox").symlink_to(ROOT)
    app = Project(tmp / "home")
    app.command = ["bash", "-c"]
    app.env.update(no_gpu(), PATH=f"{BUILD}:{os.environ['PATH']}", LC_ALL="C",
                   GIT_AUTHOR_NAME="test", GIT_AUTHOR_EMAIL="test@invalid",
                   GIT_COMMITTER_NAME="test", GIT_COMMITTER_EMAIL="test@invalid")

    for kind, block in re.findall(r"^```(console|diff)\n(.*?)^```$", PAGE.read_text(), re.M | re.S):
        if kind == "console":
            run_commands(app, block)
        else:
            apply_edit(app.dir, block)

    assert len(list(app.dir.glob("cudabox-out/cuda*/out/bin/sum"))) == 2
    assert git(app.dir, "status", "--short") == ""
