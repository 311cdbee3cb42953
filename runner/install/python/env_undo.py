"""Puts the environment back as it was. Installers do that for one package at best, and not when they are killed."""
from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Iterable

from env_packages import files_of, list_installed, metadata_of, own_sites


def list_tree(folders: Iterable[Path]) -> set[str]:
    return {os.path.join(folder, name) for top in folders for folder, folders_there, files in os.walk(top)
            for name in folders_there + files}


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def with_bytecode(files: Iterable[Path]) -> set[Path]:
    """Uninstalling a module removes its bytecode, which RECORD need not list."""
    listed = set(files)
    caches = {file.parent / "__pycache__" for file in listed if file.suffix == ".py"}
    return listed | {file for cache in caches for file in cache.glob("*.pyc")}


class Undo:
    def __init__(self, folder: Path) -> None:
        """`folder` gets the copies of what is protected."""
        self.folder = folder
        self.watched = [*own_sites(), Path(sysconfig.get_path("scripts")).resolve()]
        self.before = list_tree(self.watched)
        self.untouched = list_installed(own_sites())
        self.packages = set(map(metadata_of, self.untouched.values()))
        # The top of the environment may hold the user's own work, so only its names are noted.
        self.outer_before = set(os.listdir(sys.prefix))
        self.copies: dict[Path, Path] = {}
        self.absent: list[Path] = []
        folder.mkdir()

    def protect_package(self, name: str) -> None:
        package = self.untouched.pop(name, None)
        if package:
            self.protect(files_of(package))

    def protect(self, at_risk: Iterable[Path]) -> None:
        """For the files that the installer is about to write or remove."""
        for file in with_bytecode(at_risk) - set(self.copies):
            is_new = str(file) not in self.before and any(folder in file.parents for folder in self.watched)
            if is_new:
                continue
            if file.is_symlink() or file.is_file():
                copy = self.folder / str(len(self.copies))
                self.copies[file] = Path(shutil.copy2(file, copy, follow_symlinks=False))
            elif not file.exists():
                self.absent.append(file)

    def new_outer_files(self) -> list[Path]:
        """What the new packages have put beside site-packages and bin, such as headers and manual pages."""
        new = [package for package in list_installed(own_sites()).values()
               if metadata_of(package) not in self.packages]
        prefix = Path(sys.prefix).resolve()
        return [file for file in [*self.absent, *(file for package in new for file in files_of(package))]
                if prefix in file.parents and not any(folder in file.parents for folder in self.watched)]

    def remove_outer(self, file: Path) -> None:
        remove(str(file))
        prefix = Path(sys.prefix).resolve()
        for folder in file.parents:
            is_old_top = folder.parent == prefix and folder.name in self.outer_before
            if folder == prefix or is_old_top or (folder.exists() and any(folder.iterdir())):
                break
            remove(str(folder))

    def restore(self) -> None:
        for file in self.new_outer_files():
            self.remove_outer(file)
        for path in sorted(list_tree(self.watched) - self.before):
            remove(path)
        for file, copy in self.copies.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            remove(str(file))
            shutil.copy2(copy, file, follow_symlinks=False)
