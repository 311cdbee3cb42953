"""
Locks, manifests and mirrors as earlier releases wrote them; tests/stored/write.py says how.
0.1.0 is commit 3a04cdf, with format 1 of each. None of these files names a platform.
"""
import json
import shutil

import pytest

from harness.paths import ROOT
from harness.project import Project, read_json

STORED = ROOT / "tests/stored"


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.0"])
def release(request):
    return STORED / request.param


def checked_out(name, release, tmp):
    project = Project(shutil.copytree(STORED / name, tmp / name))
    shutil.copy(release / name / "recipe.lock", project.lock)
    return project


def archives_of(manifest):
    return {key: pins["archives"] for key, pins in manifest["pins"].items()}


def test_a_lock_serves_as_it_is_and_builds_what_it_built(release, tmp):
    app = checked_out("real", release, tmp)
    old = read_json(release / "real/manifest.json")
    app.cudabox("lock", "--check")
    app.cudabox("lock")
    app.run()
    assert app.lock.read_bytes() == (release / "real/recipe.lock").read_bytes()
    assert app.cell.name == old["cell"]
    assert archives_of(app.manifest) == archives_of(old)
    assert app.manifest["outputs"] == old["outputs"]


def test_a_manifest_is_verified_and_described(release, tmp):
    app = checked_out("real", release, tmp)
    records = shutil.copytree(release / "real", tmp / "records")
    assert app.json("verify", records)["verdict"] == "identical"

    components = json.loads(app.cudabox("sbom", records).stdout)["components"]
    purls = [component["purl"] for component in components if "purl" in component]
    assert any("gcc_impl_linux-64" in purl and "subdir=linux-64" in purl for purl in purls)


def test_a_mirror_gives_every_kind_of_pin(release, tmp):
    app = checked_out("mirrored", release, tmp)
    old = read_json(release / "mirrored/manifest.json")

    # The stored mirror lacks conda-forge's archives, so another project brings them to the store.
    lender = Project.create(tmp / "lender", host={"python": "3.12"}, seed=False)
    shutil.copy(app.lock, lender.lock)
    lender.shell("true")
    store = app.own_store(borrow=("layers", "trees"))
    mirrored = [path.stem for path in (release / "mirrored/mirror/sha256").iterdir()]
    assert not any((store / "trees" / sha256).exists() for sha256 in mirrored)

    app.env["CUDABOX_MIRROR"] = str(release / "mirrored/mirror")
    app.run("--offline", "--locked")
    assert app.lock.read_bytes() == (release / "mirrored/recipe.lock").read_bytes()
    assert (app.out / "said").read_text() == "archived\ncommitted\nprefetched\nwheeled\nmock nvcc\n"
    assert archives_of(app.manifest) == archives_of(old)

    records = shutil.copytree(release / "mirrored", tmp / "records")
    assert app.json("verify", records)["verdict"] == "identical"
