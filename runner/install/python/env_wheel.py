"""A wheel that is to be installed, and what the environment records of it."""
from __future__ import annotations

import base64
import csv
import email
import fnmatch
import hashlib
import io
import json
import re
import sys
import sysconfig
import zipfile
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any, Iterable, Sequence

from env_facts import is_conda
from env_packages import Refusal, applying, list_installed, metadata_of, normal, own_sites, sites


def dist_info_of(archive: zipfile.ZipFile) -> str:
    [about] = {name.partition("/")[0] for name in archive.namelist()
               if fnmatch.fnmatch(name, "*.dist-info/METADATA") and name.count("/") == 1}
    return about


def record_row(name: str, data: bytes) -> list[str]:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return [name, f"sha256={digest}", str(len(data))]


def record_of(rows: Iterable[list[str]]) -> bytes:
    record = io.StringIO()
    csv.writer(record, lineterminator="\n").writerows(rows)
    return record.getvalue().encode()


class Wheel:
    def __init__(self, path: str, extras: Sequence[str] = (), libraries: Sequence[dict[str, Any]] = (),
                 origin: dict[str, Any] | None = None) -> None:
        """`libraries` are NVIDIA's that it loads: each has a "name", a "requirement" and its "folders"."""
        self.path, self.origin = path, origin
        with zipfile.ZipFile(path) as archive:
            self.members = [name for name in archive.namelist() if not name.endswith("/")]
            about = dist_info_of(archive)
            metadata = email.message_from_string(archive.read(f"{about}/METADATA").decode(errors="replace"))
            self.tags: list[str] = email.message_from_bytes(archive.read(f"{about}/WHEEL")).get_all("Tag", [])
            record = archive.read(f"{about}/RECORD").decode()
        self.name, self.version = normal(metadata["Name"]), metadata["Version"]
        self.hashes = {(row[0], row[1]) for row in csv.reader(record.splitlines())
                       if len(row) > 1 and row[1] and not re.match(r"[^/]+\.data/", row[0])}
        self.offered: list[str] = metadata.get_all("Provides-Extra", [])
        self.requires: list[str] = metadata.get_all("Requires-Dist", [])
        offered = {normal(extra): extra for extra in self.offered}
        for extra in extras:
            if normal(extra) not in offered:
                raise Refusal(f"{self.name} has no extra '{extra}'; it has: {', '.join(sorted(offered)) or 'none'}")
        self.requirements = applying(self.requires, [offered[normal(extra)] for extra in extras])
        self.requirements += applying(library["requirement"] for library in libraries if not self.finds(library))

    def finds(self, library: dict[str, Any]) -> bool:
        """A conda environment has NVIDIA's libraries in its lib, where its Python and its torch load them from."""
        folders = [site / folder for site in sites() for folder in library["folders"]]
        if is_conda():
            folders.append(Path(sys.prefix, "lib"))
        return any((folder / library["name"]).exists() for folder in folders)

    def targets(self) -> list[Path]:
        """Where its files will be."""
        places = {"scripts": sysconfig.get_path("scripts"), "data": sys.prefix}
        found = []
        for member in self.members:
            data = re.fullmatch(r"[^/]+\.data/(\w+)/(.*)", member)
            kind, name = data.groups() if data else ("platlib", member)
            found.append(Path(places.get(kind, own_sites()[0])).resolve() / name)
        return found

    def is_installed(self) -> bool:
        package = list_installed(own_sites()).get(self.name)
        rows = csv.reader((package.read_text("RECORD") or "").splitlines()) if package else iter([])
        return self.hashes <= {(row[0], row[1]) for row in rows if row} and all(
            (own_sites()[0] / name).exists() for name, _ in self.hashes)

    def file_name(self) -> str:
        """The store names a wheel by a digest, and an installer goes by the name."""
        parts = [".".join(sorted(set(part))) for part in zip(*(tag.strip().split("-") for tag in self.tags))]
        return "-".join(part.replace("-", "_") for part in [self.name, self.version, *parts]).replace("/", "_") + ".whl"

    def record_origin(self, package: Distribution) -> None:
        """The installer has recorded the wheel's own path, which `pip freeze` would give."""
        path = metadata_of(package) / "direct_url.json"
        name, data = f"{path.parent.name}/{path.name}", json.dumps(self.origin).encode() if self.origin else b""
        if (package.read_text(path.name) or "").encode() == data:
            return
        rows = [row for row in csv.reader((package.read_text("RECORD") or "").splitlines()) if row and row[0] != name]
        # uv's files may be links into its cache, so none is written in place.
        for file in (path, path.with_name("RECORD")):
            file.unlink(missing_ok=True)
        if data:
            path.write_bytes(data)
            rows.append(record_row(name, data))
        path.with_name("RECORD").write_bytes(record_of(rows))


def last_of_each(paths: list[str]) -> dict[str, Wheel]:
    return {wheel.name: wheel for wheel in map(Wheel, paths)}
