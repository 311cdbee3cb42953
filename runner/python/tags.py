"""Holds a wheel to what its tags say about Python and the platform."""
from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from binaries import CUDA, files_of, machine_of, symbols_of

HEADERS = "#include <Python.h>\n#include <pythread.h>\n#include <structmember.h>\n"
SHOWN = 5


def tags_of(wheel_name: str) -> list[list[str]]:
    """The wheel's tags for Python, the ABI and the platform."""
    return [tags.split(".") for tags in wheel_name.removesuffix(".whl").split("-")[-3:]]


def minor_of(version: str) -> int:
    return int(version.split(".")[1].removesuffix("t"))


def stable_symbols(minor: int, settings: dict[str, Any]) -> set[str]:
    """What the box's Python declares for the stable ABI of Python 3.minor, with cudabox's corrections."""
    include = subprocess.run(
        [settings["python"], "-I", "-c", "import sysconfig; print(sysconfig.get_path('include'))"],
        check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    text = subprocess.run(["gcc", "-E", "-P", f"-DPy_LIMITED_API=0x03{minor:02x}0000", "-I", include, "-"],
                          input=HEADERS, check=True, stdout=subprocess.PIPE, text=True).stdout
    corrections = settings["stable_abi"]
    symbols = {*re.findall(r"\b_?Py\w+", text), *corrections["also"]} - set(corrections["never"])
    for version, names in corrections["since"].items():
        if minor_of(version) > minor:
            symbols -= set(names)
    return symbols


def check_abi(wheel_name: str, tree: Path, binaries: dict[str, Path], settings: dict[str, Any]) -> None:
    """`binaries` are the wheel's own and those that it loads, by the names to call them."""
    pythons, abis, _ = tags_of(wheel_name)
    is_free_threaded = settings["python_version"].endswith("t")
    tag = f"{'.'.join(pythons)}-{'.'.join(abis)}"
    if is_free_threaded and abis == ["abi3"]:
        sys.exit(f"error: a free-threaded Python cannot install a wheel with the tag {tag}")
    for_one_python = len(pythons) == 1 and pythons[0].startswith("cp") and "abi3" not in abis
    if for_one_python:
        return
    for path in files_of(tree):
        if re.search(r"\.cpython-\d+[^.]*\.so$", path.name):
            sys.exit(f"error: the wheel's tag {tag} is false: by its name, only one Python can import "
                     f"{path.relative_to(tree)}")

    tables = {name: symbols_of(path) for name, path in binaries.items()}
    own = {symbol for defined, _ in tables.values() for symbol in defined}
    used = {name: {symbol for symbol in needed - own if re.match(r"_?Py", symbol)}
            for name, (_, needed) in tables.items()}
    if not any(used.values()):
        return
    if is_free_threaded and "abi3t" not in abis:
        sys.exit(f"error: the wheel's tag {tag} is false: it holds code for a free-threaded Python alone")
    # A tag such as py3-none names no version, so the most that can be asked is this Python's stable ABI.
    versions = [int(match[1]) for python in pythons if (match := re.fullmatch(r"[a-z]+3(\d+)", python))]
    minor = min(versions, default=minor_of(settings["python_version"]))
    stable = stable_symbols(minor, settings)
    for name, symbols in used.items():
        unstable = sorted(symbols - stable)
        if unstable:
            more = f" and {len(unstable) - SHOWN} more" if len(unstable) > SHOWN else ""
            sys.exit(f"error: the wheel's tag {tag} is false: {name} uses {', '.join(unstable[:SHOWN])}{more}, "
                     f"which the stable ABI of Python 3.{minor} lacks")


def is_for_a_processor(path: Path) -> bool:
    """Device code is the same on every platform."""
    with open(path, "rb") as file:
        is_archive = file.read(8) == b"!<arch>\n" and os.path.splitext(path)[1] == ".a"
    return is_archive or machine_of(path) not in (None, CUDA)


def check_platform(wheel_name: str, tree: Path) -> None:
    _, abis, platforms = tags_of(wheel_name)
    if "any" not in platforms:
        return
    for path in filter(is_for_a_processor, files_of(tree)):
        sys.exit(f"error: the wheel's tag {'.'.join(abis)}-any is false: it holds the binary {path.relative_to(tree)}")
