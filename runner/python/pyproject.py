"""Prints what a project's pyproject.toml says once the recipe's patches are applied.

    pyproject.py SOURCE DIR <INPUT

INPUT has the manifest's "patches", and the "question" that backend_needs.py would get. This runs on the host,
before there is a box with `patch` in it. So it runs nothing of the project, writes nothing, and never
enters the project's folder.
"""
from __future__ import annotations

import ast
import base64
import importlib
import json
import os
import re
import sys
from typing import Any, Iterator

import extras

LEGACY = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}
NO_FILE = "/dev/null"
FUZZ = 2  # As GNU patch does, ignore up to so many lines of context at each end of a hunk.


class Hunk:
    def __init__(self, start: int) -> None:
        self.start = start
        self.lines: list[str] = []  # Each starts with " ", "-" or "+".

    def side(self, marks: str, fuzz: int) -> list[str]:
        lines = list(self.lines)
        for end in [0, -1] * fuzz:
            if lines and lines[end][0] == " ":
                del lines[end]
        return [line[1:] for line in lines if line[0] in marks]


class Change:
    """What a patch does to one file."""

    def __init__(self, old: str, new: str, keeps_old: bool = True) -> None:
        self.old, self.new, self.keeps_old = old, new, keeps_old
        self.is_move = False  # git's rename or copy, whose names have no a/ and b/.
        self.hunks: list[Hunk] = []

    def names(self, strip: int) -> list[str]:
        strip = 0 if self.is_move else strip
        return [os.path.normpath(name.split("/", strip)[-1]) for name in (self.old, self.new) if name != NO_FILE]


def file_name(header: str) -> str:
    name = header[4:].split("\t")[0].strip().strip('"')
    return re.sub(r" +(\d{4}-\d\d-\d\d|\w{3} \w{3} +\d+) \d\d:\d\d.*", "", name)


def read_unified_hunk(header: re.Match[str], lines: Iterator[str]) -> Hunk:
    hunk = Hunk(int(header[1]))
    old, new = int(header[2] or 1), int(header[3] or 1)
    while old > 0 or new > 0:
        # Editors strip the space that marks an empty line of context.
        line = next(lines, "") or " "
        if line[0] in " -":
            old -= 1
        if line[0] in " +":
            new -= 1
        if line[0] in " -+":
            hunk.lines.append(line)
    return hunk


def read_changes(text: str) -> list[Change]:
    changes: list[Change] = []
    lines, previous, in_move = iter(re.split("\r?\n", text)), "", False
    for line in lines:
        hunk_header = re.match(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", line)
        if line.startswith("diff "):
            in_move = False
        elif line.startswith(("rename to ", "copy to ")):
            changes.append(Change(previous.split(" ", 2)[-1], line.split(" ", 2)[-1], line.startswith("copy")))
            changes[-1].is_move = in_move = True
        elif line.startswith("+++ ") and previous.startswith("--- ") and not in_move:
            changes.append(Change(file_name(previous), file_name(line)))
        elif line.startswith("--- ") and previous.startswith("*** ") and "pyproject.toml" in line:
            raise ValueError("it is a context diff; make it with 'diff -u' or 'git diff'")
        elif hunk_header and changes:
            changes[-1].hunks.append(read_unified_hunk(hunk_header, lines))
        previous = line
    return changes


def apply_hunk(lines: list[str], hunk: Hunk, shift: int) -> None:
    for fuzz in range(FUZZ + 1):
        old = hunk.side(" -", fuzz)
        places = [at for at in range(len(lines) - len(old) + 1) if lines[at:at + len(old)] == old]
        expected = hunk.start + shift - (1 if old else 0)
        if places:
            at = min(places, key=lambda place: abs(place - expected))
            lines[at:at + len(old)] = hunk.side(" +", fuzz)
            return
    raise ValueError("a hunk does not fit")


class Source:
    """The source as the box will have it. Patches are applied only to files that are read."""

    def __init__(self, top: str) -> None:
        self.top = os.path.realpath(top)
        # For each file that patches touch: the file that it began as, and the hunks since. None if it is gone.
        self.patched: dict[str, tuple[str | None, list[tuple[str, list[Hunk]]]] | None] = {}

    def resolve(self, name: str) -> str:
        return os.path.relpath(os.path.realpath(os.path.join(self.top, name)), self.top)

    def has(self, name: str) -> bool:
        name = self.resolve(name)
        if name in self.patched:
            return self.patched[name] is not None
        return os.path.isfile(os.path.join(self.top, name))

    def fits(self, change: Change, strip: int) -> bool:
        return change.old == NO_FILE or any(self.has(name) for name in change.names(strip))

    def add_patch(self, patch: str, changes: list[Change]) -> None:
        strip = 1 if all(self.fits(change, 1) for change in changes) else 0
        for change in changes:
            names = [self.resolve(name) for name in change.names(strip)]
            present = [name for name in names if self.has(name)]
            old = present[0] if present else names[-1]
            began_as, edits = (self.patched.get(old) or (old, [])) if present else (None, [])
            new = names[-1] if change.is_move else old
            self.patched[new] = (began_as, [*edits, (patch, change.hunks)])
            if change.new == NO_FILE or not change.keeps_old:
                self.patched[old] = None

    def read(self, name: str) -> str:
        real = self.resolve(name)
        began_as, edits = self.patched.get(real) or (real, [])
        lines: list[str] = []
        if began_as is not None:
            with open(os.path.join(self.top, began_as), encoding="utf-8", errors="replace") as file:
                lines = file.read().split("\n")
        for patch, hunks in edits:
            length = len(lines)
            try:
                for hunk in hunks:
                    apply_hunk(lines, hunk, len(lines) - length)
            except ValueError:
                sys.exit(f"{patch} does not apply to {real}")
        return "\n".join(lines).lstrip("\ufeff")


def read_pyproject(source: Source, folder: str) -> dict[str, Any]:
    name = os.path.join(folder, "pyproject.toml")
    if not source.has(name):
        if source.has(os.path.join(folder, "setup.py")):
            return {}
        sys.exit("it has no pyproject.toml or setup.py; name the folder that does in 'dir'")
    toml = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "pip._vendor.tomli")
    try:
        return dict(toml.loads(source.read(name)))
    except ValueError as error:
        sys.exit(f"pyproject.toml: {error}")


