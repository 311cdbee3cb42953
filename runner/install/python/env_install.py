"""Installs wheels with the environment's own installer: all of them and what they need, or nothing."""
from __future__ import annotations

import csv
import ctypes
import email
import fnmatch
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

from env_facts import check_torch, is_conda, is_made_by_uv
from env_packages import (FAILED, HOST, Refusal, allows, applying, borrowed_pip, closure, constraints, files_of,
                          find_uv, held, installed, list_installed, normal, own_sites, site_of, sites)
from env_undo import Undo

PR_SET_PDEATHSIG = 1


def dist_info_of(archive: zipfile.ZipFile) -> str:
    [about] = {name.partition("/")[0] for name in archive.namelist()
               if fnmatch.fnmatch(name, "*.dist-info/METADATA") and name.count("/") == 1}
    return about


def copy_under_own_name(wheel: str, folder: Path) -> None:
    """The store names a wheel by a digest, and an installer goes by the name."""
    with zipfile.ZipFile(wheel) as archive:
        about = dist_info_of(archive)
        tags: list[str] = email.message_from_bytes(archive.read(f"{about}/WHEEL")).get_all("Tag", [])
    name, _, version = Path(about).stem.rpartition("-")
    parts = [".".join(sorted(set(part))) for part in zip(*(tag.strip().split("-") for tag in tags))]
    file = "-".join([name.replace("-", "_"), version, *parts]) + ".whl"
    shutil.copyfile(wheel, folder / file.replace("/", "_"))


class Wheel:
    def __init__(self, path: str, extras: list[str], libraries: list[dict[str, Any]]) -> None:
        """`libraries` are NVIDIA's that it loads: each has a "name", a "requirement" and its "folders"."""
        self.path = path
        with zipfile.ZipFile(path) as archive:
            self.members = [name for name in archive.namelist() if not name.endswith("/")]
            about = dist_info_of(archive)
            metadata = email.message_from_string(archive.read(f"{about}/METADATA").decode())
            record = archive.read(f"{about}/RECORD").decode()
        self.name, self.version = normal(metadata["Name"]), metadata["Version"]
        self.hashes = {(row[0], row[1]) for row in csv.reader(record.splitlines())
                       if row and row[1] and not re.match(r"[^/]+\.data/", row[0])}
        offered = set(map(normal, metadata.get_all("Provides-Extra", [])))
        for extra in extras:
            if normal(extra) not in offered:
                raise Refusal(f"{self.name} has no extra '{extra}'; it has: {', '.join(sorted(offered)) or 'none'}")
        self.requirements = applying(metadata.get_all("Requires-Dist", []), extras)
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


class Installer:
    def __init__(self, scratch: Path, of_sdists: list[str], offline: bool) -> None:
        self.scratch, self.parent = scratch, os.getppid()
        uv, borrowed = find_uv(), borrowed_pip()
        # uv does not see a venv's system site packages, and would put a second torch before theirs.
        sees_torch = all(site_of(package) in own_sites() for package in held().values())
        self.is_uv = bool(uv and (borrowed or is_made_by_uv()) and sees_torch)
        if uv and self.is_uv:
            self.command = [uv, "pip", "install", "--python", sys.executable, "--color", "never"]
        else:
            pip = [f"{borrowed}/pip"] if borrowed else ["-m", "pip"]
            self.command = [sys.executable, "-B", "-E", *pip, "install", "--no-input", "--no-user",
                            "--disable-pip-version-check", "--progress-bar=off"]
        if offline:
            self.command.append("--offline" if self.is_uv else "--no-index")
        (scratch / "constraints.txt").write_text("\n".join(constraints()))
        # The installer would build an sdist on the host.
        self.constrained = ["--constraint", (scratch / "constraints.txt").as_uri(), "--only-binary", ":all:"]
        if of_sdists:
            self.offer(of_sdists)

    def offer(self, wheels: list[str]) -> None:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for wheel in wheels:
            copy_under_own_name(wheel, folder)
        # With uv, the option takes the place of the variable.
        users = os.environ.get("UV_FIND_LINKS", "").split(",") if self.is_uv else []
        self.constrained += [f"--find-links={place}" for place in [*users, folder.as_uri()] if place]

    def must_stop(self) -> bool:
        """cudabox makes that file when it is interrupted."""
        return (self.scratch / "stop").exists() or os.getppid() != self.parent

    def run(self, *arguments: str) -> tuple[int, str]:
        with open(self.scratch / "installer.log", "w+", errors="replace") as log:
            child = subprocess.Popen([*self.command, *arguments], stdout=log, stderr=log, start_new_session=True)
            while child.poll() is None and not self.must_stop():
                time.sleep(0.02)
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
            if self.must_stop():
                raise Refusal("interrupted", HOST)
            log.seek(0)
            return child.returncode, log.read()

    def fail(self, said: str) -> Refusal:
        lines = [line for line in said.splitlines() if line.strip() and "already satisfied" not in line]
        if re.search(r"No matching distribution|no usable wheels|[Bb]uilding (from )?source", said):
            lines.append("The installer takes only wheels. Name a package that has only an sdist before the project.")
        return Refusal(f"{'uv' if self.is_uv else 'pip'} could not install it, and the environment is as it was\n"
                       + "\n".join(lines[-15:]), FAILED)

    def must_run(self, *arguments: str) -> str:
        status, said = self.run(*arguments)
        if status:
            raise self.fail(said)
        return said

    def foresee(self, wanted: list[str]) -> set[str]:
        """The names of the packages that installing these would replace or add."""
        if self.is_uv:
            said = self.must_run("--dry-run", *self.constrained, *wanted)
            return set(map(normal, re.findall(r"(?m)^ [-+~] ([\w.-]+)", said)))
        report = self.scratch / "report.json"
        status, said = self.run("--dry-run", "--report", str(report), *self.constrained, *wanted)
        # Before 22.2, pip cannot tell.
        if status and "no such option" in said:
            return set(installed()) - set(held())
        if status:
            raise self.fail(said)
        return {normal(item["metadata"]["name"]) for item in json.loads(report.read_bytes())["install"]}


