"""Installs wheels with the environment's own installer: all of them and what they need, or nothing.

The installer never follows a dependency itself. Whatever its options say, it would build one that is at a URL,
and so run its code on the host. It gets only wheels and plain names, with --no-deps.
"""
from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Sequence

from env_facts import check_torch, is_made_by_uv
from env_packages import (FAILED, HOST, Refusal, borrowed_pip, constraints, files_of, find_uv, held, installed,
                          list_conflicts, list_installed, list_unmet, metadata_of, own_sites, site_of, sites)
from env_undo import Undo
from env_wheel import Wheel, last_of_each

PR_SET_PDEATHSIG = 1


class Installer:
    def __init__(self, scratch: Path, offline: bool) -> None:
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
        self.constrained = ["--constraint", (scratch / "constraints.txt").as_uri(), "--only-binary", ":all:"]

    def must_stop(self) -> bool:
        """cudabox makes that file when it is interrupted."""
        return (self.scratch / "stop").exists() or os.getppid() != self.parent

    def run(self, *arguments: str) -> tuple[int, str]:
        with open(self.scratch / "installer.log", "w+", errors="replace") as log:
            child = subprocess.Popen([*self.command, *arguments, "--no-deps"], stdout=log, stderr=log,
                                     start_new_session=True)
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
        return Refusal(f"{'uv' if self.is_uv else 'pip'} could not install it, and the environment is as it was\n"
                       + "\n".join(lines[-15:]), FAILED)

    def must_run(self, *arguments: str) -> None:
        status, said = self.run(*arguments)
        if status:
            raise self.fail(said)

    def install_pinned(self, wheels: list[Wheel]) -> None:
        """By name, so that they are recorded as any package from an index is."""
        folder = self.scratch / "pinned"
        folder.mkdir()
        for wheel in wheels:
            (folder / wheel.file_name()).symlink_to(wheel.path)
        self.must_run(*self.constrained, "--no-index", f"--find-links={folder.as_uri()}",
                      *(f"{wheel.name}=={wheel.version}" for wheel in wheels))


def refuse_touching_torch(wheels: list[Wheel]) -> None:
    owners = {file: name for name, package in held().items() for file in files_of(package)}
    for wheel in wheels:
        hit = [owners[file] for file in wheel.targets() if file in owners]
        if hit or wheel.name == "torch" or wheel.name in held():
            raise Refusal(f"{wheel.name} would replace files of {hit[0] if hit else wheel.name}, and cudabox never "
                          f"changes torch or what torch pins\nIf you mean that, install {wheel.path} yourself.")


def install_unpinned(wanted: list[Wheel], installer: Installer, undo: Undo) -> None:
    """NVIDIA's wheels are in no lock, since only the build shows which are needed."""
    requirements = [requirement for wheel in wanted for requirement in wheel.requirements]
    tried = {wheel.name for wheel in wanted} | set(held()) | {"torch"}
    while unmet := list_unmet(requirements, list_installed(sites())):
        lines = [name + ",".join(str(one.specifier) for one in asked if one.specifier) for name, asked in unmet.items()]
        for line, (name, asked) in zip(lines, unmet.items()):
            if any(one.url for one in asked):
                raise Refusal(f"{name} is required from a URL, and the installer would run its code outside a box\n"
                              "Install that URL first, and then the project with --no-deps.")
            if name in tried:
                raise Refusal(f"{line} is required, and cannot be had together with the rest\n"
                              "The environment is as it was. Name releases that fit each other.", FAILED)
            undo.protect_package(name)
        tried.update(unmet)
        installer.must_run(*installer.constrained, *lines)


def install(wheels: list[dict[str, Any]], scratch: str, pinned: Sequence[str] = (), offline: bool = False,
            reinstalls: bool = False, without_dependencies: bool = False) -> dict[str, Any]:
    """`pinned` are the wheels of the dependencies, which the projects have been imported with."""
    installer = Installer(Path(scratch), offline)
    # If cudabox is killed, this process must live to put things back.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0)
    wanted = [Wheel(**wheel) for wheel in wheels]
    names = {wheel.name for wheel in wanted}
    before = {name: package.version for name, package in installed().items()}
    conflicts = list_conflicts(installed())
    new = [wheel for wheel in wanted if reinstalls or not wheel.is_installed()]
    lacking = [wheel for name, wheel in last_of_each(list(pinned)).items()
               if name not in names and name not in held() and before.get(name) != wheel.version]
    for wheel in [] if without_dependencies else wanted:
        check_torch(wheel.name, list(map(str, wheel.requirements)))
    if new:
        refuse_touching_torch(new)

    undo = Undo(Path(scratch, "undo"))
    for wheel in [*new, *lacking]:
        undo.protect_package(wheel.name)
        undo.protect(wheel.targets())
    try:
        if new:
            installer.must_run("--force-reinstall", "--no-index", *(wheel.path for wheel in new))
        if lacking:
            installer.install_pinned(lacking)
        if not without_dependencies:
            install_unpinned(wanted, installer, undo)
        for wheel in wanted:
            if not wheel.is_installed():
                raise installer.fail(f"It did not put {wheel.name} into {sys.prefix}. Do its settings name a target?")
            package = list_installed(own_sites())[wheel.name]
            if wheel not in new:
                undo.protect(metadata_of(package).iterdir())
            wheel.record_origin(package)
    except BaseException:
        undo.restore()
        raise

    now = list_installed(sites())
    changed = {name: package.version for name, package in now.items() if before.get(name) != package.version}
    return {"installed": [f"{wheel.name} {wheel.version}" for wheel in new],
            "already": [f"{wheel.name} {wheel.version}" for wheel in wanted if wheel not in new],
            "dependencies": [f"{name} {version}" for name, version in changed.items() if name not in names],
            "replaced": [f"{name} {before[name]} with {changed[name]}" for name in changed if name in before],
            "unmet": [conflict for conflict in list_conflicts(now) if conflict not in conflicts]}
