"""Changes what an unpacked wheel says of itself: its name, version and requirements.

The editable install and locking use it too, so it must run on the oldest Python that `pip` allows.
"""
from __future__ import annotations

import re
from pathlib import Path

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]*"
EXTRA = r"""\bextra *== *["']([^"']+)["']"""


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def in_file_names(name: str) -> str:
    return normal(name).replace("-", "_")


def name_in(requirement: str) -> str:
    found = re.match(NAME, requirement)
    return normal(found[0]) if found else ""


class Metadata:
    """The headers of a METADATA file. All that is not changed keeps its bytes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = path.read_bytes().decode(errors="surrogateescape")
        end = re.search(r"\r?\n\r?\n|\r?\n\Z|\Z", text)
        assert end
        self.headers, self.body = text[:end.start()], text[end.start():]

    def save(self) -> None:
        self.path.write_bytes((self.headers + self.body).encode(errors="surrogateescape"))

    def values(self, key: str) -> list[str]:
        return re.findall(rf"(?mi)^{key}: *([^\r\n]*)", self.headers)

    def set(self, key: str, value: str) -> None:
        self.headers = re.sub(rf"(?m)^{key}: [^\r\n]*", f"{key}: {value}", self.headers, count=1)

    def add(self, key: str, value: str) -> None:
        self.headers += ("\r\n" if "\r\n" in self.headers else "\n") + f"{key}: {value}"

    def rename(self, new: str) -> None:
        """An extra such as `all` requires the project itself, and must not fetch it by its old name."""
        old = normal(self.values("Name")[0])
        self.set("Name", new)
        self.headers = re.sub(rf"(?mi)^(Requires-Dist: *)({NAME})",
                              lambda line: line[1] + (new if normal(line[2]) == old else line[2]), self.headers)

    def require(self, line: str) -> None:
        # Older installers compare the names of extras as they are spelt.
        line = re.sub(EXTRA, lambda named: f'extra == "{normal(named[1])}"' if named[1] != normal(named[1])
                      else named[0], line)
        if line not in self.values("Requires-Dist"):
            self.add("Requires-Dist", line)
        for extra in re.findall(EXTRA, line):
            if normal(extra) not in map(normal, self.values("Provides-Extra")):
                self.add("Provides-Extra", normal(extra))

    def requirements(self) -> list[str]:
        """Those that hold without an extra."""
        return [line for line in self.values("Requires-Dist") if not re.search(EXTRA, line)]


def metadata_of(tree: Path) -> Metadata:
    [path] = tree.glob("*.dist-info/METADATA")
    return Metadata(path)


def own_folders(tree: Path) -> list[Path]:
    return [*tree.glob("*.dist-info"), *tree.glob("*.data")]


def add_local_version(tree: Path, wheel_name: str, local: str) -> str:
    """Returns the wheel's new name."""
    project, version, rest = wheel_name.split("-", 2)
    # As PEP 440 spells it, so that the name and the metadata agree.
    local = ".".join(str(int(part)) if part.isdigit() else part for part in local.split("."))
    new = f"{version}{'.' if '+' in version else '+'}{local}"
    for folder in own_folders(tree):
        folder.rename(tree / f"{folder.stem.rsplit('-', 1)[0]}-{new}{folder.suffix}")
    metadata = metadata_of(tree)
    metadata.set("Version", new)
    metadata.save()
    return f"{project}-{new}-{rest}"


def rename(tree: Path, wheel_name: str, new: str) -> str:
    """Returns the wheel's new name."""
    _, version, rest = wheel_name.split("-", 2)
    for folder in own_folders(tree):
        folder.rename(tree / f"{in_file_names(new)}-{version}{folder.suffix}")
    metadata = metadata_of(tree)
    metadata.rename(new)
    metadata.save()
    return f"{in_file_names(new)}-{version}-{rest}"
