"""Makes a manylinux wheel of the one that the build left: repair.py OUT FOLDER...

$CUDABOX_REPAIR is JSON: "platform"; "local_version"; and "left_out", which maps globs on the
libraries that are not to be bundled to the folders of site-packages where they will be found.
"""
from __future__ import annotations

import base64
import csv
import fnmatch
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path


def find_wheel(folders: list[str]) -> Path:
    wheels: list[Path] = next(filter(None, (sorted(Path(folder).glob("*.whl")) for folder in folders)), [])
    if len(wheels) != 1:
        sys.exit(f"error: the command must leave one wheel in dist or $WHEEL_DIR, and left {len(wheels)}")
    return wheels[0]


def unpack(wheel: Path, tree: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = Path(archive.extract(member, tree))
            path.chmod(0o755 if member.is_dir() or member.external_attr >> 16 & 0o100 else 0o644)


def is_elf(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def files_of(tree: Path) -> list[Path]:
    return sorted(path for path in tree.rglob("*") if path.is_file())


def auditwheel(wheel: Path, platform: str, left_out: list[str], folder: Path) -> Path:
    """A wheel that misses the baseline gets the tag that it does meet, and cudabox says why."""
    command = [sys.executable, "-m", "auditwheel", "repair", "-w", str(folder), str(wheel),
               *(f"--exclude={glob}" for glob in left_out)]
    if subprocess.run([*command, "--plat", platform]).returncode:
        if subprocess.run([*command, "--plat", "auto"]).returncode:
            sys.exit("error: auditwheel cannot repair the wheel; its reason is above")
    return find_wheel([str(folder)])


def patchelf(*arguments: str) -> str:
    """A file with no dynamic section, which it refuses, has nothing to print."""
    return subprocess.run(["patchelf", *arguments], capture_output=True, text=True,
                          check=not arguments[0].startswith("--print")).stdout.strip()


def set_rpath(path: Path, tree: Path, left_out: dict[str, list[str]]) -> None:
    """Drops the box's own folders, and adds those of the wheels that hold what was left out."""
    old = [entry for entry in patchelf("--print-rpath", str(path)).split(":") if entry]
    new = [entry for entry in old if not entry.startswith("/")]
    inside = re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", str(path.relative_to(tree)))
    for library in patchelf("--print-needed", str(path)).split():
        for glob, folders in left_out.items():
            if fnmatch.fnmatch(library, glob):
                new += [f"$ORIGIN/{'../' * inside.count('/')}{folder}" for folder in folders]
    new = list(dict.fromkeys(new))
    if new != old:
        patchelf("--remove-rpath", str(path))
    # Unlike a RUNPATH, an RPATH also serves the libraries that those need in turn.
    if new and new != old:
        patchelf("--force-rpath", "--set-rpath", ":".join(new), str(path))


def add_local_version(tree: Path, name: str, local: str) -> str:
    """Returns the wheel's new name."""
    project, version, rest = name.split("-", 2)
    # As PEP 440 spells it, so that the name and the metadata agree.
    local = ".".join(str(int(part)) if part.isdigit() else part for part in local.split("."))
    new = f"{version}{'.' if '+' in version else '+'}{local}"
    for folder in [*tree.glob("*.dist-info"), *tree.glob("*.data")]:
        folder.rename(tree / f"{folder.stem.rsplit('-', 1)[0]}-{new}{folder.suffix}")
    [metadata] = tree.glob("*.dist-info/METADATA")
    metadata.write_bytes(re.sub(rb"(?m)^Version: [^\r\n]*", f"Version: {new}".encode(), metadata.read_bytes(), count=1))
    return f"{project}-{new}-{rest}"


def pack(tree: Path, wheel: Path) -> None:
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
            archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED)


def main() -> None:
    settings = json.loads(os.environ["CUDABOX_REPAIR"])
    out, *folders = sys.argv[1:]
    wheel, work = find_wheel(folders), Path(tempfile.mkdtemp())
    tree = work / "tree"
    unpack(wheel, tree)
    if any(map(is_elf, files_of(tree))):
        wheel = auditwheel(wheel, settings["platform"], list(settings["left_out"]), work / "repaired")
        shutil.rmtree(tree)
        unpack(wheel, tree)
    for path in filter(is_elf, files_of(tree)):
        set_rpath(path, tree, settings["left_out"])
    local = settings["local_version"]
    pack(tree, Path(out, add_local_version(tree, wheel.name, local) if local else wheel.name))


if __name__ == "__main__":
    main()
