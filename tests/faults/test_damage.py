"""What was made from a damaged entry is not used once a check has found the damage."""
import os
import shutil

import pytest

from harness.archives import tar
from harness.project import Project, write_files


def spoil(path):
    path.write_bytes(path.read_bytes().replace(b"good", b"evil"))


@pytest.fixture
def app(tmp, site):
    """It takes one word from a fetched tree, and compiles another from a header of the toolkit."""
    top = "cuda_nvcc-linux-x86_64-12.6.85-archive"
    site.add_mock_toolkit().add_archive("12.6.3", "cuda_nvcc", "12.6.85", tar({
        f"{top}/bin/nvcc": b"#!/bin/sh\n", f"{top}/LICENSE": "none",
        f"{top}/include/word.h": '#define WORD "good"\n'}, ""))
    write_files(tmp, {"a.tar": tar({"a/word": "good\n"}, "")})
    made = Project.create(
        tmp / "app", cuda="12.6", nvidia=site.dir, extra="[fetch a]\nsource = ../a.tar\n",
        files={"main.c": '#include <stdio.h>\n#include <word.h>\nint main() { puts(WORD); }\n'},
        build="gcc -I/usr/local/cuda/include -c main.c; gcc main.o\n"
              "(cat ../a/word; ./a.out) >/out/said")
    made.store = made.own_store()
    made.own = made.as_ordinary_user() / ".cache/cudabox"
    made.env["XDG_CACHE_HOME"] = None
    made.shell("true")
    return made


def words(app):
    app.run()
    return (app.out / "said").read_text().split()


@pytest.mark.parametrize("checker", ["own store", "site's user", "site's owner"])
@pytest.mark.parametrize("glob", ["trees/*/a/word", "layers/cuda-*/**/word.h"],
                         ids=["tree", "layer"])
def test_a_cell_that_used_damage_is_built_again(app, glob, checker):
    spoil(next(path for path in app.store.glob(glob) if app.store in path.resolve().parents))
    if checker != "own store":
        app.store.chmod(0o555)
    assert "evil" in words(app)
    if checker == "site's owner":
        app.store.chmod(0o755)
    app.cudabox("store", "check", status=1)
    if checker == "site's owner":
        app.store.chmod(0o555)
    assert words(app) == ["good", "good"]
    assert "up to date" in app.run()
    app.cudabox("store", "check", status=None)
    assert "up to date" in app.run()


def test_a_layer_that_was_copied_from_a_damaged_tree_is_assembled_again(app):
    [header] = app.store.glob("trees/*/*/include/word.h")
    spoil(header)
    for layer in app.store.glob("layers/cuda-*"):
        if layer.is_symlink():
            layer.unlink()
        else:
            shutil.rmtree(layer)
    # Another user's file cannot be linked to, and the layer's record then vouches for the copy.
    if os.getuid() == 0:
        os.chown(header, 0, 0)
    app.store.chmod(0o555)
    assert words(app) == ["good", "evil"]
    app.cudabox("store", "check", status=1)
    assert words(app) == ["good", "good"]


def test_damage_to_what_a_cell_did_not_use_leaves_it_up_to_date(app, tmp):
    app.run()
    write_files(tmp, {"b.tar": tar({"b/word": "good\n"}, "")})
    recipe = app.recipe.read_text()
    app.edit("a.tar", "b.tar")
    app.shell("true")
    app.recipe.write_text(recipe)
    spoil(next(app.store.glob("trees/*/b/word")))
    app.cudabox("store", "check", status=1)
    assert "up to date" in app.run()
