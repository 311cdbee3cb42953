"""What is installed in the environment, and what that requires. Nothing is imported to find out."""
from __future__ import annotations

import csv
import functools
import importlib
import importlib.metadata
import importlib.util
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any, Iterable

FAILED, USAGE, HOST = 1, 2, 3  # cudabox's exit statuses.


class Refusal(Exception):
    """Its first line says what is wrong, and the others give the cure."""

    def __init__(self, message: str, status: int = USAGE) -> None:
        super().__init__(message)
        self.status = status


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def own_sites() -> list[Path]:
    """Where the environment's installer puts packages."""
    return list(dict.fromkeys(Path(sysconfig.get_path(kind)).resolve() for kind in ("platlib", "purelib")))


def sites() -> list[Path]:
    """All folders of packages, in the order of imports. Those of the system and the user may be among them."""
    known = {os.path.realpath(folder) for folder in [*site.getsitepackages(), site.getusersitepackages()]}
    searched = dict.fromkeys(os.path.realpath(folder) for folder in sys.path)
    return [Path(folder) for folder in searched if folder in known and os.path.isdir(folder)]


def list_installed(folders: Iterable[Path]) -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    for folder in folders:
        for about in sorted([*folder.glob("*.dist-info"), *folder.glob("*.egg-info")]):
            # pip leaves names with a ~ when it is killed.
            if not about.name.startswith("~") and (about.is_file() or any(about.glob("*"))):
                found.setdefault(normal(about.stem.partition("-")[0]), Distribution.at(about))
    return found


@functools.lru_cache(maxsize=None)
def installed() -> dict[str, Distribution]:
    """As it was when this process first looked."""
    return list_installed(sites())


def site_of(package: Distribution) -> Path:
    return Path(str(package.locate_file("")))


def metadata_of(package: Distribution) -> Path:
    return Path(getattr(package, "_path"))


def files_of(package: Distribution) -> list[Path]:
    """Not `package.files`, which looks at each file, and there are tens of thousands."""
    about = metadata_of(package)
    record = package.read_text("RECORD")
    if record is not None:
        paths = [about.parent / row[0] for row in csv.reader(record.splitlines()) if row]
    else:
        tops = (package.read_text("top_level.txt") or "").split()
        paths = [about / line for line in (package.read_text("installed-files.txt") or "").splitlines()]
        paths += [file for top in tops for file in [*(about.parent / top).rglob("*"), about.parent / f"{top}.py"]
                  if file.is_file()]
        paths += about.rglob("*") if about.is_dir() else [about]
    return [Path(os.path.normpath(path)) for path in paths]


def find_uv() -> str | None:
    return shutil.which("uv") or shutil.which("uv", path=sysconfig.get_path("scripts"))


@functools.lru_cache(maxsize=None)
def borrowed_pip() -> str | None:
    """Where to import pip from, if the environment has none."""
    if importlib.util.find_spec("pip"):
        return None
    for folder in (Path(sysconfig.get_path("stdlib"), "ensurepip/_bundled"), Path("/usr/share/python-wheels")):
        for wheel in sorted(folder.glob("pip-*.whl")):
            return str(wheel)
    uv, target = find_uv(), tempfile.mkdtemp()
    if uv and not subprocess.run([uv, "pip", "install", "--python", sys.executable, "--target", target, "pip"],
                                 capture_output=True).returncode:
        return target
    raise Refusal(f"{sys.prefix} has no pip, and none can be borrowed\nInstall pip there, or put uv on PATH.")


def pip_module(name: str) -> Any:
    borrowed = borrowed_pip()
    if borrowed and borrowed not in sys.path:
        sys.path.append(borrowed)
    return importlib.import_module(f"pip.{name}")


def parse_requirement(line: str) -> Any:
    return pip_module("_vendor.packaging.requirements").Requirement(line)


def applying(lines: Iterable[str], extras: Iterable[str] = ()) -> list[Any]:
    """The requirements that hold here, with those extras. Their markers are taken off."""
    found = []
    for line in lines:
        try:
            requirement = parse_requirement(line)
        except ValueError:
            continue
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ["", *extras]):
            requirement.marker = None
            found.append(requirement)
    return found


def allows(requirement: Any, version: str) -> bool:
    return bool(requirement.specifier.contains(version, prereleases=True))


def closure(requirements: list[Any], only_exact: bool = False,
            among: dict[str, Distribution] | None = None) -> dict[str, Distribution]:
    """The installed packages that these lead to; or only those that a chain of == leads to."""
    packages = installed() if among is None else among
    found, seen, waiting = {}, set(), list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = normal(requirement.name)
        if name not in packages or (name, *sorted(requirement.extras)) in seen:
            continue
        seen.add((name, *sorted(requirement.extras)))
        found[name] = packages[name]
        waiting += [more for more in applying(found[name].requires or [], requirement.extras)
                    if not only_exact or any(clause.operator in ("==", "===") for clause in more.specifier)]
    return dict(sorted(found.items()))


def is_met(requirement: Any, packages: dict[str, Distribution]) -> bool:
    package = packages.get(normal(requirement.name))
    return package is not None and allows(requirement, package.version)


def list_unmet(requirements: list[Any], packages: dict[str, Distribution]) -> dict[str, list[Any]]:
    """For each package that these lead to and that is absent or does not fit, all that is required of it."""
    every, seen = list(requirements), set()
    for requirement in every:  # It grows on the way.
        name = normal(requirement.name)
        # What torch requires is the user's affair, as torch is.
        if name not in held() and is_met(requirement, packages) and (name, *sorted(requirement.extras)) not in seen:
            seen.add((name, *sorted(requirement.extras)))
            every += applying(packages[name].requires or [], requirement.extras)
    names = {normal(one.name) for one in every if not is_met(one, packages)}
    return {name: [one for one in every if normal(one.name) == name] for name in sorted(names)}


def list_conflicts(packages: dict[str, Distribution]) -> list[str]:
    """As `pip check` finds them."""
    found = []
    for name, package in sorted(packages.items()):
        for requirement in applying(package.requires or []):
            other = packages.get(normal(requirement.name))
            if not is_met(requirement, packages):
                found.append(f"{name} {package.version} requires {requirement.name}{requirement.specifier}, "
                             f"but the environment has {other.version if other else 'none'}")
    return found


@functools.lru_cache(maxsize=None)
def held() -> dict[str, Distribution]:
    """torch and what it pins, which no install may change."""
    return closure(applying(["torch"]), only_exact=True)


def constraints() -> list[str]:
    """Where there is no torch, none may come."""
    return [f"{name}=={package.version}" for name, package in held().items()] or ["torch==0+none.is.installed"]
