"""Installs a wheel for the box's user, with a link in place of each file that came from the source unchanged."""
from __future__ import annotations

import configparser
import contextlib
import json
import os
import re
import shutil
import site
import sys
import zipfile
from pathlib import Path
from typing import Any

from cudabox_site import HERE, INSTALL

BASE, SITE = Path(site.getuserbase()), Path(site.getusersitepackages())
SCHEME = {"purelib": SITE, "platlib": SITE, "scripts": BASE / "bin", "headers": BASE / "include", "data": BASE}
SCRIPT = "#!{python}\nimport sys\nfrom {module} import {first}\nif __name__ == '__main__':\n    sys.exit({name}())\n"


def announce() -> None:
    SITE.mkdir(parents=True, exist_ok=True)
    (SITE / "cudabox-editable.pth").write_text(f"{HERE}\nimport cudabox_site; cudabox_site.start()\n")


def uninstall(record: dict[str, Any]) -> None:
    Path(INSTALL).unlink(missing_ok=True)
    for file in map(Path, record.get("files", [])):
        file.unlink(missing_ok=True)
        # An empty folder would be a namespace package.
        with contextlib.suppress(OSError):
            os.removedirs(file.parent)


def shared_ending(a: Path, b: Path) -> int:
    return len(os.path.commonprefix([a.parts[::-1], b.parts[::-1]]))


def resolves_own_path(file: Path) -> bool:
    """Through a link, such a module would look for its libraries in the source."""
    text = file.read_bytes() if file.suffix == ".py" else b""
    return b"__file__" in text and (b"resolve(" in text or b"realpath" in text)


class Installer:
    def __init__(self, wheel: Path) -> None:
        self.wheel = wheel
        self.files: list[Path] = []
        self.links: dict[str, str] = {}  # A path below SITE -> the source's file.
        self.copies: list[str] = []  # Those of them that cannot be links, and that cudabox_site.py keeps fresh.

    def add(self, file: Path) -> Path:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        self.files.append(file)
        return file

    def unpack(self) -> None:
        with zipfile.ZipFile(self.wheel) as archive:
            for member in archive.infolist():
                data = re.fullmatch(rf"[^/]+\.data/({'|'.join(SCHEME)})/(.*)", member.filename)
                kind, name = data.groups() if data else ("purelib", member.filename)
                if name.startswith("/") or ".." in name.split("/"):
                    sys.exit(f"error: the wheel has a file outside its folder: {member.filename}")
                if member.is_dir():
                    continue
                file = self.add(SCHEME[kind] / name)
                with archive.open(member) as packed, file.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                if kind == "scripts" and file.read_bytes().startswith(b"#!python"):
                    file.write_bytes(b"#!%s\n%s" % (os.fsencode(sys.executable), file.read_bytes().partition(b"\n")[2]))
                if kind == "scripts" or member.external_attr >> 16 & 0o100:
                    file.chmod(0o755)

    def write_scripts(self) -> None:
        points = configparser.ConfigParser(delimiters=["="], interpolation=None, strict=False)
        setattr(points, "optionxform", str)
        points.read([file for file in self.files if file.match("*.dist-info/entry_points.txt")], encoding="utf-8")
        for group in {"console_scripts", "gui_scripts"} & set(points.sections()):
            for command, target in points[group].items():
                module, _, name = (part.strip() for part in target.partition("[")[0].partition(":"))
                file = self.add(SCHEME["scripts"] / Path(command).name)
                file.write_text(SCRIPT.format(python=sys.executable, module=module, name=name,
                                              first=name.partition(".")[0]))
                file.chmod(0o755)

    def find_twins(self, sources: list[Path]) -> dict[Path, list[Path]]:
        """For each file below SITE, the sources that have its name and bytes."""
        by_name: dict[tuple[str, int], list[Path]] = {}
        for source in sources:
            by_name.setdefault((source.name, source.stat().st_size), []).append(source)
        twins = {}
        for file in self.files:
            alike = by_name.get((file.name, file.stat().st_size), [])
            if alike and SITE in file.parents and file.parent.suffix != ".dist-info":
                text = file.read_bytes()
                # A binary may be patched, and $ORIGIN must be its place in the install.
                if not text.startswith(b"\x7fELF"):
                    twins[file.relative_to(SITE)] = [source for source in alike if not text
                                                     or source.read_bytes() == text]
        return twins

    def link(self, sources: list[Path]) -> None:
        """A file stays a copy unless its origin is beyond doubt, which that of an empty __init__.py is
        only if its whole path fits, or if the files beside it came from the same folder."""
        twins, origins = self.find_twins(sources), {}
        for name, found in twins.items():
            least = 1 if (SITE / name).stat().st_size else len(name.parts)
            best = max([least, *(shared_ending(name, source) for source in found)])
            fitting = [source for source in found if shared_ending(name, source) == best]
            if len(fitting) == 1:
                origins[name] = fitting[0]
        folders = {(name.parent, source.parent) for name, source in origins.items()}
        for name, found in twins.items():
            fitting = [source for source in found if (name.parent, source.parent) in folders]
            if len(fitting) == 1:
                origins.setdefault(name, fitting[0])
        for name, source in origins.items():
            self.links[str(name)] = str(source)
            if resolves_own_path(SITE / name):
                self.copies.append(str(name))
            else:
                (SITE / name).unlink()
                (SITE / name).symlink_to(source)

    def list_modules(self) -> dict[str, str]:
        """Each package and top-level module -> the folder of the source that its files come from, or ""."""
        modules = {}
        for name in (str(file.relative_to(SITE)) for file in self.files if SITE in file.parents):
            match = re.fullmatch(r"(?:([\w/]+)/__init__|(\w+))\.(?:py|(?:[\w-]+\.)?so)", name)
            if match:
                origin = self.links.get(name, "") if match[1] else ""
                modules[(match[1] or match[2]).replace("/", ".")] = os.path.dirname(origin)
        return modules

    def save(self) -> None:
        record = {"site": str(SITE), "files": list(map(str, self.files)), "links": self.links,
                  "copies": self.copies, "modules": self.list_modules()}
        new = Path(f"{INSTALL}.new")
        new.write_text(json.dumps(record))
        new.replace(INSTALL)
