"""Only bytes that match their pin are unpacked or mirrored, wherever they come from."""
import shutil
import subprocess

import pytest

from harness.archives import sha256, tar
from harness.paths import STORE
from harness.project import Project, commit, output_of, wait_until, write_files

GOOD, EVIL = b"good bytes", b"evil bytes"


def toolkit_archive(word):
    """Not compressed, so that it still unpacks with another word in it."""
    return tar({"cuda_nvcc-linux-x86_64-12.6.85-archive/bin/nvcc": b"#!/bin/sh\necho " + word,
                "cuda_nvcc-linux-x86_64-12.6.85-archive/LICENSE": "none"}, "")


def spoil(path):
    assert GOOD in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(GOOD, EVIL))


class Shared:
    """A site store that its owner has filled, and an ordinary user who may only read it."""

    def __init__(self, tmp, site, serve):
        site.add_mock_toolkit().add_archive("12.6.3", "cuda_nvcc", "12.6.85", toolkit_archive(GOOD))
        write_files(site.dir, {"a.tar": tar({"a/word": GOOD + b"\n"}, "")})
        commit(tmp / "repository", {"word": GOOD + b"\n"})
        self.server = serve(site.dir)
        self.app = app = Project.create(
            tmp / "app", cuda="12.6", nvidia=self.server,
            build="(nvcc; cat ../a/word ../b/word) >/out/said",
            extra=f"[fetch a]\nsource = {self.server}/a.tar\n"
                  f"[fetch b]\nsource = {(tmp / 'repository').as_uri()}\nrev = main\n")
        self.dir = app.own_store()
        self.own = app.as_ordinary_user() / ".cache/cudabox"
        app.env["XDG_CACHE_HOME"] = None
        app.run()
        self.nvcc = self.dir / "archives" / sha256(toolkit_archive(GOOD))
        self.source = self.dir / "archives" / sha256((site.dir / "a.tar").read_bytes())
        [self.commit] = self.dir.glob("trees/*/files/word")

    def keep_only_archives(self, but=None):
        for archive in set(self.dir.glob("archives/*")) - {but}:
            shutil.rmtree(self.dir / "trees" / archive.name)
        for layer in self.dir.glob("layers/*"):
            if not layer.is_symlink():
                shutil.rmtree(layer)

    def close(self):
        self.dir.chmod(0o555)
        self.before = self.listing()

    def listing(self):
        return subprocess.check_output(["find", self.dir, "-printf", "%p %s %T@\n"])

    def builds_right(self):
        self.app.run("--force")
        return (self.app.out / "said").read_bytes() == (GOOD + b"\n") * 3


@pytest.fixture
def shared(tmp, site, serve):
    return Shared(tmp, site, serve)


@pytest.mark.parametrize("place", ["site", "own"])
def test_a_damaged_archive_is_fetched_again_and_the_new_one_is_unpacked(shared, place):
    shared.keep_only_archives()
    spoil(shared.nvcc), spoil(shared.source)
    if place == "site":
        shared.close()
    assert "missing: " in shared.app.run("--force", "--offline", status=3)
    assert shared.builds_right()
    shared.server.requests.clear()
    assert shared.builds_right() and not shared.server.requests
    assert place == "own" or shared.listing() == shared.before


