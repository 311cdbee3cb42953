"""Puts the licence of each bundled library into the wheel's dist-info/licenses/bundled."""
from __future__ import annotations

import csv
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LICENCE_NAME = re.compile(r"(?i)(licen[cs]e|copying|copyright|notice|eula)")


@dataclass
class Owner:
    name: str
    description: str
    licence_files: list[Path]


def licences_in(folder: Path) -> list[Path]:
    found = [path for path in sorted(folder.glob("*")) if LICENCE_NAME.match(path.name)]
    return [file for path in found for file in (path, *sorted(path.rglob("*"))) if file.is_file()]


def package_of(library: Path, layer: Path, owners_file: str) -> Owner | None:
    packages: dict[str, Any] = json.loads((layer / owners_file).read_text())
    for name, package in packages.items():
        if str(library.relative_to(layer)) not in package["libraries"]:
            continue
        if not package["named"]:
            return None
        description = f"{name} {package['version']}" + (f" ({package['license']})" if package["license"] else "")
        return Owner(name, description, [layer / file for file in package["licence_files"]])
    return None


def distribution_of(library: Path) -> Owner | None:
    """For a file that pip's layer holds."""
    site = next((folder for folder in library.parents if folder.name == "site-packages"), None)
    for info in sorted(site.glob("*.dist-info")) if site else []:
        with open(info / "RECORD", newline="", encoding="utf-8") as record:
            if any(row and info.parent / row[0] == library for row in csv.reader(record)):
                name, _, version = info.stem.partition("-")
                return Owner(name, f"{name} {version}", licences_in(info))
    return None


def source_of(library: Path, settings: dict[str, Any]) -> Owner:
    """For a file of the build's. Once it is installed, any of the recipe's sources may have made it."""
    sources = [Path(folder).resolve() for folder in settings["sources"]]
    within = [folder for folder in library.parents if any(map(folder.is_relative_to, sources))]
    files: list[Path] = next(filter(None, map(licences_in, within)), [])
    if not files:
        files = [file for folder in sources for file in licences_in(folder)]
        files += [path for path in sorted(Path(settings["out"], "share/licenses").rglob("*")) if path.is_file()]
    return Owner(library.name.split(".")[0], "this build", files)


def owner_of(library: Path, settings: dict[str, Any]) -> Owner:
    layers = {name: Path(folder).resolve() for name, folder in settings["layers"].items()}
    layer = next((folder for folder in layers.values() if library.is_relative_to(folder)), None)
    if any(library.is_relative_to(Path(folder).resolve()) for folder in settings["build_folders"]):
        return source_of(library, settings)
    for name, folder in settings["uses"].items():
        prefix = Path(folder).resolve()
        if library.is_relative_to(prefix):
            shared = [path for path in sorted((prefix / "share/licenses").rglob("*")) if path.is_file()]
            return Owner(name, f"[use {name}]", [*licences_in(prefix), *shared])
    owner = None
    if layer and (layer / settings["owners_file"]).exists():
        owner = package_of(library, layer, settings["owners_file"])
    elif layer:
        owner = distribution_of(library)
    if not owner:
        sys.exit(f"error: the wheel would bundle {library.name}, of a package that the recipe does not name")
    return owner


def add_licences(tree: Path, bundled: dict[Path, Path], settings: dict[str, Any]) -> None:
    """`bundled` maps files of the wheel to those of the box that they were made from."""
    if not bundled:
        return
    [info] = tree.glob("*.dist-info")
    folder = info / "licenses/bundled"
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for path, library in sorted(bundled.items()):
        owner = owner_of(library, settings)
        top = os.path.commonpath([file.parent for file in owner.licence_files]) if owner.licence_files else ""
        for file in owner.licence_files:
            target = folder / owner.name / file.relative_to(top)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        where = f"its licence is in {owner.name}/" if owner.licence_files else "it came with no licence text"
        lines.append(f"{path.relative_to(tree)} is from {owner.description}; {where}\n")
    (folder / "NOTICE").write_text("".join(lines), encoding="utf-8")