def hides_arguments(setup_py: str) -> bool:
    """Whether the keywords that setup() gets cannot all be read from this text."""
    try:
        tree = ast.parse(setup_py)
    except (SyntaxError, ValueError):
        return True
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)
             and getattr(node.func, "id", getattr(node.func, "attr", "")) == "setup"]
    return not calls or any(keyword.arg is None for call in calls for keyword in call.keywords)


def may_ask_for_more(source: Source, folder: str, pyproject: dict[str, Any], settings: list[str]) -> bool:
    """False where the backend is known to need only what [backends] in profiles/python.ini lists."""
    system: dict[str, Any] = {**LEGACY, **pyproject.get("build-system", {})}
    backend, tools = re.split("[.:]", system["build-backend"])[0], pyproject.get("tool", {})
    if system.get("backend-path"):
        return True
    if backend == "setuptools":
        paths = {name: os.path.join(folder, name) for name in ("setup.py", "setup.cfg")}
        texts = {name: source.read(path) for name, path in paths.items() if source.has(path)}
        return (any(re.search("setup.requires|fetch_build_eggs", text) for text in texts.values())
                or "setup.py" in texts and hides_arguments(texts["setup.py"]))
    if backend == "scikit_build_core":
        said = json.dumps([tools.get("scikit-build"), settings], default=str)
        # The newest CMake and Ninja meet any lower limit.
        return "dynamic-metadata" in tools or bool(re.search(r'provider|requires|version\W+[^"]*(<|[=~!]=)', said))
    if backend == "hatchling":
        return bool(re.search("hooks|require-runtime", json.dumps(tools.get("hatch"), default=str)))
    return backend not in ("flit_core", "maturin", "mesonpy", "poetry")


def static_requirements(pyproject: dict[str, Any], question: dict[str, Any]) -> tuple[list[str], list[str] | None]:
    """What the project's own `.` adds to the build, and what the tests need; None if only the backend knows."""
    if question.get("without_dependencies") and question["build_extras"] is None:
        return [], []
    table = pyproject.get("project")
    wanted = question["test_extras"] + (question["build_extras"] or [])
    dynamic = table.get("dynamic", []) if table is not None else ["dependencies"]
    if table is None or "dependencies" in dynamic or wanted and "optional-dependencies" in dynamic:
        return [], None
    project = extras.Project(table.get("name", ""), table.get("dependencies", []),
                             table.get("optional-dependencies", {}))
    try:
        to_build = [] if question["build_extras"] is None else project.requirements(question["build_extras"])
        return to_build, project.requirements(wanted)
    except extras.Unknown as error:
        sys.exit(str(error))


def main() -> None:
    top, folder = sys.argv[1:]
    source = Source(top)
    given = json.load(sys.stdin)
    for patch in given["patches"]:
        text = base64.b64decode(patch["base64"]).decode("utf-8-sig", "surrogateescape")
        try:
            source.add_patch(patch["name"], read_changes(text))
        except ValueError as error:
            sys.exit(f"cannot tell what {patch['name']} does to pyproject.toml: {error}")

    pyproject = read_pyproject(source, folder)
    system: dict[str, Any] = {**LEGACY, **pyproject.get("build-system", {})}
    question = given["question"]
    to_build, dependencies = static_requirements(pyproject, question)
    json.dump({"requires": system["requires"] + to_build, "backend": re.split("[.:]", system["build-backend"])[0],
               "asks_more": may_ask_for_more(source, folder, pyproject, question["config_settings"]),
               "dependencies": dependencies}, sys.stdout)


if __name__ == "__main__":
    main()
