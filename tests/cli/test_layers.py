"""A layer's id must change whenever its contents do, or stores would keep stale layers."""
import hashlib
import json
import os

from harness.paths import ROOT
from harness.project import read_json

GOLDEN = ROOT / "tests/cli/layers.json"


def digest_of(folder):
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        about = path.lstat()
        digest.update(f"{path.relative_to(folder)} {about.st_mode} {about.st_mtime}\0".encode())
        if path.is_symlink():
            digest.update(os.readlink(path).encode())
        elif path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()


def test_the_demos_layers_hold_what_their_ids_stood_for(project):
    app = project(cuda="12.6")
    app.shell("true")
    store = app.own_store(borrow=("trees",))
    app.shell("true")
    now = {layer.name: digest_of(layer) for layer in sorted((store / "layers").iterdir())}
    golden = read_json(GOLDEN)
    changed = [name for name in now if golden.get(name, now[name]) != now[name]]
    assert not changed, "these layers changed under the same id: raise BOX_REVISION"
    if os.environ.get("CUDABOX_TEST_ACCEPT"):
        GOLDEN.write_text(json.dumps(now, indent=2) + "\n")
    assert now == read_json(GOLDEN), "the ids moved: run this test with CUDABOX_TEST_ACCEPT=1"
