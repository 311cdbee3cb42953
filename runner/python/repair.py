"""Makes a manylinux wheel of the one that the build left: repair.py FOLDER...

$CUDABOX_REPAIR is JSON, which runner/package/repair.h describes.
"""
from __future__ import annotations

import base64
import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

from binaries import binaries_of, files_of, matches, needs_of, rpath_entry, rpath_of, set_rpath
from box_paths import remove_box_paths
from bundle import Bundler
from licences import add_licences
from lookups import redirect_lookups
from metadata import add_local_version, metadata_of, rename
from needs import requirements_for
from sdist import repack
from tags import check_abi, check_platform


def new_wheels(folder: str) -> list[Path]:
    wheels = sorted(Path(folder).glob("*.whl"))
    if folder != "dist":
        return wheels
    # The wheels that git tracks are still there, with the time that all of the source has.
    return [wheel for wheel in wheels if wheel.lstat().st_mtime > int(os.environ["SOURCE_DATE_EPOCH"])]


def find_wheel(folders: list[str]) -> Path:
    wheels: list[Path] = next(filter(None, map(new_wheels, folders)), [])
    if len(wheels) != 1:
        sys.exit(f"error: the command must leave one wheel in dist or $WHEEL_DIR, and left {len(wheels)}")
    return wheels[0]


def unpack(wheel: Path, tree: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = Path(archive.extract(member, tree))
            path.chmod(0o755 if member.is_dir() or member.external_attr >> 16 & 0o100 else 0o644)


def auditwheel(wheel: Path, platform: str, left_out: list[str], folder: Path) -> Path:
    """A wheel that misses the baseline gets the tag that it does meet, and cudabox says why."""
    command = [sys.executable, "-BEs", str(Path(__file__).with_name("search.py")), "repair", "-w", str(folder),
               str(wheel), *(f"--exclude={glob}" for glob in left_out)]
    # Its wheel is only unpacked again.
    env = {**os.environ, "AUDITWHEEL_ZIP_COMPRESSION_LEVEL": "0"}
    if subprocess.run([*command, "--plat", platform], env=env).returncode:
        if subprocess.run([*command, "--plat", "auto"], env=env).returncode:
            sys.exit("error: auditwheel cannot repair the wheel; its reason is above")
    return find_wheel([str(folder)])


def find_grafted(libs: Path, loaded: list[Path]) -> dict[Path, Path]:
    """auditwheel's copies, which it names NAME-HASH.so, and their originals."""
    grafted = {}
    for library in loaded:
        stem, _, ending = library.name.partition(".")
        if any(libs.glob(f"{stem}*")):
            with open(library, "rb") as file:
                mark = "-" + hashlib.file_digest(file, "sha256").hexdigest()[:8]
            grafted[libs / f"{stem.removesuffix(mark)}{mark}.{ending}"] = library
    return {copy: library for copy, library in grafted.items() if copy.exists()}


def finish_rpath(path: Path, bundler: Bundler, left_out: dict[str, list[str]]) -> None:
    """Drops the box's own folders, and adds those of NVIDIA's libraries, here or in other wheels."""
    entries = [entry for entry in rpath_of(path) if not entry.startswith("/")] + bundler.rpath_to_nvidias(path)
    for library in needs_of(path):
        for glob, folders in left_out.items():
            if matches(library, [glob]):
                entries += [rpath_entry(path, bundler.tree, Path(folder)) for folder in folders]
    set_rpath(path, entries)


def set_platform(tree: Path, name: str, old_tag: str, new_tag: str) -> str:
    """For a wheel with nothing to load, which auditwheel refuses. Returns its new name."""
    [about] = tree.glob("*.dist-info/WHEEL")
    about.write_bytes(about.read_bytes().replace(f"-{old_tag}".encode(), f"-{new_tag}".encode()))
    return name.replace(f"-{old_tag}.whl", f"-{new_tag}.whl")


def add_requirements(tree: Path, settings: dict[str, Any]) -> list[str]:
    """Adds the recipe's, and then those that the wheel's libraries call for. Returns the latter."""
    metadata = metadata_of(tree)
    for line in settings["requires"]:
        metadata.require(line)
    found = requirements_for(tree, metadata.requirements(), settings) if settings["providers"] else []
    for line in found:
        metadata.require(line)
    metadata.save()
    return found


def pack(tree: Path, wheel: Path, compression: int) -> None:
    [info] = tree.glob("*.dist-info")
    record = info / "RECORD"
    files = sorted((path for path in files_of(tree) if path != record), key=lambda path: info in path.parents)
    with open(record, "w", newline="", encoding="utf-8") as listing:
        rows = csv.writer(listing, lineterminator="\n")
        for path in files:
            digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).rstrip(b"=")
            rows.writerow([path.relative_to(tree), f"sha256={digest.decode()}", path.stat().st_size])
        rows.writerow([record.relative_to(tree), "", ""])

    # A zip has no time before 1980.
    stamp = time.gmtime(max(int(os.environ["SOURCE_DATE_EPOCH"]), 315532800))[:6]
    with zipfile.ZipFile(wheel, "w") as archive:
        for path in [*files, record]:
            member = zipfile.ZipInfo(str(path.relative_to(tree)), stamp)
            member.external_attr = path.stat().st_mode << 16
            archive.writestr(member, path.read_bytes(), compression)


