"""Packs the backend's sdist again, so that its bytes depend on its files' names and contents alone."""
from __future__ import annotations

import gzip
import io
import os
import sys
import tarfile
from pathlib import Path
from typing import IO, cast


def is_cudaboxs(path: str, recipe: str) -> bool:
    """The box's copy of the source has no lock or output folder, but it has the recipe."""
    return path == recipe or any(part == ".cudabox" or part.startswith(".cudabox-") for part in path.split("/"))


def contents_of(archive: tarfile.TarFile, member: tarfile.TarInfo, recipe: str) -> bytes:
    file = archive.extractfile(member)
    data = file.read() if file else b""
    if not member.name.endswith(".egg-info/SOURCES.txt"):
        return data
    return b"".join(line for line in data.splitlines(keepends=True)
                    if not is_cudaboxs(os.fsdecode(line.rstrip()), recipe))


def repack(folder: Path, out: Path, recipe: str) -> str:
    """`recipe` is its path from the project's folder. Returns the sdist's name."""
    found = sorted(folder.glob("*.tar.gz"))
    if len(found) != 1:
        sys.exit(f"error: the backend must make one sdist, as NAME-VERSION.tar.gz, and made {len(found)}")
    name = found[0].name
    with tarfile.open(found[0]) as old, open(out / name, "wb") as file, \
            gzip.GzipFile("", "wb", fileobj=file, mtime=0) as zipped, \
            tarfile.open(fileobj=cast(IO[bytes], zipped), mode="w", format=tarfile.PAX_FORMAT) as new:
        for member in sorted(old.getmembers(), key=lambda member: member.name):
            if is_cudaboxs(member.name.partition("/")[2], recipe):
                continue
            plain = tarfile.TarInfo(member.name)
            plain.mtime = int(os.environ["SOURCE_DATE_EPOCH"])
            plain.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
            data = b""
            if member.isdir() or member.issym():
                plain.type, plain.linkname = member.type, member.linkname
            else:
                data = contents_of(old, member, recipe)
            plain.size = len(data)
            new.addfile(plain, io.BytesIO(data))
    return name
