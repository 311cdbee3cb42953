"""The wheel step of `cudabox build`. It runs in the source's top, and DIR is the project's folder.

    cudabox_editable.py prepare DIR        removes the last install, and what a backend would reuse wrongly
    cudabox_editable.py check DIR SCRIPTS  as backend.py in SCRIPTS, if the project's settings have changed
    cudabox_editable.py build DIR SCRIPTS  has the backend make a wheel, in a build folder that lasts
    cudabox_editable.py install DIR TOOLS OUT SCRIPTS [NAME]
                                           installs that wheel as links to the source; TOOLS has patchelf

PEP 660 is not used. Its installs differ with each backend: they put extensions among the sources, where
a shell on the live folder lacks them, or compile on import. And many a setup.py does not support it.
"""
from __future__ import annotations

import importlib
import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any, Iterator

import cudabox_install
import cudabox_libraries
from cudabox_site import HERE, INSTALL, READS, load

SOURCE = Path.cwd()
SOURCE_TIME = 946684800  # TREE_EPOCH of util/tree.h; a recipe may unset SOURCE_DATE_EPOCH.
STATE = Path(HERE)
WORKSPACE = STATE.parent.parent
BUILD_DIR = WORKSPACE / "wheel"
WHEEL_DIR = Path(os.environ["WHEEL_DIR"])
# ../editable.c writes the one just before the step, and reads the other.
SOURCES, ANSWER = STATE / "sources", STATE / "answer.json"
# Backends that would build in a temporary folder, and their tables below [tool].
TAKE_BUILD_DIR = {"scikit_build_core": "scikit-build", "mesonpy": "meson-python"}


def walk(top: Path, skipped: tuple[str, ...] = ()) -> Iterator[tuple[Path, list[str], list[str]]]:
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in (".git", ".cudabox", *skipped)]
        yield Path(folder), folders, files


def is_new(path: Path) -> bool:
    """Whether this step has written the file."""
    return path.stat().st_ctime_ns > SOURCES.stat().st_ctime_ns


def remove_staged(project: Path, linked: list[str]) -> None:
    """setuptools never removes a file that it has staged, and takes an extension there for
    up to date whatever has become of its headers."""
    for folder, folders, files in walk(project):
        staged = [name for name in folders if re.match(r"(lib|bdist)\.linux-", name)]
        for name in staged:
            shutil.rmtree(folder / name)
            folders.remove(name)
        # The recipe's own steps may use a folder of this name too.
        for name in linked if staged else []:
            (folder / "lib" / name).unlink(missing_ok=True)
        if folder.suffix == ".egg-info" and "SOURCES.txt" in files and not (project / "PKG-INFO").exists():
            (folder / "SOURCES.txt").unlink()


def prepare(project: Path) -> None:
    last = load(INSTALL)
    cudabox_install.uninstall(last)
    remove_staged(project, list(last.get("links", [])))
    shutil.rmtree(WHEEL_DIR, ignore_errors=True)
    WHEEL_DIR.mkdir()
    # The steps that follow report what they read through this.
    cudabox_install.announce()


def import_script(name: str, scripts: str) -> Any:
    sys.path.append(scripts)
    module = importlib.import_module(name)
    sys.path.pop()
    del sys.modules[name]  # The project may have a module of that name.
    return module


def enter_project(project: Path, scripts: str) -> Any:
    os.chdir(project)
    if not os.path.exists("pyproject.toml") and not os.path.exists("setup.py"):
        sys.exit("it has no pyproject.toml or setup.py; name the folder that does in 'dir'")
    return import_script("backend", scripts)


def check(project: Path, scripts: str) -> None:
    backend, note = enter_project(project, scripts), STATE / "checked"
    files = [Path(name) for name in ("pyproject.toml", "setup.py", "setup.cfg")]
    settings = b"\0".join(file.read_bytes() for file in files if file.exists())
    if not note.exists() or note.read_bytes() != settings:
        backend.check()
        note.write_bytes(settings)


def choose_build_dir(table: dict[str, Any]) -> dict[str, str]:
    """CMake and Meson would remember an option that has been taken out of the table."""
    note, text = STATE / "options", repr(table)
    if not note.exists() or note.read_text() != text:
        shutil.rmtree(BUILD_DIR, ignore_errors=True)
        note.write_text(text)
    return {} if "build-dir" in table else {"build-dir": str(BUILD_DIR)}


def skip_compression() -> None:
    """The wheel is only unpacked again, and deflating a large extension takes longer than linking it."""
    usual = getattr(zipfile, "_get_compressor", None)
    if usual:
        setattr(zipfile, "_get_compressor",
                lambda kind, level=None: usual(kind, 0 if kind == zipfile.ZIP_DEFLATED else level))


