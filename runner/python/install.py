"""Installs a wheel for the box's user, and imports it: install.py WHEEL [MODULE...] [--without=NAME...]

Without modules it imports the wheel's top-level packages and all of its extension modules. With the
module "none" it imports nothing, and prepares for a test. It fails unless the box has what the wheel
requires, but for those that it is to do without.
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
from pathlib import Path
from typing import Iterator

INSTALLED_FIRST = "@INSTALLED_FIRST@"  # cell/test.c puts the text of installed_first.py here.
# cell/test.c looks for these words.
CHECK_GIL = "import sys\nif sys._is_gil_enabled(): print('the GIL is on again')"
# The environment that the wheel is for has none of the box's own packages, such as setuptools.
HIDE_BOXS_OWN = ("import site, sys; own = site.getsitepackages(); "
                 "sys.path[:] = [folder for folder in sys.path if folder not in own]")


def modules_of(wheel: str) -> list[str]:
    found = []
    with zipfile.ZipFile(wheel) as archive:
        for path in archive.namelist():
            name = re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", path)
            match = re.fullmatch(r"(\w+)(/__init__)?\.py|([\w/]+)\.(cpython-[^.]+|abi3t?)\.so", name)
            # A library for ctypes may be named like an extension module.
            if match and (match[1] or b"PyInit" in archive.read(path)):
                found.append((match[1] or match[3]).replace("/", "."))
    return sorted(set(found) - {"test", "tests"})


def outermost_modules(wheel: str) -> list[str]:
    """The packages and modules that lie at the wheel's top, or in namespace packages."""
    with zipfile.ZipFile(wheel) as archive:
        names = [re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", path) for path in archive.namelist()]
    matches = [re.fullmatch(r"([\w/]+?)(/__init__)?\.(py|([\w-]+\.)?so)", name) for name in names]
    found = {tuple(match[1].split("/")) for match in matches if match}
    return sorted(".".join(parts) for parts in found if not any(parts[:end] in found for end in range(1, len(parts))))


def put_before_source(wheel: str) -> None:
    folder = Path(site.getusersitepackages())
    (folder / "cudabox_installed_first.py").write_text(INSTALLED_FIRST)
    (folder / "cudabox-installed-first.pth").write_text(
        f"import cudabox_installed_first; cudabox_installed_first.start({outermost_modules(wheel)!a})\n")


def import_modules(modules: list[str]) -> bool:
    script = f"import {', '.join(modules) or 'sys'}"
    print(script, flush=True)
    if "CUDABOX_ENVIRONMENT" in os.environ:
        script = f"{HIDE_BOXS_OWN}\n{script}"
    if "t" in sys.abiflags:
        script += f"\n{CHECK_GIL}"
    # The wheel's users will not have the recipe's PYTHON_GIL.
    env = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    return subprocess.run([sys.executable, "-c", script], cwd="/", env=env).returncode == 0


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


def check_requirements(wheel: str, without: list[str]) -> None:
    """The pins were chosen before the wheel was built, from what the project said then."""
    with zipfile.ZipFile(wheel) as archive:
        [path] = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        lines: list[str] = email.message_from_string(archive.read(path).decode()).get_all("Requires-Dist", [])
    lines = [line for line in lines if normal(re.split(r"[^\w.-]", line)[0]) not in without]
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
    wheel, *modules = [word for word in sys.argv[1:] if not word.startswith("--without=")]
    without = [word.partition("=")[2] for word in sys.argv[1:] if word.startswith("--without=")]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--user", "--no-index", "--no-deps",
           "--force-reinstall", "--no-warn-script-location", "--disable-pip-version-check", wheel]
    if subprocess.run(pip).returncode:
        sys.exit(1)
    if "CUDABOX_NO_DEPS" not in os.environ:
        check_requirements(wheel, without)
    # The wheel's RPATHs count on these being beside it, as they are after a real install.
    for folder in os.environ.get("CUDABOX_WHEELS", "").split(":"):
        for name in ("nvidia", "torch"):
            link = os.path.join(site.getusersitepackages(), name)
            if os.path.isdir(os.path.join(folder, name)) and not os.path.exists(link):
                os.symlink(os.path.join(folder, name), link)
    if modules == ["none"]:
        put_before_source(wheel)
    elif not import_modules(modules or modules_of(wheel)):
        sys.exit(1)


if __name__ == "__main__":
    main()