def repair(name: str, tree: Path, work: Path, settings: dict[str, Any]) -> str:
    """Returns the wheel's new name, which has the platform that it meets."""
    bundler = Bundler(tree, tree / f"{name.split('-')[0]}.libs", settings)
    bundler.move_programs()
    bundler.join_siblings()
    bundler.take_in()
    # What was copied finds its own needs where its original does.
    folders = sorted({str(library.parent) for copy, library in bundler.copied.items() if not bundler.is_nvidias(copy)})
    os.environ["LD_LIBRARY_PATH"] = ":".join([os.environ["LD_LIBRARY_PATH"], *folders])
    loaded = bundler.loaded_from_box()

    # Of Python itself, an abi3 wheel may count on nothing but the stable ABI.
    foreign = {library: path for library, path in loaded.items() if not library.startswith("libpython")}
    binaries = {**{str(path.relative_to(tree)): path for path in bundler.own_binaries()}, **foreign}
    check_abi(name, tree, binaries, settings)

    nvidias = [glob for group in settings["groups"] if group["nvidia"] for glob in group["libraries"]]
    pack(tree, work / name, zipfile.ZIP_STORED)
    wheel = auditwheel(work / name, settings["platform"], [*settings["left_out"], *nvidias], work / "repaired")
    shutil.rmtree(tree)
    unpack(wheel, tree)
    for path in bundler.own_binaries():
        finish_rpath(path, bundler, settings["left_out"])
    add_licences(tree, {**bundler.copied, **find_grafted(bundler.libs, list(loaded.values()))}, settings)
    return wheel.name


def main() -> None:
    settings = json.loads(os.environ["CUDABOX_REPAIR"])
    wheel, work = find_wheel(sys.argv[1:]), Path(tempfile.mkdtemp()).resolve()
    name, tree = wheel.name, work / "tree"
    unpack(wheel, tree)
    if binaries_of(tree, settings["elf_machine"]):
        name = repair(name, tree, work, settings)
    else:
        name = set_platform(tree, name, settings["linux_tag"], settings["platform"])
    check_platform(name, tree)
    if settings["removes_box_paths"]:
        remove_box_paths(tree, settings)
    auto_requires = add_requirements(tree, settings)
    if settings["name"]:
        redirect_lookups(tree, metadata_of(tree).values("Name")[0], settings["name"])
        name = rename(tree, name, settings["name"])
    if settings["local_version"]:
        name = add_local_version(tree, name, settings["local_version"])
    pack(tree, Path(settings["out"], name), zipfile.ZIP_DEFLATED)

    answer: dict[str, Any] = {"wheel_file": name}
    if auto_requires:
        answer["auto_requires"] = auto_requires
    if settings["sdist_dir"]:
        answer["sdist_file"] = repack(Path(settings["sdist_dir"]), Path(settings["out"]), settings["recipe"])
    Path(settings["answer_file"]).write_text(json.dumps(answer))
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
