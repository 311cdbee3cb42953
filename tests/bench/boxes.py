"""The box that the benchmarks share, and the same packages as a conda environment."""
import hashlib
import shutil

from harness.paths import STORE
from harness.project import Project, read_json, write_files

from .measure import command


def standard(folder, version="12.6", **sections):
    """CUDA, gcc 13, CMake and the base, with their archives in the tests' store."""
    app = Project.create(folder, cuda=version, host={"compiler": "gcc 13", "tools": "cmake"},
                         **sections)
    app.shell("true")
    return app


def forget_compiles(app):
    """Empties the project's compile cache."""
    name = hashlib.sha256(bytes(app.dir.resolve())).hexdigest()[:32]
    shutil.rmtree(STORE / f"caches/compiles-{name}", ignore_errors=True)


def pins_of(app):
    sets = read_json(app.lock)["pins"].values()
    return {pin["path"]: pin for pins in sets for pin in pins["archives"]}


def publish(app, folder):
    """Lays the archives out as the channel has them."""
    app.cudabox("mirror", app.recipe, "--to", folder.parent / "by-hash")
    for path, pin in pins_of(app).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if not (folder / path).exists():
            (folder / path).symlink_to(STORE / "archives" / pin["sha256"])
    return folder


def micromamba_create(app, url, top, but=()):
    """With no solving. An environment can hold only one package of a name, so it gets fewer."""
    by_name = {pin["name"]: pin for pin in pins_of(app).values() if pin["name"] not in but}
    write_files(top.parent, {"explicit.txt": "@EXPLICIT\n" + "".join(
        f"{url}/{pin['path']}#{pin['sha256']}\n" for pin in by_name.values())})
    return command(["micromamba", "create", "--no-rc", "-qy", "-r", top, "-p", top / "env", "-f",
                    top.parent / "explicit.txt"], {**app.env, "HOME": top})
