"""Asks a Python project what it needs, and builds its wheel with its own backend (PEP 517).

    backend.py check DIR [sdist]       fails if the backend asks for what is not installed
    backend.py build DIR FOLDER        builds the wheel
    backend.py sdist DIR FOLDER        builds the sdist

Each hook gets $CUDABOX_CONFIG_SETTINGS, which has one KEY=VALUE on each line.
"""
from __future__ import annotations

import importlib
import importlib.metadata
import itertools
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

LEGACY = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}


def import_toml() -> Any:
    if sys.version_info >= (3, 11):
        return importlib.import_module("tomllib")
    # Not as pip._vendor.tomli: once pip is imported, setuptools no longer finds its own distutils.
    sys.path.append(str(importlib.metadata.distribution("pip").locate_file("pip/_vendor")))
    toml = importlib.import_module("tomli")
    sys.path.pop()
    return toml


def read_project() -> dict[str, Any]:
    if not os.path.exists("pyproject.toml"):
        return {}
    try:
        return dict(import_toml().loads(Path("pyproject.toml").read_text(encoding="utf-8-sig")))
    except ValueError as error:
        sys.exit(f"pyproject.toml: {error}")


def build_system() -> dict[str, Any]:
    return {**LEGACY, **read_project().get("build-system", {})}


def load_backend() -> Any:
    # Backends build in temporary folders, whose random names would end up in the binaries.
    setattr(tempfile, "_name_sequence", (f"{sys.argv[1]}{n}" for n in itertools.count()))
    system = build_system()
    sys.path[:1] = [os.path.abspath(folder) for folder in system.get("backend-path", [])]
    module, _, attributes = system["build-backend"].partition(":")
    backend = importlib.import_module(module)
    for name in re.findall(r"[^.]+", attributes):
        backend = getattr(backend, name)
    return backend


def parse_settings(lines: list[str]) -> dict[str, Any]:
    """As with pip, a key that comes several times has a list of values."""
    values: dict[str, list[str]] = {}
    for line in filter(None, lines):
        key, _, value = line.partition("=")
        values.setdefault(key, []).append(value)
    return {key: found if len(found) > 1 else found[0] for key, found in values.items()}


def config_settings() -> dict[str, Any]:
    return parse_settings(os.environ.get("CUDABOX_CONFIG_SETTINGS", "").split("\n"))


def call(hook: Any, *arguments: str) -> Any:
    settings = config_settings()
    return hook(*arguments, settings) if settings else hook(*arguments)


def is_met(line: str) -> bool:
    requirement = importlib.import_module("pip._vendor.packaging.requirements").Requirement(line)
    if requirement.marker and not requirement.marker.evaluate():
        return True
    # A build for an environment gets that one's torch, whichever it asks for.
    if requirement.name.lower() == "torch" and "CUDABOX_ENVIRONMENT" in os.environ:
        requirement.specifier = type(requirement.specifier)()
    try:
        return bool(requirement.specifier.contains(importlib.metadata.version(requirement.name), prereleases=True))
    except importlib.metadata.PackageNotFoundError:
        return False


def check(kind: str = "wheel") -> None:
    hook = getattr(load_backend(), f"get_requires_for_build_{kind}", None)
    asked: list[str] = call(hook) if hook else []
    # A URL may have a password, which must stay out of the log.
    missing = [line.partition("@")[0].strip() for line in [*build_system()["requires"], *asked] if not is_met(line)]
    if missing:
        sys.exit(f"error: the build backend also needs: {', '.join(missing)}")


def build(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    call(load_backend().build_wheel, folder)


def sdist(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    hook = getattr(load_backend(), "build_sdist", None)
    if not hook:
        sys.exit("error: the project's backend cannot make an sdist; take 'sdist' out of [wheel]")
    call(hook, folder)


def main() -> None:
    command, folder, *arguments = sys.argv[1:]
    os.chdir(folder)
    if not os.path.exists("pyproject.toml") and not os.path.exists("setup.py"):
        sys.exit("it has no pyproject.toml or setup.py; name the folder that does in 'dir'")
    commands: dict[str, Any] = {"check": check, "build": build, "sdist": sdist}
    commands[command](*arguments)


if __name__ == "__main__":
    main()
