"""Every Python in a tree with an editable install starts with start(), so this imports little."""
from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
INSTALL = f"{HERE}/install.json"  # What cudabox_install.py has installed.
READS = f"{HERE}/reads"  # The Python files that the wheel step has used, each with a NUL after it.


def load(path: str) -> dict[str, Any]:
    import json
    try:
        with open(path) as file:
            return dict(json.load(file))
    except (OSError, ValueError):
        return {}


class Loader(SourceFileLoader):
    """Compiles the source's own file, so that tracebacks and debuggers name that. It trusts no bytecode,
    which would miss an edit within the same second."""

    def __init__(self, name: str, path: str, origin: str) -> None:
        super().__init__(name, path)
        self.origin = origin

    def get_code(self, fullname: str) -> CodeType:
        code: CodeType = compile(self.get_data(self.origin), self.origin, "exec", dont_inherit=True)
        return code


class Finder:
    """It comes before sys.path, where the current folder may have the package without its extensions."""

    def __init__(self, install: dict[str, Any]) -> None:
        self.site: str = install["site"]
        self.links: dict[str, str] = install["links"]
        self.modules: dict[str, str] = install["modules"]

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        parent = name.rpartition(".")[0]
        if parent in self.modules:
            spec = PathFinder.find_spec(name, path)
        elif name in self.modules:
            spec = PathFinder.find_spec(name, [os.path.join(self.site, *name.split(".")[:-1])])
        else:
            return None
        if not spec or not spec.origin:
            return None
        if isinstance(spec.loader, SourceFileLoader):
            origin = self.links.get(spec.origin[len(self.site) + 1:], spec.origin)
            spec.loader = Loader(name, spec.origin, origin)
        # So a shell finds a module that is newer than the last build.
        if spec.submodule_search_locations and self.modules.get(name):
            spec.submodule_search_locations.append(self.modules[name])
        return spec


def refresh(copy: str, origin: str) -> None:
    """For those who read a module's __file__. Its code comes from the origin in any case."""
    try:
        with open(origin, "rb") as new, open(copy, "r+b") as old:
            text = new.read()
            if old.read() != text:
                old.seek(0)
                old.write(text)
                old.truncate()
    except OSError:
        pass


def start() -> None:
    # In a shell, these would be left in the user's folder.
    sys.dont_write_bytecode = True
    options = os.environ.get("PYTEST_ADDOPTS", "")
    if "cache_dir" not in options:
        os.environ["PYTEST_ADDOPTS"] = f"-o cache_dir=~/.cache/pytest {options}"

    if "CUDABOX_EDITABLE" in os.environ:
        import cudabox_reads
        import cudabox_compiles
        cudabox_reads.watch()
        cudabox_compiles.watch()
        return
    install = load(INSTALL)
    if install:
        for name in install["copies"]:
            refresh(f"{install['site']}/{name}", install["links"][name])
        sys.meta_path.insert(0, Finder(install))  # type: ignore[arg-type]
