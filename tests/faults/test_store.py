"""`cudabox store`: what takes the room, what is damaged, and what may go."""
import os
import shutil
import time

import pytest

from harness.hosts import NO_LOCKS_OR_LINKS
from harness.light import contents
from harness.project import wait_until

DAY = 24 * 3600


def overwrite(path):
    with path.open("r+b") as file:
        file.write(b"?")


DAMAGE = {
    "archive changed": ("archives/*", overwrite, "its contents have changed"),
    "archive deleted": ("archives/*", os.unlink, "its archive is gone"),
    "unpacked file changed": ("trees/*/*/bin/nvcc", overwrite, "bin/nvcc differs"),
    "unpacked file deleted": ("trees/*/*/bin/nvcc", os.unlink, "differs from the archive"),
    "mode changed": ("trees/*/*/bin/nvcc", lambda path: path.chmod(0o644), "differs"),
    "generated file changed": ("layers/cuda-*/version.txt", overwrite, "version.txt is not as"),
    "layer's file deleted": ("layers/cuda-*/bin/nvcc.real", os.unlink, "a file is missing"),
    "layer's link deleted": ("layers/root-*/usr/bin/bas?", os.unlink, "a file is missing"),
    "layer's folder deleted": ("layers/root-*/etc", shutil.rmtree, "a file is missing"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_check_finds_damage_and_the_next_run_mends_it(light, damage):
    light.run()
    expected, (glob, harm, message) = contents(light.cell), DAMAGE[damage]
    light.assert_tidy()
    harm(sorted(light.store.glob(glob))[0])
    assert message in light.cudabox("store", "check", status=1).stderr
    light.run("--force")
    assert contents(light.cell) == expected
    light.assert_tidy()


def test_info_shows_what_takes_the_room(light):
    assert light.json("store", "info")["bytes"] == 0
    light.run()
    info = light.json("store", "info")
    assert info["bytes"] == sum(entry["bytes"] for entry in info["entries"]) > 600000
    text = light.cudabox("store", "info").stdout
    assert "archives" in text and "cuda_nvcc 12.6.85" in text and "the shared store" in text


def entries(app):
    return {entry["entry"] for entry in app.json("store", "info")["entries"]}


@pytest.mark.parametrize("options", [[], ["--older-than", "7"], ["--max-size"]], ids=str)
def test_gc_takes_what_was_used_longest_ago(light, site, options):
    light.run()
    # The second run uses the project's compile cache again.
    old = {name for name in entries(light) if not name.startswith("caches/compiles-")}
    long_ago = time.time() - 40 * DAY
    for note in light.store.glob("used/*"):
        os.utime(note, (long_ago, long_ago))
    site.add_mock_toolkit("12.4.1", "12.4.131")
    light.edit("12.6", "12.4")
    light.run()
    both = entries(light)
    if options == ["--max-size"]:
        options = ["--max-size", f"{light.json('store', 'info')['bytes'] * 3 // 4000}k"]
    listed = light.json("store", "gc", "--dry-run", *options)["entries"]
    assert {entry["entry"] for entry in listed} == old and entries(light) == both
    light.cudabox("store", "gc", *options)
    assert entries(light) == both - old
    light.run("--force", "--offline")
    light.assert_tidy()


def test_gc_spares_what_a_running_build_uses(light):
    light.edit("touch begun;", "touch begun; until [ -e go ]; do sleep 0.05; done;")
    with light.start("run") as process:
        [begun] = wait_until(lambda: list(light.store.glob("work/*/*/build/src/begun")), "the build")
        assert light.json("store", "gc", "--max-size", "0")["entries"] == []
        begun.with_name("go").touch()
        assert process.wait() == 0
    assert light.json("store", "gc", "--max-size", "0")["entries"] and not entries(light)


def test_a_run_that_could_take_no_lock_is_not_swept_by_one_that_can(light):
    light.edit("touch begun;", "touch begun; until [ -e go ]; do sleep 0.05; done;")
    without_locks = light.twin("twin")
    without_locks.command = [*NO_LOCKS_OR_LINKS, *light.command]
    with without_locks.start("run") as process:
        [begun] = wait_until(lambda: list(light.store.glob("work/*/*/build/src/begun")), "the build")
        light.shell("true")
        begun.with_name("go").touch()
        assert process.wait() == 0


@pytest.mark.parametrize("arguments, message", [
    (["gc", "--max-size", "20"], "such as 20G"), (["gc", "--older-than", "-1"], "number of days"),
    (["info", "--dry-run"], "are for 'store gc'"), (["chekc"], "check")])
def test_wrong_use_is_refused(project, tmp, arguments, message):
    assert message in project(seed=False).cudabox(
        "store", *arguments, status=2, env={"CUDABOX_STORE": tmp / "store"}).stderr
