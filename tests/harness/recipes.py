"""The examples in recipes/, copied to where a test may build them."""
import shutil

from .paths import ROOT
from .project import Project


def example(name, folder):
    """Without its lock, but for the pins that the tests share."""
    for path in (ROOT / "recipes").glob(f"{name}*"):
        if path.is_dir():
            shutil.copytree(path, folder / "recipes" / path.name)
    for path in (ROOT / "recipes").glob(f"{name}.*"):
        if path.suffix != ".lock":
            shutil.copy(path, folder / "recipes" / ("recipe.ini" if path.suffix == ".ini" else ""))
    project = Project(folder / "recipes")
    project.seed()
    return project
