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
from env_packages import applying, closure, constraints, held, installed, metadata_of, site_of, sites

# A build gets these from its lock, in the versions that it asks for.
BUILD_TOOLS = {"pip", "setuptools", "wheel"}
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
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    # Their RPATHs count on these being beside them.
    for entry in top_entries(held().values()) if wheels else []:
        if entry.name in ("torch", "nvidia") and not (folder / entry.name).exists():
            link(folder / entry.name, entry)


def list_relied_on(requirements: list[str]) -> dict[str, Any]:
    """What a lock that is made now leaves out, since the environment has it."""
    return {"names": list(closure(applying(requirements)))}


def make_view(folder: str, earlier: list[str], relied_on: list[str]) -> dict[str, bool]:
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

    roots = sites()
    if is_conda():
        roots += [Path(sys.prefix, name).resolve() for name in CONDA_FOLDERS if Path(sys.prefix, name).is_dir()]
    torch: dict[str, Any] = describe_torch() or {}
    pinned = [entry for entry in top_entries(held().values()) if entry.suffix not in (".dist-info", ".egg-info")]
    about = {"all": list(map(str, whole)), "pinned": [os.path.realpath(entry) for entry in pinned],
             "mounts": [str(root) for root in roots if not any(other in root.parents for other in roots)],
             "constraints": constraints(), "builds": conda_builds() if "torch" in installed() else [],
             "torch": torch.get("version", ""), "old_abi": torch.get("old_abi", False)}
    (view / "view.json").write_text(json.dumps(about, indent=2), encoding="utf-8")
    return {"has_lost_some": any(name not in installed() for name in relied_on)}
