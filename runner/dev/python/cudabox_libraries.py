"""Lets an install's binaries find the libraries that the repair step would have bundled or pointed them to.

The box's loader knows those of the toolkit and the packages. That leaves the wheel's own, those of other
wheels, and those that [build] has made. The last are copied, since a shell has another /out and /build/src.
"""
from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from cudabox_install import BASE, Installer

SUPPLIED = BASE / "lib" / "cudabox"


def is_binary(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def folders_of_wheels() -> list[Path]:
    sites = [Path(folder) for folder in os.environ.get("CUDABOX_WHEELS", "").split(":") if folder]
    return [folder for site in sites for folder in site.glob("torch/lib")]


def supply(installer: Installer, patchelf: str, out: Path, source: Path) -> None:
    def ask(option: str, file: Path) -> str:
        """A static program or an object has no answer."""
        return os.fsdecode(subprocess.run([patchelf, option, file], capture_output=True).stdout).strip()

    binaries = [file for file in installer.files if not file.is_symlink() and is_binary(file)]
    own = {ask("--print-soname", file) or file.name: file for file in binaries}
    for file in binaries:  # It grows.
        rpath = [entry for entry in ask("--print-rpath", file).split(":") if entry]
        built = [folder for folder in map(Path, rpath) if source in (folder, *folder.parents)]
        folders = []
        for name in ask("--print-needed", file).splitlines():
            made = [folder / name for folder in (*built, out / "lib", out / "lib64") if (folder / name).is_file()]
            if name not in own and made and "/" not in name:
                own[name] = Path(shutil.copyfile(made[0], installer.add(SUPPLIED / name)))
                binaries.append(own[name])
            if name in own:
                # A wheel cannot hold the link from a library's SONAME.
                link = own[name].with_name(name)
                if not link.exists():
                    installer.add(link).symlink_to(own[name].name)
                folders.append(link.parent)
            else:
                folders += [folder for folder in folders_of_wheels() if (folder / name).exists()]
        if folders:
            entries = dict.fromkeys([*map(str, folders), *rpath])
            subprocess.run([patchelf, "--force-rpath", "--set-rpath", ":".join(entries), file], check=True)
