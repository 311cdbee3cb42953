"""Works out which of NVIDIA's wheels, and which torch, a wheel must require for the libraries that it loads."""
from __future__ import annotations

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from binaries import binaries_of, matches, needs_of, symbols_of
from metadata import name_in, normal

Version = tuple[int, ...]

LIST_INSTALLED = ("import importlib.metadata as m, json; "
                  "print(json.dumps([[d.metadata['Name'] or '', d.version] for d in m.distributions()]))")


def version_of(text: str) -> Version:
    """Its major and minor number, as far as it has them."""
    found = re.match(r"\d+(\.\d+)?", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def spelt(version: Version) -> str:
    return ".".join(map(str, version))


def installed_for_build(settings: dict[str, Any]) -> dict[str, Version]:
    printed = subprocess.run([settings["python"], "-B", "-c", LIST_INSTALLED], cwd="/", check=True,
                             stdout=subprocess.PIPE, text=True).stdout
    # The first of a name is the one that Python imports.
    return {normal(name): version_of(version) for name, version in reversed(json.loads(printed.splitlines()[-1]))}


class Needs:
    def __init__(self, tree: Path, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.binaries = binaries_of(tree, settings["elf_machine"])
        self.libraries: dict[str, set[str]] = defaultdict(set)  # A wheel's name -> the SONAMEs loaded from it.
        self.symbols: set[str] = set()  # What the users of those libraries leave undefined.
        for path in self.binaries:
            self.follow(path)

    def in_toolkit(self, soname: str) -> Path | None:
        paths = (Path(folder, soname) for folder in self.settings["toolkit"])
        return next((path.resolve() for path in paths if path.exists()), None)

    def follow(self, binary: Path) -> None:
        """Also through NVIDIA's libraries, since not all of their wheels require what they load."""
        held = {path.name for path in self.binaries}
        wanted = [(provider["name"], soname) for soname in needs_of(binary) if soname not in held
                  for provider in self.settings["providers"] if matches(soname, provider["libraries"])]
        if wanted:
            self.symbols |= symbols_of(binary)[1]
        for name, soname in wanted:
            if soname not in self.libraries[name]:
                self.libraries[name].add(soname)
                if library := self.in_toolkit(soname):
                    self.follow(library)

    def toolkits_version(self, provider: dict[str, Any], soname: str) -> Version:
        if provider["has_toolkits_version"]:
            return version_of(self.settings["cuda"])
        library = self.in_toolkit(soname)
        return version_of((library.name if library else soname).partition(".so.")[2])

    def oldest_with_symbols(self, provider: dict[str, Any], built_on: Version) -> Version:
        """The first release of that major version that has all the symbols in use, by cudabox's lists."""
        used = [version_of(version) for version, names in provider["new_in"].items() if self.symbols & set(names)]
        return max([built_on[:1], *(version for version in used if version[0] == built_on[0])])

    def bounds(self, provider: dict[str, Any], built_on: Version, is_pinned_by_other: bool) -> str:
        sonames = self.libraries[provider["name"]]
        for soname in sorted(sonames):
            if soname in self.settings["fixed_bounds"]:
                return str(self.settings["fixed_bounds"][soname])
        if not built_on:
            return ""
        # A newer release of one major version can stand in for an older one. The reverse needs proof,
        # unless an exact pin, such as torch's, leaves no choice.
        has_list = spelt(built_on) in provider["new_in"]
        oldest = self.oldest_with_symbols(provider, built_on) if has_list or is_pinned_by_other else built_on
        if built_on[0] == 0 and len(oldest) == 2:
            return f"=={spelt(oldest)}.*"  # Before version 1, each release may break the last one's users.
        return f">={spelt(oldest)},<{built_on[0] + 1}"


def requirements_for(tree: Path, declared: list[str], settings: dict[str, Any]) -> list[str]:
    """The lines that the wheel lacks, given those that it has."""
    needs = Needs(tree, settings)
    if not needs.libraries:
        return []
    installed = installed_for_build(settings)
    names = set(map(name_in, declared))
    has_torch = "torch" in names or "torch" in needs.libraries
    lines = []
    for provider in settings["providers"]:
        name = provider["name"]
        sonames = sorted(needs.libraries.get(name, []))
        if not sonames or any(matches(word, settings["in_no_wheel"]) for word in [name, *sonames]):
            continue
        if name == "torch":
            # A bare `torch` or `torch>=2` would let in a torch that cannot load the extension.
            is_exact = any(name_in(line) == name and re.search(r"(==\s*\d+|~=\s*\d+\.\d+)\.\d", line.partition(";")[0])
                           for line in declared)
            if name in installed and not is_exact:
                lines.append(f"torch=={spelt(installed[name])}.*")
        elif name not in names and version_of(settings["cuda"]) >= version_of(settings["oldest_cuda"]):
            built_on = installed.get(name) or needs.toolkits_version(provider, sonames[0])
            is_pinned_by_other = "cuda-toolkit" in names or (has_torch and provider["comes_with_torch"])
            lines.append(name + needs.bounds(provider, built_on, is_pinned_by_other))
    return sorted(lines)
