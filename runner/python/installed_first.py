"""Makes a test import the installed wheel, though the source's folder comes first in sys.path.

install.py puts this beside the wheel, where every Python of the test starts it. So it imports little.
"""
from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SITE = os.path.dirname(os.path.abspath(__file__))


def is_test(name: str) -> bool:
    return name in ("test", "tests", "conftest") or name.startswith("test_") or name.endswith("_test")


class Finder:
    def __init__(self, modules: list[str]) -> None:
        self.modules = modules

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        *parents, last = name.split(".")
        if name in self.modules and not is_test(last):
            return PathFinder.find_spec(name, [os.path.join(SITE, *parents)])
        if is_test(last) and any(name.startswith(f"{module}.") for module in self.modules):
            # Tests that lie within a package are run from the source, whether the wheel has them or not.
            return PathFinder.find_spec(name, [os.path.abspath(os.path.join(folder, *parents)) for folder in sys.path])
        return None

    def find_distributions(self, context: Any) -> Any:
        """The build may have left an egg-info in the source."""
        if not context.name or SITE not in context.path:
            return ()
        from importlib.metadata import DistributionFinder, MetadataPathFinder
        return MetadataPathFinder.find_distributions(DistributionFinder.Context(name=context.name, path=[SITE]))


def start(modules: list[str]) -> None:
    """`modules` are the wheel's outermost packages and modules."""
    # Python's own modules come before any wheel's.
    own = getattr(sys, "stdlib_module_names", ())
    sys.meta_path.insert(0, Finder([name for name in modules if name not in own]))  # type: ignore[arg-type]
