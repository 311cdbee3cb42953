"""A cell's bundle, unpacked and run as its users would."""
import re
import subprocess

from .project import output_of


def archive_of(app):
    [archive] = app.cell.glob("*.tar.zst")
    return archive


def unpack(app, folder):
    """With the host's tar. Returns the one top folder."""
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-xf", archive_of(app), "-C", folder], check=True)
    [top] = folder.iterdir()
    return top


def run_alone(*command, **variables):
    return output_of(*command, env={name: str(value) for name, value in variables.items()}, cwd="/")


def search_paths(path):
    """RPATH or RUNPATH -> its entries."""
    found = re.findall(r"\((RPATH|RUNPATH)\).*\[(.*)\]", output_of("readelf", "-d", path))
    return {kind: entries.split(":") for kind, entries in found}


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())
