"""Notes the Python files that the wheel step does more with than to pack them: setup.py and what it
imports, a file with the version, a generator of code. An edit of one of those calls for the backend."""
from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any

from cudabox_site import HERE, READS

WORKSPACE = os.path.dirname(os.path.dirname(HERE))
# By the last part of their names. Backends pack in modules that have "wheel" in theirs.
COPYING_MODULES = ("shutil", "zipfile", "file_util", "cudabox_install")
OPENING_MODULES = ("pathlib", "codecs", "tokenize")


def is_only_copied(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__", "").startswith(OPENING_MODULES):
        frame = frame.f_back
    if not frame or frame.f_code.co_filename.startswith(f"{WORKSPACE}/src/"):
        return False
    name = frame.f_globals.get("__name__", "").rpartition(".")[2]
    return name in COPYING_MODULES or "wheel" in name


def note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "cpython.run_file") or not isinstance(arguments[0], (str, bytes, os.PathLike)):
        return
    name = os.fsdecode(arguments[0])
    if not name.endswith((".py", ".pyi")):
        return
    path = os.path.abspath(name)
    if path.startswith(f"{WORKSPACE}/") and not path.startswith(HERE) and not is_only_copied(sys._getframe().f_back):
        with open(READS, "ab", buffering=0) as log:
            log.write(os.fsencode(path) + b"\0")


def watch() -> None:
    sys.addaudithook(note)
