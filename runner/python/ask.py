"""Lets the backend of the project in this folder build up to its first compile, and prints as JSON:

    variables           name -> value or default, of each variable that the project's own code read
    passes_cmake_args   whether $CMAKE_ARGS reached CMake
    came_to_compile     whether it got that far

It ends without cleaning up, so the trees that CMake and Meson have configured stay to be read. Its
one argument starts the names of temporary folders.
"""
from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import traceback
from typing import Any, NoReturn

import backend

MARK = "-DCUDABOX_ASKS=1"
PROJECT = os.getcwd()
ANSWER = os.fdopen(os.dup(1), "w")

variables: dict[str, str] = {}
passes_cmake_args = False


def finish(came_to_compile: bool) -> NoReturn:
    json.dump({"variables": variables, "passes_cmake_args": passes_cmake_args,
               "came_to_compile": came_to_compile}, ANSWER)
    ANSWER.flush()
    os._exit(0)


def is_read_by_project() -> bool:
    """Whether the innermost caller, but for this file and os.environ's own code, is the project's."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals is globals() or frame.f_globals.get("__name__") in ("os", "collections.abc"):
            continue
        # setuptools runs setup.py as a text, so its code has no file name.
        file = str(frame.f_globals.get("__file__", "/"))
        return os.path.join(PROJECT, file).startswith(PROJECT + "/")
    return False


def watch_variables() -> None:
    environ: Any = type(os.environ)
    real_getitem, real_get = environ.__getitem__, environ.get

    def getitem(self: Any, name: Any) -> Any:
        is_noted = isinstance(name, str) and is_read_by_project()
        if is_noted:
            variables.setdefault(name, "")
        value = real_getitem(self, name)
        if is_noted:
            variables[name] = value
        return value

    def get(self: Any, key: Any, default: Any = None) -> Any:
        value = real_get(self, key, default)
        # The default shows how the project spells its values, such as 0 or FALSE.
        if variables.get(key) == "" and isinstance(value, str):
            variables[key] = value
        return value

    environ.__getitem__, environ.get = getitem, get


def words_of(command: Any) -> list[str]:
    if isinstance(command, (str, bytes, os.PathLike)):
        try:
            return shlex.split(os.fsdecode(command))
        except ValueError:
            return []
    return [os.fsdecode(word) for word in command]


def starts_compiling(words: list[str]) -> bool:
    program = os.path.basename(words[0]) if words else ""
    if program in ("ninja", "make", "gmake"):
        return "--version" not in words
    if program in ("cmake", "meson"):
        return "--build" in words or "compile" in words
    # A compile from anywhere else is only a probe.
    callers = [frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe())]
    return "-c" in words and "-o" in words and "build_extension" in callers


def watch_commands() -> None:
    popen: Any = subprocess.Popen
    real_init = popen.__init__

    def init(self: Any, args: Any, *more: Any, **options: Any) -> None:
        global passes_cmake_args
        words = words_of(args)
        if MARK in words:
            passes_cmake_args = True
        if starts_compiling(words):
            finish(came_to_compile=True)
        real_init(self, args, *more, **options)

    popen.__init__ = init


def main() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.environ["CMAKE_ARGS"] = f"{os.environ.get('CMAKE_ARGS', '')} {MARK}".strip()
    del sys.modules["backend"]  # The project may have a module of that name.
    watch_variables()
    watch_commands()
    try:
        backend.build(os.path.join(os.environ["TMPDIR"], "asked-wheel"))
    finally:
        finish(came_to_compile=False)


if __name__ == "__main__":
    main()