def build(project: Path, scripts: str) -> None:
    backend = enter_project(project, scripts)
    table = TAKE_BUILD_DIR.get(re.split("[.:]", backend.build_system()["build-backend"])[0])
    settings = choose_build_dir(backend.read_project().get("tool", {}).get(table, {})) if table else {}
    skip_compression()
    backend.load_backend().build_wheel(str(WHEEL_DIR), {**settings, **backend.config_settings()} or None)


def find_wheel(project: Path) -> Path:
    # The wheels that git tracks are still in dist, with the time that all of the source has.
    made = [wheel for wheel in project.glob("dist/*.whl") if wheel.stat().st_mtime > SOURCE_TIME]
    wheels = list(WHEEL_DIR.glob("*.whl")) or made
    if len(wheels) != 1:
        sys.exit(f"error: the command must leave one wheel in dist or $WHEEL_DIR, and left {len(wheels)}")
    return wheels[0]


def list_sources() -> list[Path]:
    """The files that a shell sees as this step does. A fetched source has no list, and a shell shares it whole."""
    names = [os.fsdecode(name) for name in SOURCES.read_bytes().split(b"\0") if name]
    if not names:
        return [folder / name for folder, _, files in walk(SOURCE, ("build", "_skbuild")) for name in files]
    return [SOURCE / name for name in names]


def named_by_build_systems(linked: list[Path]) -> Iterator[Path]:
    """The Python files that are inputs of a rule or of configuring."""
    for folder, _, files in walk(WORKSPACE):
        for name in files:
            if name in ("build.ninja", "build.make", "Makefile.cmake"):
                for word in (folder / name).read_bytes().replace(b'"', b" ").split():
                    if word.endswith(b".py"):
                        yield Path(os.path.normpath(folder / os.fsdecode(word)))
            elif (name == "CMakeLists.txt" or name.endswith(".cmake")) and (folder / name).is_file():
                text = os.fsdecode((folder / name).read_bytes())
                for ending in re.findall(r"(?i)file\s*\(\s*(?:READ|STRINGS)\s+\S*?([\w/-]+\.py)\b", text):
                    yield from (path for path in linked if str(path).endswith(ending))


def list_inputs(linked: list[Path]) -> set[Path]:
    """A later build reads less than the first, so the reads add up."""
    log = Path(READS)
    reads = set(log.read_bytes().split(b"\0")) - {b""} if log.exists() else set()
    log.write_bytes(b"".join(path + b"\0" for path in reads))
    return {*(Path(os.fsdecode(path)).resolve() for path in reads), *named_by_build_systems(linked)}


def names_in_source(paths: list[Path] | set[Path]) -> dict[str, bool]:
    """A name that is not UTF-8 becomes one that no file has."""
    return {os.fsencode(path.relative_to(SOURCE)).decode(errors="replace"): True
            for path in paths if SOURCE in path.parents}


def add_name(installer: cudabox_install.Installer, name: str, scripts: str) -> None:
    """The old name stays too: the source, which is not changed here, may look itself up by that."""
    script = import_script("metadata", scripts)
    [old] = [file for file in installer.files if file.match(f"{cudabox_install.SITE}/*.dist-info/METADATA")]
    metadata = script.Metadata(old)
    metadata.rename(name)
    folder = f"{script.in_file_names(name)}-{installer.wheel.name.split('-')[1]}.dist-info"
    metadata.path = installer.add(cudabox_install.SITE / folder / "METADATA")
    metadata.save()


def install(project: Path, tools: str, out: str, scripts: str, name: str = "") -> None:
    wheel = find_wheel(project)
    installer = cudabox_install.Installer(wheel)
    try:
        installer.unpack()
        installer.link([path for path in list_sources() if path.is_file() and not is_new(path)])
        installer.write_scripts()
        if name:
            add_name(installer, name, scripts)
        cudabox_libraries.supply(installer, f"{tools}/patchelf", Path(out), SOURCE)
    finally:
        installer.save()
    wheel.unlink()
    linked = [Path(path) for path in installer.links.values()]
    ANSWER.write_text(json.dumps({"name": " ".join(wheel.name.split("-")[:2]), "linked": names_in_source(linked),
                                  "inputs": names_in_source(list_inputs(linked))}))


def main() -> None:
    command, folder, *arguments = sys.argv[1:]
    commands: dict[str, Any] = {"prepare": prepare, "check": check, "build": build, "install": install}
    commands[command](SOURCE / folder, *arguments)


if __name__ == "__main__":
    main()