# cudabox asks for the room in its store after it has checked the archives, and before it unpacks them.
PAUSES = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>
int statvfs(const char *path, void *about) {
    close(open("checked", O_CREAT | O_WRONLY, 0644));
    while (access("changed", F_OK) < 0) usleep(10000);
    return ((int (*)(const char *, void *))dlsym(RTLD_NEXT, "statvfs"))(path, about);
}"""


@pytest.mark.parametrize("how", ["in place", "by rename"])
def test_an_archive_that_changes_after_its_check_is_not_built_from(shared, how, tmp):
    app = shared.app
    shared.keep_only_archives(but=shared.source)
    shared.close()
    output_of("cc", "-shared", "-fPIC", "-o", tmp / "pauses.so", "-xc", "-", input=PAUSES)
    with app.start("shell", "--", "nvcc", env={"LD_PRELOAD": tmp / "pauses.so"}) as process:
        wait_until((app.dir / "checked").exists, "the check")
        if how == "in place":
            spoil(shared.nvcc)
        else:
            write_files(shared.dir, {"archives/other": toolkit_archive(EVIL)})
            (shared.dir / "archives/other").rename(shared.nvcc)
        (app.dir / "changed").touch()
        printed, said = process.communicate()
        assert not printed and process.returncode == 3
    assert "nothing of it was used" in said
    assert shared.builds_right()


def test_a_wrong_archive_in_a_mirror_folder_is_refused(shared, tmp):
    write_files(tmp / "mirror/sha256", {path.name: path.read_bytes()
                                        for path in shared.dir.glob("archives/*")})
    shared.keep_only_archives()
    spoil(shared.nvcc), spoil(tmp / "mirror/sha256" / shared.nvcc.name)
    shared.close()
    shared.app.env["CUDABOX_MIRROR"] = tmp / "mirror"
    assert "not the pinned" in shared.app.run("--force", status=3)
    write_files(tmp / "mirror/sha256", {shared.nvcc.name: toolkit_archive(GOOD)})
    assert shared.builds_right()


def test_a_wrong_part_of_a_download_is_not_built_from(shared):
    shared.keep_only_archives()
    shared.nvcc.unlink()
    shared.close()
    shared.server.misbehave("*cuda_nvcc*", "cut", 404)
    shared.app.run("--force", status=3)
    [part] = shared.own.glob(f"partial/{shared.nvcc.name}*")
    spoil(part)
    assert shared.builds_right() and not part.exists()


def test_check_finds_sound_what_was_assembled_from_the_site_store(shared):
    for layer in shared.dir.glob("layers/cuda-*"):
        if not layer.is_symlink():
            shutil.rmtree(layer)
    shared.close()
    assert shared.builds_right() and list(shared.own.glob("layers/cuda-*"))
    assert not shared.app.json("store", "check")["damaged"]


def test_check_keeps_the_users_runs_from_what_is_damaged_in_the_site_store(shared):
    spoil(next(shared.dir.glob(f"trees/{shared.nvcc.name}/*/bin/nvcc")))
    spoil(shared.commit), spoil(shared.source)
    shared.close()
    assert not shared.builds_right()
    said = shared.app.cudabox("store", "check", status=1).stderr
    for damaged in (shared.source, shared.commit.parents[1], shared.dir / "layers/cuda-"):
        assert f"damaged: {damaged}" in said
    assert shared.builds_right() and not shared.app.json("store", "check")["damaged"]
    assert shared.listing() == shared.before


def test_a_mirror_takes_nothing_damaged_from_the_site_store(shared, tmp):
    for name in {pin["sha256"] for layer in ("base", "baseline", "compiler")
                 for pin in shared.app.pins(layer).values()}:
        (shared.dir / "archives" / name).symlink_to(STORE / "archives" / name)
    spoil(shared.nvcc), spoil(shared.commit)
    shared.close()
    to = shared.app.dir / "mirror"
    said = shared.app.cudabox("mirror", "recipe.ini", "--to", to, status=3).stderr
    assert "is damaged" in said and "cudabox store check" in said
    assert not list(to.glob("sha256/*.tar")) and not list(to.glob("sha256/.*"))
    shared.app.cudabox("store", "check", status=1)
    shared.app.cudabox("mirror", "recipe.ini", "--to", to)
    [snapshot] = to.glob("sha256/*.tar")
    for copy in (snapshot, to / "sha256" / shared.nvcc.name):
        assert GOOD in copy.read_bytes() and EVIL not in copy.read_bytes()
