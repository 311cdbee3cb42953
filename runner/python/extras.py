"""What a project requires with some of its own extras, as `.[test]` asks for them."""
from __future__ import annotations

import re
from typing import Any

from metadata import EXTRA, normal

NAMED = re.compile(r"\s*([\w.-]+)\s*(?:\[([^]]*)\])?")
ALWAYS = 'python_version >= "0"'


class Unknown(Exception):
    """The project has no such extra."""


def with_marker(line: str, marker: str) -> str:
    if not marker:
        return line
    requirement, _, own = line.partition(";")
    return f"{requirement}; ({own.strip()}) and ({marker})" if own else f"{requirement}; {marker}"


class Project:
    def __init__(self, name: str, dependencies: list[str], optional: dict[str, list[str]]) -> None:
        self.name = normal(name)
        self.dependencies = dependencies
        self.optional = {normal(extra): lines for extra, lines in optional.items()}

    @classmethod
    def of_metadata(cls, metadata: Any) -> Project:
        dependencies = []
        optional: dict[str, list[str]] = {normal(extra): [] for extra in metadata.get_all("Provides-Extra", [])}
        for line in metadata.get_all("Requires-Dist", []):
            named = re.search(EXTRA, line)
            if named:
                plain = re.sub(EXTRA, ALWAYS, line)
                for ending in (f" and {ALWAYS}", ALWAYS):
                    if plain.endswith(ending) and " or " not in plain:
                        plain = plain[:-len(ending)].rstrip("; ")
                optional.setdefault(normal(named[1]), []).append(plain)
            else:
                dependencies.append(line)
        return cls(metadata.get("Name", ""), dependencies, optional)

    def of_extra(self, extra: str, within: tuple[str, ...]) -> list[str]:
        if extra not in self.optional:
            raise Unknown(f"the project has no extra '{extra}'; it has {', '.join(sorted(self.optional)) or 'none'}")
        lines = []
        for line in self.optional[extra]:
            named = NAMED.match(line)
            if not named or normal(named[1]) != self.name:
                lines.append(line)
                continue
            # An extra such as `all` requires the project itself, with other extras.
            for other in map(normal, re.findall(r"[^,\s]+", named[2] or "")):
                if other not in within:
                    marker = line.partition(";")[2].strip()
                    lines += [with_marker(more, marker) for more in self.of_extra(other, (*within, other))]
        return lines

    def requirements(self, extras: list[str]) -> list[str]:
        return self.dependencies + [line for extra in map(normal, extras) for line in self.of_extra(extra, (extra,))]
