"""Asks a project's build backend, in a box, what it needs.

    backend_needs.py QUESTION ANSWER

Both are JSON files. QUESTION has these keys, of which only the first must be there:

    dir              The project's folder.
    config_settings  KEY=VALUE, for the hooks.
    hooks            The get_requires_* hooks to call.
    metadata         Whether to ask what the wheel will depend on, and for that:
    build_extras     The project's own extras that the build is to have; null if it has not the project.
    test_extras      Those that the tests are to have.
    wheel_dir        If given, the wheel is built, and left there.

ANSWER gets "asked", which is all that the build needs, and "unmet", which is what the box lacks of
that. Unless a hook's need is unmet, it also gets "dependencies" or the built wheel's "metadata".
"""
from __future__ import annotations

import email
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import backend
import extras


def call_here(hook: str, arguments: str, result: str) -> None:
    # The project may have modules of these names.
    del sys.modules["backend"], sys.modules["extras"], sys.modules["metadata"]
    function = getattr(backend.load_backend(), hook, None)
    Path(result).write_text(json.dumps(function(*json.loads(arguments)) if function else None))


def call(question: dict[str, Any], hook: str, *arguments: Any) -> Any:
    """Each hook gets a process of its own, as backends expect. None if the backend lacks it."""
    settings = backend.parse_settings(question.get("config_settings", []))
    result = os.path.join(tempfile.mkdtemp(), "result")
    given = json.dumps([*arguments, settings] if settings else arguments)
    if subprocess.run([sys.executable, os.path.abspath(__file__), hook, given, result]).returncode:
        sys.exit(1)
    return json.loads(Path(result).read_text())


def build(question: dict[str, Any], folder: str) -> str:
    """Returns the wheel's metadata."""
    os.makedirs(folder, exist_ok=True)
    built = os.path.join(folder, "built.whl")
    os.rename(os.path.join(folder, call(question, "build_wheel", folder)), built)
    with zipfile.ZipFile(built) as wheel:
        [name] = [name for name in wheel.namelist() if name.count("/") == 1 and name.endswith(".dist-info/METADATA")]
        return wheel.read(name).decode(errors="replace")


def add_dependencies(question: dict[str, Any], answer: dict[str, Any]) -> None:
    folder = tempfile.mkdtemp()
    prepared = call(question, "prepare_metadata_for_build_wheel", folder)
    if not prepared:
        sys.exit("error: the backend cannot tell the wheel's metadata without building it")
    metadata = email.message_from_string(Path(folder, prepared, "METADATA").read_text(encoding="utf-8"))
    project = extras.Project.of_metadata(metadata)
    try:
        answer["dependencies"] = project.requirements(question["test_extras"] + (question["build_extras"] or []))
        if question["build_extras"] is not None:
            answer["asked"] += project.requirements(question["build_extras"])
    except extras.Unknown as error:
        answer["refusal"] = str(error)


def unmet(lines: list[str]) -> list[str]:
    return [line for line in lines if not backend.is_met(line)]


def main() -> None:
    if len(sys.argv) > 3:
        return call_here(*sys.argv[1:])
    question = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    os.chdir(question["dir"])
    asked = [line for hook in question.get("hooks", []) for line in call(question, hook) or []]
    answer: dict[str, Any] = {"asked": asked}
    if not unmet(answer["asked"]):
        if question.get("metadata"):
            add_dependencies(question, answer)
        if question.get("wheel_dir"):
            answer["metadata"] = build(question, question["wheel_dir"])
    answer["unmet"] = unmet(answer["asked"])
    Path(sys.argv[2]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
