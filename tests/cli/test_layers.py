"""A layer's id must change whenever its contents do, or stores would keep stale layers."""
import hashlib
import json
import os
import re

from harness.paths import ROOT
from harness.project import Project, read_json

GOLDEN = ROOT / "tests/cli/layers.json"
KINDS = re.findall(r'\.name = "([a-z-]+)"', (ROOT / "runner/channel/layer.c").read_text())
# Only a cross cell has it. It is packages alone, assembled as `tools` is.
KINDS.remove("emulator")
# It is only pinned, and never assembled.
KINDS.remove("host-python")

# What is made of the sources that are compiled into cudabox. Those are in the layers' ids, so an
# edit of them moves the ids by itself, and needs no new record here.
FROM_EMBEDDED = {
    "repair": r"share/cudabox/.*",
    "support": r"(bin|share)/.*|lib/lib(?!stdc\+\+)[^/]*",
    "root": r"etc/cudabox/(shim|cache)\.conf",
}


def describe(layer, kind):
    """Digests of all that it holds, and of the part that only C code, profiles and pins shape."""
    whole, fixed = hashlib.sha256(), hashlib.sha256()
    for path in sorted(layer.rglob("*")):
        name, about = str(path.relative_to(layer)), path.lstat()
        heading = f"{name} {about.st_mode} {about.st_mtime}\0".encode()
        contents = b""
        if path.is_symlink():
            contents = os.readlink(path).encode()
        elif path.is_file():
            contents = hashlib.sha256(path.read_bytes()).digest()
        whole.update(heading + contents)
        is_shim = kind == "root" and name.startswith("usr/bin/") and not path.is_symlink()
        if is_shim:
            fixed.update(heading)
        elif not re.fullmatch(FROM_EMBEDDED.get(kind, ""), name):
            fixed.update(heading + contents)
    return {"id": layer.name.rpartition("-")[2], "whole": whole.hexdigest(), "fixed": fixed.hexdigest()}


def test_every_kind_of_layer_holds_what_its_id_stood_for(tmp):
    app = Project.create(tmp / "app", copy="layers", seed=False,
                         files={"recipe.ini": (ROOT / "tests/projects/layers/recipe.ini").read_text()})
    app.shell("true", "--locked")
    store = app.own_store(borrow=("trees",))
    app.shell("true", "--locked")
    layers = {layer.name.rpartition("-")[0]: layer for layer in (store / "layers").iterdir()}
    assert sorted(layers) == sorted(KINDS)

    now, golden = {kind: describe(layers[kind], kind) for kind in KINDS}, read_json(GOLDEN)
    stale = [kind for kind in golden if golden[kind]["id"] == now[kind]["id"] and golden[kind] != now[kind]]
    assert not stale, "these layers changed under the same id: raise BOX_REVISION"
    if os.environ.get("CUDABOX_TEST_ACCEPT"):
        GOLDEN.write_text(json.dumps(now, indent=2) + "\n")
        golden = now
    changed = [kind for kind in KINDS if now[kind]["fixed"] != golden.get(kind, {}).get("fixed")
               or (kind not in FROM_EMBEDDED and now[kind] != golden[kind])]
    assert not changed, ("these layers are not as recorded: if C code changed them, raise BOX_REVISION; "
                         "then run this test with CUDABOX_TEST_ACCEPT=1")
