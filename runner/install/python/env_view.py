"""Makes the view through which a box sees the environment. runner/recipe/python_view.h describes it."""
from __future__ import annotations

import json
import os
import shutil
import sys
import zipfile
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any, Iterable

from env_facts import describe_torch, is_conda
from env_packages import (applying, closure, constraints, held, installed, list_installed, metadata_of, normal, site_of,
                          sites)
from env_wheel import last_of_each

# A build gets these from its lock, in the versions that it asks for.
BUILD_TOOLS = {"pip", "setuptools", "wheel"}
# No wheel is likely to need these when it is imported.
BUILD_PROGRAMS = {"ninja", "cmake", "wheel"}
# A conda torch has links into these folders of the environment, and loads libraries from them.
CONDA_FOLDERS = ("lib", "include", "share", "targets")


def top_entries(packages: Iterable[Distribution]) -> list[Path]:
    """What those packages have at the top of their site-packages."""
    found: set[Path] = set()
    for package in packages:
        listed = package.read_text("RECORD") or ""
        names = {line.lstrip('"').partition("/")[0].partition(",")[0] for line in listed.splitlines()}
        for top in (package.read_text("top_level.txt") or "").split():
            names.update([top, f"{top}.py"])
        names.add(metadata_of(package).name)
        found.update(site_of(package) / name for name in names - {"", ".", "..", "__pycache__"})
    return sorted(path for path in found if path.exists() and path.suffix != ".pth")


def conda_builds() -> list[str]:
    """torch's files may be links to another conda package, whose name has its exact build."""
    return sorted(path.stem for pattern in ("libtorch-*.json", "pytorch-*.json")
                  for path in Path(sys.prefix, "conda-meta").glob(pattern))


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_symlink():
        path.symlink_to(target)


def unpack_earlier(folder: Path, wheels: list[str]) -> None:
    """One project may depend on another of the same command, which is not installed yet."""
    folder.mkdir(parents=True)
    for wheel in last_of_each(wheels).values():
        with zipfile.ZipFile(wheel.path) as archive:
            archive.extractall(folder)
    # Their RPATHs count on these being beside them.
    for entry in top_entries(held().values()) if wheels else []:
        if entry.name in ("torch", "nvidia") and not (folder / entry.name).exists():
            link(folder / entry.name, entry)


def in_view(folder: str) -> dict[str, Distribution]:
    return {**installed(), **list_installed([Path(folder, "all/earlier")])}


def version_in(packages: dict[str, Distribution], name: str) -> str:
    return packages[name].version if name in packages else ""


def list_relied_on(folder: str, requirements: list[str], pinned: list[str]) -> dict[str, Any]:
    """The pins stay right while each of these packages is as it is now, or as its pin will make it."""
    packages, wheels = in_view(folder), last_of_each(pinned)
    needed = applying(requirements)
    needed += [one for wheel in wheels.values() for one in applying(wheel.requires, wheel.offered)]
    versions = {name: [version_in(packages, name)] for name in [*closure(needed, among=packages), *wheels]}
    for name, wheel in wheels.items():
        versions[name].append(wheel.version)
    return {"versions": versions}


def compare_with_build(folder: str, of_build: dict[str, str], pinned: dict[str, str]) -> dict[str, str]:
    """What to do about a wheel that does not import. Both give the versions of packages by their names."""
    packages, lines = in_view(folder), []
    coming = {normal(name): version for name, version in pinned.items()}
    for name, version in sorted(of_build.items()):
        there = coming.get(normal(name)) or version_in(packages, normal(name))
        if there != version and name not in BUILD_PROGRAMS:
            verb = "would get" if normal(name) in coming else "has"
            lines.append(f"  {name}=={version}, where the environment {verb} {there or 'none'}")
    if not lines:
        return {"advice": "Install there what the import lacks, and run this again."}
    return {"advice": "\n".join(["Its build had these packages:", *lines,
                                 "Install the one that the import needs with pip, and run this again. To build with "
                                 "your version instead, name that as 'pip' in the recipe's [host]."])}


def make_view(folder: str, earlier: list[str], relied_on: dict[str, list[str]],
              extras: list[str], without_dependencies: bool) -> dict[str, bool]:
    view = Path(folder)
    shutil.rmtree(view, ignore_errors=True)
    (view / "site-packages").mkdir(parents=True)
    lent = [package for name, package in closure(applying(["torch"])).items() if name not in BUILD_TOOLS]
    for entry in top_entries(lent):
        link(view / "site-packages" / entry.name, entry)
    whole = [view / "all" / "earlier"]
    unpack_earlier(whole[0], earlier)
    for number, site in enumerate(sites()):
        whole.append(view / "all" / str(number))
        link(whole[-1], site)

    packages, roots = in_view(folder), sites()
    if is_conda():
        roots += [Path(sys.prefix, name).resolve() for name in CONDA_FOLDERS if Path(sys.prefix, name).is_dir()]
    torch: dict[str, Any] = describe_torch() or {}
    pinned = [entry for entry in top_entries(held().values()) if entry.suffix not in (".dist-info", ".egg-info")]
    about = {"all": list(map(str, whole)), "pinned": [os.path.realpath(entry) for entry in pinned],
             "mounts": [str(root) for root in roots if not any(other in root.parents for other in roots)],
             "constraints": constraints(), "builds": conda_builds() if "torch" in installed() else [],
             "torch": torch.get("version", ""), "old_abi": torch.get("old_abi", False),
             "installed": sorted(packages), "extras": extras, "without_dependencies": without_dependencies}
    (view / "view.json").write_text(json.dumps(about, indent=2), encoding="utf-8")
    return {"has_changed": any(version_in(packages, name) not in fitting for name, fitting in relied_on.items())}
