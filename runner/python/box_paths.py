"""Takes the paths of the box out of an unpacked wheel, where that is sure to do no harm."""
from __future__ import annotations

import importlib
import os
import re
import struct
from pathlib import Path
from typing import Any

from binaries import binaries_of, files_of, matches

# The dynamic entries whose values are strings.
STRING_TAGS = {"DT_NEEDED", "DT_SONAME", "DT_RPATH", "DT_RUNPATH", "DT_AUXILIARY", "DT_FILTER", "DT_AUDIT",
               "DT_DEPAUDIT", "DT_CONFIG"}


def strings_in_use(elf: Any) -> set[int]:
    """The offsets at which something starts to read the dynamic strings."""
    offsets: set[int] = set()
    for table in elf.iter_sections("SHT_DYNSYM"):
        offsets.update(name for name, in struct.iter_unpack("<I20x", table.data()))
    for table in elf.iter_sections("SHT_DYNAMIC"):
        offsets.update(tag["d_val"] for tag in table.iter_tags() if tag["d_tag"] in STRING_TAGS)
    for table in elf.iter_sections("SHT_GNU_verneed"):
        for library, versions in table.iter_versions():
            offsets.update([library["vn_file"], *(version["vna_name"] for version in versions)])
    for table in elf.iter_sections("SHT_GNU_verdef"):
        for _, names in table.iter_versions():
            offsets.update(name["vda_name"] for name in names)
    return offsets


def erase_dead_paths(path: Path) -> None:
    """patchelf leaves the text of an RPATH that it removes. Its end may be a symbol's name, which stays."""
    with open(path, "r+b") as file:
        elf = importlib.import_module("elftools.elf.elffile").ELFFile(file)
        table = elf.get_section_by_name(".dynstr")
        strings = table.data() if table else b""
        if b"/" not in strings:
            return
        used = strings_in_use(elf)
        for found in re.finditer(rb"(?<=\0)[^\0/]*/[^\0]*", strings):
            end = next((at for at in range(*found.span()) if at in used), found.end())
            file.seek(table["sh_offset"] + found.start())
            file.write(bytes(end - found.start()))


def mend_shebang(path: Path, python: str, is_script: bool) -> None:
    """Installers put their own Python in place of `#!python`, but only in the wheel's folder of scripts."""
    with open(path, "rb") as file:
        line = file.readline(4096)
    found = re.fullmatch(rb"#! *" + re.escape(os.fsencode(python)) + rb"[0-9.]*t?\s*", line)
    if found:
        path.write_bytes((b"#!python\n" if is_script else b"#!/usr/bin/env python3\n") + path.read_bytes()[len(line):])


def remove_box_paths(tree: Path, settings: dict[str, Any]) -> None:
    nvidias = [glob for group in settings["groups"] if group["nvidia"] for glob in group["libraries"]]
    for path in binaries_of(tree, settings["elf_machine"]):
        if not matches(path.name, nvidias):
            erase_dead_paths(path)
    for path in files_of(tree):
        mend_shebang(path, settings["python"], matches(str(path.relative_to(tree)), ["*.data/scripts/*"]))
