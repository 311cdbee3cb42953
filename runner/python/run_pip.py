"""Runs pip on the host, where no code of a package may run.

    run_pip.py FOLDERS ARGUMENT...

FOLDERS, with colons between, hold packages that pip is to count as installed.
"""
from __future__ import annotations

import importlib
import importlib.machinery
import os
import subprocess
import sys
from typing import Any, NoReturn

REFUSED = 65  # The exit status that store/pip.c knows.


class NothingToImport(importlib.machinery.FileFinder):
    """For a folder whose metadata may be read, but whose modules must not be loaded."""

    def find_spec(self, fullname: str, target: Any = None) -> None:
        return None


def show_installed(folders: list[str]) -> None:
    def finder(folder: str) -> NothingToImport:
        if folder not in folders:
            raise ImportError(folder)
        return NothingToImport(folder)

    sys.path_hooks.insert(0, finder)
    sys.path.extend(folders)


def refuse(reason: str) -> NoReturn:
    print(reason, file=sys.stderr, flush=True)
    # pip would catch any exception, and add a traceback.
    os._exit(REFUSED)


def describe(requirement: Any) -> str:
    parent = getattr(requirement.comes_from, "name", None)
    return f"{requirement.link.url} (which {parent} needs)" if parent else str(requirement.link.url)


def refuse_all_but_wheels() -> None:
    """--only-binary does not hold for a URL: pip would fetch that, and call its build backend."""
    preparer = importlib.import_module("pip._internal.operations.prepare").RequirementPreparer
    prepare_wheel = preparer.prepare_linked_requirement

    def prepare(self: Any, requirement: Any, *arguments: Any, **options: Any) -> Any:
        link = requirement.link
        if requirement.editable or link.is_vcs or not link.is_wheel:
            refuse(f"{describe(requirement)} is not a wheel, and pip would run its code outside a box")
        named_by_package = requirement.comes_from and getattr(requirement.req, "url", None)
        named_by_server = str(link.comes_from).startswith("http")
        if link.scheme == "file" and (named_by_package or named_by_server):
            refuse(f"{describe(requirement)} is a file of this machine, which no package or server may name")
        return prepare_wheel(self, requirement, *arguments, **options)

    preparer.prepare_linked_requirement = preparer.prepare_editable_requirement = prepare


def refuse_programs() -> None:
    """Every version of pip builds in a child process, so this holds whatever else it changes."""
    start = subprocess.Popen.__init__

    def checked(self: Any, args: Any, *arguments: Any, **options: Any) -> None:
        # The user's keyring may have the password of an index.
        if os.path.basename(args[0]) != "keyring":
            raise PermissionError(f"cudabox does not let pip run {args[0]}")
        start(self, args, *arguments, **options)

    setattr(subprocess.Popen, "__init__", checked)


def main() -> None:
    folders, *arguments = sys.argv[1:]
    sys.path[:] = [folder for folder in sys.path if folder]
    show_installed([folder for folder in folders.split(":") if folder])
    # Else pip's setting `python` would hand the work to another interpreter.
    os.environ["_PIP_RUNNING_IN_SUBPROCESS"] = "1"
    refuse_programs()
    pip = importlib.import_module("pip._internal.cli.main")
    refuse_all_but_wheels()
    sys.exit(pip.main(arguments))


if __name__ == "__main__":
    main()
