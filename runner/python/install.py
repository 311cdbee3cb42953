"""Installs a wheel for the box's user, and imports it: install.py WHEEL [MODULE...]

Without modules it imports the wheel's top-level packages and all of its extension modules. With the
module "none" it imports nothing. It fails unless the box has what the wheel requires.
"""
from __future__ import annotations

import email
import importlib
import importlib.metadata
import os
import re
import site
import subprocess
import sys
import zipfile
from typing import Iterator


def modules_of(wheel: str) -> list[str]:
    found = []
    with zipfile.ZipFile(wheel) as archive:
        for path in archive.namelist():
            name = re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", path)
            match = re.fullmatch(r"(\w+)(/__init__)?\.py|([\w/]+)\.(cpython-[^.]+|abi3)\.so", name)
            # A library for ctypes may be named like an extension module.
            if match and (match[1] or b"PyInit" in archive.read(path)):
                found.append((match[1] or match[3]).replace("/", "."))
    return sorted(set(found) - {"test", "tests"})


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def unmet(lines: list[str], extra: str, installed: dict[str, importlib.metadata.Distribution],
          seen: set[tuple[str, str]]) -> Iterator[str]:
    """Describes each of those requirements, and of the extras that they name, that the box does not meet."""
    for line in lines:
        requirement = importlib.import_module("pip._vendor.packaging.requirements").Requirement(line)
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        name = normal(requirement.name)
        found = installed.get(name)
        if not found or not requirement.specifier.contains(found.version, prereleases=True):
            # Not the line itself, whose URL may have a password.
            yield f"{requirement.name}{requirement.specifier}, but the box has {found.version if found else 'none'}"
            continue
        for named in sorted(requirement.extras):
            if (name, named) not in seen:
                seen.add((name, named))
                yield from unmet(found.requires or [], named, installed, seen)


def check_requirements(wheel: str) -> None:
    """The pins were chosen before the wheel was built, from what the project said then."""
    with zipfile.ZipFile(wheel) as archive:
        [path] = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        lines: list[str] = email.message_from_string(archive.read(path).decode()).get_all("Requires-Dist", [])
    if not lines:
        return
    installed: dict[str, importlib.metadata.Distribution] = {}
    # The first of a name is the one that Python imports.
    for found in importlib.metadata.distributions(path=[*sys.path, site.getusersitepackages()]):
        installed.setdefault(normal(found.metadata["Name"] or ""), found)
    faults = dict.fromkeys(unmet(lines, "", installed, set()))
    if faults:
        sys.exit("\n".join(f"error: the wheel requires {fault}" for fault in faults))


def main() -> None:
    wheel, *modules = sys.argv[1:]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--user", "--no-index", "--no-deps",
           "--force-reinstall", "--no-warn-script-location", "--disable-pip-version-check", wheel]
    if subprocess.run(pip).returncode:
        sys.exit(1)
    check_requirements(wheel)
    # The wheel's RPATHs count on these being beside it, as they are after a real install.
    for folder in os.environ.get("CUDABOX_WHEELS", "").split(":"):
        for name in ("nvidia", "torch"):
            link = os.path.join(site.getusersitepackages(), name)
            if os.path.isdir(os.path.join(folder, name)) and not os.path.exists(link):
                os.symlink(os.path.join(folder, name), link)
    if modules != ["none"]:
        names = ", ".join(modules or modules_of(wheel)) or "sys"
        print(f"import {names}", flush=True)
        sys.exit(subprocess.run([sys.executable, "-c", f"import {names}"], cwd="/").returncode != 0)


if __name__ == "__main__":
    main()
