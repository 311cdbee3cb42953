"""An editable install: a small wheel that leads the environment to a folder, and that folder.

The folder has what `cudabox build` has installed in its tree, made fit for the host: links to the
user's Python files, and copies of all else.
"""
from __future__ import annotations

import json
import os
import re
import shutil
import struct
import zipfile
from pathlib import Path
from typing import Any

from env_packages import own_sites
from env_wheel import record_of, record_row

# Every host has its own. torch's are loaded by importing torch.
HOSTS = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|cuda|nvidia-.*|python.*))\.so.*")
TORCHS = re.compile(r"lib(torch|c10).*\.so")
SHT_DYNAMIC, DT_NEEDED = 6, 1


def make_editable(wheel: str, folder: str, target: str, version: str | None) -> dict[str, str]:
    """Writes into `folder` a wheel with the metadata and scripts of the real one, and the hook for `target`."""
    with zipfile.ZipFile(wheel) as archive:
        kept = [member for member in archive.infolist()
                if re.match(r"[^/]+\.(dist-info/(?!RECORD$)|data/scripts/).*[^/]$", member.filename)]
        files = {member.filename: (archive.read(member), member.external_attr) for member in kept}
    about = next(name.partition("/")[0] for name in files if name.endswith(".dist-info/METADATA"))
    project, old_version, tags = Path(wheel).name.split("-", 2)
    if version:
        metadata, attributes = files[f"{about}/METADATA"]
        files[f"{about}/METADATA"] = (re.sub(rb"(?m)^Version: \S+", f"Version: {version}".encode(), metadata, count=1),
                                      attributes)
        old, new = Path(about).stem, f"{project}-{version}"
        files = {name.replace(old, new, 1): file for name, file in files.items()}
        about = f"{new}.dist-info"
    module = "_cudabox_editable_" + re.sub(r"\W", "_", about.partition("-")[0])
    files[f"{module}.py"] = (Path(__file__).with_name("env_hook.py").read_bytes(), 0o100644 << 16)
    files[f"{module}.pth"] = (f"import {module}; {module}.start({target!a})\n".encode(), 0o100644 << 16)
    rows = [record_row(name, data) for name, (data, _) in files.items()]
    files[f"{about}/RECORD"] = (record_of([*rows, [f"{about}/RECORD", "", ""]]), 0o100644 << 16)
    path = Path(folder, f"{project}-{version or old_version}-{tags}")
    with zipfile.ZipFile(path, "w") as archive:
        for name, (data, attributes) in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = attributes
            archive.writestr(member, data)
    return {"wheel": str(path), "mark": str(own_sites()[0] / f"{module}.pth")}


def needs_of(path: Path) -> list[str]:
    """The libraries that a 64-bit ELF file names."""
    with path.open("rb") as file:
        def read(offset: int, size: int) -> bytes:
            file.seek(offset)
            return file.read(size)

        if read(0, 6) != b"\x7fELF\2\1":
            return []
        start, size, count = struct.unpack("<Q10xHH", read(40, 22))
        sections = [struct.unpack("<4xI16xQQI", read(start + number * size, 44)) for number in range(count)]
        for kind, offset, length, link in sections:
            if kind == SHT_DYNAMIC:
                strings = read(*sections[link][1:3])
                return [os.fsdecode(strings[value:strings.index(0, value)])
                        for tag, value in struct.iter_unpack("<qQ", read(offset, length)) if tag == DT_NEEDED]
    return []


class Libraries:
    """The binaries' search paths name folders of the box, so the hook loads what they need beforehand."""

    def __init__(self, new: Path, own: list[Path], of_environment: list[Path], of_box: list[Path]) -> None:
        self.new, self.of_environment, self.of_box = new, of_environment, of_box
        self.own = {file.name: file for file in own}
        self.seen: set[str] = set()
        self.in_order: list[str] = []  # From the top of the folder, or absolute.

    def find(self, name: str) -> Path | None:
        if name in self.own:
            return self.own[name]
        for folder in [*self.of_environment, *self.of_box]:
            if not (folder / name).is_file():
                continue
            if folder in self.of_environment:
                return folder / name
            # The store may drop its copy.
            (self.new / ".libs").mkdir(exist_ok=True)
            return Path(shutil.copyfile(folder / name, self.new / ".libs" / name))
        return None

    def add_needs(self, binary: Path) -> None:
        for name in needs_of(binary):
            if name in self.seen or HOSTS.fullmatch(name):
                continue
            self.seen.add(name)
            found = None if TORCHS.fullmatch(name) else self.find(name)
            if found:
                self.add_needs(found)
                self.in_order.append(str(found.relative_to(self.new) if self.new in found.parents else found))


def follow(tree: str, source: str, target: str, nvidia_folders: list[str], box_folders: list[str]) -> dict[str, str]:
    """Fills `target` from the tree of a build that has passed, and says which version that has made."""
    record: dict[str, Any] = json.loads(Path(tree, "build/.cudabox/editable/install.json").read_bytes())
    site = Path(tree, "home/.local", record["site"].rpartition("/.local/")[2])
    new, old = Path(f"{target}.new"), Path(f"{target}.old")
    for folder in (new, old):
        shutil.rmtree(folder, ignore_errors=True)
    new.mkdir()

    def live(path: str) -> str:
        # In paths mode, the box has the tree at its own path.
        return os.path.join(source, os.path.relpath(path, "/build/src" if path.startswith("/build/src")
                                                    else os.path.join(tree, "build/src")))

    copies = []
    for name in (os.path.relpath(file, record["site"]) for file in record["files"]):
        if name.startswith("..") or name.partition("/")[0].endswith(".dist-info"):
            continue
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        origin = record["links"].get(name)
        if origin and name not in record["copies"]:
            (new / name).symlink_to(live(origin))
        else:
            shutil.copy(live(origin) if origin else site / name, new / name, follow_symlinks=bool(origin))
            copies.append(new / name)

    of_environment = [folder / name for folder in own_sites() for name in nvidia_folders]
    libraries = Libraries(new, copies, of_environment, [Path(tree, "home/.local/lib/cudabox"), *map(Path, box_folders)])
    for file in copies:
        libraries.add_needs(file)
    tops = {path.name.partition(".")[0] for path in new.iterdir()} - {""}
    about = {"tops": sorted(tops), "libraries": libraries.in_order, "nvidia_folders": list(map(str, of_environment)),
             "torch": any(map(TORCHS.fullmatch, libraries.seen)),
             "packages": {name: live(folder) for name, folder in record["modules"].items() if folder}}
    (new / ".cudabox.json").write_text(json.dumps(about), encoding="utf-8")
    if os.path.exists(target):
        os.rename(target, old)
    new.rename(target)
    shutil.rmtree(old, ignore_errors=True)
    folders = [Path(file).parent for file in record["files"] if file.endswith(".dist-info/METADATA")]
    return {"version": min(folders, key=lambda folder: len(folder.parts)).stem.rpartition("-")[2]}
