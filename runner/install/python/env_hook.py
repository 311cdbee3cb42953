"""Imports a project that `cudabox pip install -e` has installed from what `cudabox build` last made of it."""
from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Finder:
    """It comes before sys.path, where the current folder may have the package without its extensions."""

    def __init__(self, folder: str, about: dict[str, Any]) -> None:
        self.folder, self.about, self.is_ready = folder, about, False

    def load_libraries(self) -> None:
        import ctypes
        self.is_ready = True
        if self.about["torch"]:
            __import__("torch")
        for library in self.about["libraries"]:
            # The environment's copy wins, even if it was installed after the build.
            places = [os.path.join(folder, os.path.basename(library)) for folder in self.about["nvidia_folders"]]
            ctypes.CDLL(next((path for path in places if os.path.exists(path)), os.path.join(self.folder, library)))

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name not in self.about["tops"] and name not in self.about["packages"]:
            return None
        if not self.is_ready:
            self.load_libraries()
        spec = PathFinder.find_spec(name, [os.path.join(self.folder, *name.split(".")[:-1])])
        # A namespace package has parts in other folders too, so it is left to sys.path.
        if not spec or not spec.origin:
            return None
        # So a module that is newer than the last build is found.
        if spec.submodule_search_locations and name in self.about["packages"]:
            spec.submodule_search_locations.append(self.about["packages"][name])
        return spec


def start(folder: str) -> None:
    # A box that sees this environment is there to import another build.
    if "CUDABOX_ENVIRONMENT" in os.environ or folder in sys.path or not os.path.isdir(folder):
        return
    import json
    with open(os.path.join(folder, ".cudabox.json"), encoding="utf-8") as file:
        sys.meta_path.insert(0, Finder(folder, json.load(file)))  # type: ignore[arg-type]
    sys.path.append(folder)