def are_met(requirements: list[Any], wheels: list[Wheel]) -> bool:
    versions = {name: package.version for name, package in installed().items()}
    versions.update({wheel.name: wheel.version for wheel in wheels})
    needed = list(requirements)
    for requirement in requirements:
        package = installed().get(normal(requirement.name))
        needed += applying(package.requires or [], requirement.extras) if package else []
    needed += [more for package in closure(requirements).values() for more in applying(package.requires or [])]
    return all(normal(one.name) in versions and allows(one, versions[normal(one.name)]) for one in needed)


def refuse_touching_torch(wheels: list[Wheel]) -> None:
    owners = {file: name for name, package in held().items() for file in files_of(package)}
    for wheel in wheels:
        hit = [owners[file] for file in wheel.targets() if file in owners]
        if hit or wheel.name == "torch" or wheel.name in held():
            raise Refusal(f"{wheel.name} would replace files of {hit[0] if hit else wheel.name}, and cudabox never "
                          f"changes torch or what torch pins\nIf you mean that, install {wheel.path} yourself.")


def list_versions() -> dict[str, str]:
    return {name: package.version for name, package in list_installed(own_sites()).items()}


def install(wheels: list[dict[str, Any]], of_sdists: list[str], scratch: str, offline: bool) -> dict[str, Any]:
    # If cudabox is killed, this process must live to put things back.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0)
    installer = Installer(Path(scratch), of_sdists, offline)
    wanted = [Wheel(**wheel) for wheel in wheels]
    for wheel in wanted:
        check_torch(wheel.name, list(map(str, wheel.requirements)))
    new = [wheel for wheel in wanted if not wheel.is_installed()]
    requirements = [requirement for wheel in wanted for requirement in wheel.requirements]
    # Beside its wheel, a project's requirements are named too: pip takes those of the same version from what is there.
    everything = [] if are_met(requirements, wanted) else [*(wheel.path for wheel in wanted), *map(str, requirements)]
    answer: dict[str, Any] = {"installed": [f"{wheel.name} {wheel.version}" for wheel in new], "dependencies": [],
                              "already": [f"{wheel.name} {wheel.version}" for wheel in wanted if wheel not in new]}
    if not new and not everything:
        return answer

    refuse_touching_torch(new)
    changing = {wheel.name for wheel in wanted} | (installer.foresee(everything) if everything else set())
    for name in sorted(changing & set(held())):
        raise Refusal(f"the installer would put another {name} into {sys.prefix}, and cudabox never changes torch or "
                      "what torch pins\nInstall the project's dependencies yourself, and then run this again.")
    own, before = list_installed(own_sites()), list_versions()
    at_risk = [file for name in changing & set(own) for file in files_of(own[name])]
    undo = Undo(Path(scratch, "undo"), at_risk + [file for wheel in new for file in wheel.targets()])
    try:
        if new:
            installer.must_run("--force-reinstall", "--no-deps", "--no-index", *(wheel.path for wheel in new))
        if everything:
            installer.must_run(*installer.constrained, *everything)
        for wheel in wanted:
            if not wheel.is_installed():
                raise installer.fail(f"It did not put {wheel.name} into {sys.prefix}. Do its settings name a target?")
    except BaseException:
        undo.restore()
        raise
    answer["dependencies"] = [f"{name} {version}" for name, version in list_versions().items()
                              if before.get(name) != version and all(name != wheel.name for wheel in wanted)]
    return answer
