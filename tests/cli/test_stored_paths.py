"""Manifests of earlier releases, whose outputs have an RPATH, a .pc file and a shebang that lead into the box."""
import shutil

import pytest

from harness.paths import ROOT
from harness.project import Project, read_json

STORED = ROOT / "tests/stored"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_verify_changes_outputs_only_as_that_release_did(release, tmp):
    app = Project(shutil.copytree(STORED / "box-paths", tmp / "app"))
    records = shutil.copytree(STORED / release / "box-paths", tmp / "records")
    shutil.copy(records / "recipe.lock", app.lock)
    assert app.json("verify", records)["verdict"] == "identical"

    app.run("--locked")
    old = read_json(records / "manifest.json")
    assert "/usr/local/cuda/lib64" in old["audit"]["lib/liba.so"]["rpath"]
    assert len(old["outputs"]) == 4
    assert all(app.manifest["outputs"][path] != was for path, was in old["outputs"].items())
    assert app.json("verify", app.cell)["verdict"] == "identical"
