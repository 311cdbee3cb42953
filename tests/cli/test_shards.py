"""The real micromamba on a sharded channel: what is asked of the server, and what the store keeps."""
import os
import shutil
import signal
import subprocess
import threading

import msgpack
import pytest
import zstandard

from harness.archives import conda, sha256
from harness.channel import NEEDS_SHARDS, SHARD_INDEX, Channel, record, repodata
from harness.hosts import NO_LOCKS_OR_LINKS
from harness.paths import BINARY
from harness.project import write_files

pytestmark = NEEDS_SHARDS

RECORDS = [record("tool", "1", "common"), record("library", "1", "common"),
           record("common", "1", "data"), record("data", subdir="noarch"), record("unwanted")]
WANTED = ["common", "data", "library", "tool"]


@pytest.fixture
def channel(tmp):
    with Channel(tmp / "files", RECORDS) as server:
        yield server


@pytest.fixture
def fresh(project, channel, tmp):
    """Makes projects that share one store, and each have two layers to solve."""
    def create(name):
        app = project(name, host={"tools": "tool", "packages": "library"})
        app.env.update(CUDABOX_STORE=tmp / "store", CUDABOX_CONDA_FORGE_URL=channel)
        return app
    return create


def locked(app, **options):
    app.cudabox("lock", **options)
    return {name: pin["version"] for name, pin in {**app.pins("tools"), **app.pins("packages")}.items()}


def kept(tmp):
    return sorted((tmp / "store/caches").rglob("shards/*"))


def test_no_shard_is_asked_for_twice_however_old_it_is(fresh, channel, tmp):
    assert sorted(locked(fresh("a"))) == WANTED
    assert len(channel.downloads(f"*/{SHARD_INDEX}")) == 2 and not channel.downloads("*/repodata.json*")
    assert channel.take_names() == WANTED
    files = len(list((tmp / "store/caches").rglob("*")))
    for name in "bc":
        for shard in kept(tmp):
            os.utime(shard, (0, 0))
        assert sorted(locked(fresh(name))) == WANTED
        assert channel.take_names() == []
    # All that has been added is the last list of each of the two folders.
    assert len(list((tmp / "store/caches").rglob("*"))) <= files + 2


def test_the_next_lock_sees_a_changed_shard_and_the_old_one_goes(fresh, channel, tmp):
    locked(fresh("a"))
    old = os.path.basename(channel.shard_of("common"))
    channel.take_names()
    channel.publish([*RECORDS, record("common", "2", "data")])
    assert locked(fresh("b"))["common"] == "2"
    assert channel.take_names() == ["common"]
    locked(fresh("c"))
    assert len(kept(tmp)) == len(WANTED) and old not in [shard.name for shard in kept(tmp)]


def test_another_channel_in_between_costs_no_shard(fresh, channel, tmp):
    locked(fresh("a"))
    with Channel(tmp, [record("tool"), record("library")]) as other:
        locked(fresh("b"), env={"CUDABOX_CONDA_FORGE_URL": other})
    locked(fresh("c"))
    assert channel.take_names() == WANTED


def test_runs_side_by_side_share_their_shards(fresh, channel):
    apps = [fresh(name) for name in "abc"]
    for process in [app.start("lock") for app in apps]:
        assert process.communicate() and process.returncode == 0
    assert channel.take_names() == WANTED


def test_runs_side_by_side_need_no_locks_or_links(fresh):
    apps = [fresh(name) for name in "abc"]
    for app in apps:
        app.command = [*NO_LOCKS_OR_LINKS, BINARY]
    for process in [app.start("lock") for app in apps]:
        assert process.communicate() and process.returncode == 0
    assert len({app.lock.read_text() for app in apps}) == 1


def test_a_shard_that_is_not_what_its_name_says_is_not_used(fresh, channel, tmp):
    locked(fresh("a"))
    channel.take_names()
    by_name = {shard.name: shard for shard in kept(tmp)}
    other = zstandard.compress(msgpack.packb(repodata([record("tool", "9")])))
    by_name[os.path.basename(channel.shard_of("tool"))].write_bytes(other)
    by_name[os.path.basename(channel.shard_of("data"))].write_bytes(b"")
    assert locked(fresh("b"))["tool"] == "1"
    assert channel.take_names() == ["data", "tool"]


@pytest.mark.parametrize("fault", [404, b"<html>Please sign in</html>"], ids=["404", "portal"])
def test_a_shard_that_is_not_to_be_had_changes_no_pin(fresh, channel, fault):
    channel.misbehave(channel.shard_of("common"), *[fault] * 100)
    assert sorted(locked(fresh("a"))) == WANTED
    channel.faults.clear()
    channel.take_names()
    assert sorted(locked(fresh("b"))) == WANTED
    assert channel.take_names() == ["common", "data"]


def test_a_channel_that_refuses_is_not_taken_for_one_that_lacks_packages(fresh, channel):
    """Once a shard has failed, micromamba has the whole index of one folder, and none of the other."""
    channel.misbehave(channel.shard_of("common"), *[404] * 100)
    locked(fresh("a"))
    channel.misbehave("*", *[401] * 1000)
    assert "does not exist" not in fresh("b").cudabox("lock", status=3).stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "Ctrl-C"])
def test_a_run_that_is_ended_amid_the_shards_harms_no_other(fresh, channel, tmp, how):
    asked, ended = threading.Event(), threading.Event()

    def stall(_):
        asked.set()
        ended.wait()
    channel.misbehave(channel.shard_of("common"), stall)
    app = fresh("a")
    with app.start("lock") as process:
        try:
            assert asked.wait(300)
            process.send_signal(how)
            process.wait()
        finally:
            ended.set()
    arrived = set(channel.take_names()) - {"common"}
    assert arrived and sorted(locked(app)) == WANTED
    assert how == signal.SIGKILL or arrived.isdisjoint(channel.take_names())
    assert len(kept(tmp)) == len(WANTED) and not os.listdir(tmp / "store/staging")


def test_the_shards_are_the_stores_own_and_gc_takes_them(fresh, tmp):
    app = fresh("a")
    write_files(tmp / "store", {"caches/conda/pkgs/cache/shards/mine": "mine"})
    locked(app)
    assert app.json("store", "check")["foreign"] == [str(tmp / "store/caches/conda")]
    app.cudabox("store", "gc")
    assert len(kept(tmp)) == len(WANTED) + 1
    app.cudabox("store", "gc", "--older-than", "0")
    assert [path.name for path in kept(tmp)] == ["mine"]


def test_a_user_of_a_read_only_site_store_keeps_shards_in_their_own(fresh, channel, tmp):
    locked(fresh("a"))
    apps = [fresh(name) for name in "bc"]
    for app in apps:
        home = app.as_ordinary_user()
        shutil.copy(shutil.which("micromamba"), home)
        app.env.update(PATH=home, XDG_CACHE_HOME=tmp / "home-b/.cache")
    subprocess.run(["chmod", "-R", "a-w", tmp / "store"], check=True)
    before = {path: path.stat().st_ctime_ns for path in (tmp / "store").rglob("*")}
    locked(apps[0])
    channel.take_names()
    assert sorted(locked(apps[1])) == WANTED and channel.take_names() == []
    assert {path: path.stat().st_ctime_ns for path in (tmp / "store").rglob("*")} == before


def test_shards_give_the_pins_that_the_whole_index_gives(fresh, channel, tmp):
    """Left to itself, micromamba drops from shards all builds for any Python but one."""
    records = [*RECORDS, record("python", "3.9.0"), record("tool", "2", "python >=3.9,<3.10.0a0")]
    channel.publish(records)
    with Channel(tmp, records, sharded=False) as flat:
        pins = locked(fresh("a"), env={"CUDABOX_CONDA_FORGE_URL": flat})
    assert pins["tool"] == "2" and locked(fresh("b")) == pins


def test_a_download_through_micromamba_asks_for_no_shard_again(project, channel, tmp):
    """It has to solve when the channel's address holds a secret."""
    records = []
    for fields in (record("tool", "1", "data"), record("data", subdir="noarch")):
        package = conda({f"share/{fields['name']}": "one"}, {"index.json": fields, "paths.json": {"paths": []}})
        write_files(tmp / "files", {sha256(package): package})
        records.append({**fields, "sha256": sha256(package), "size": len(package)})
    channel.publish(records)
    app = project(host={"tools": "tool"}, build="cp /opt/cudabox/tools/share/data /out")
    app.own_store()
    address = channel.url.replace("//", "//me:secret@").removesuffix("/conda-forge")
    write_files(tmp, {"home/.condarc": f"channel_alias: {address}\n"})
    app.env.update(HOME=tmp / "home", CUDABOX_CONDA_FORGE_URL="")
    app.run()
    assert (app.out / "data").read_text() == "one"
    assert channel.take_names() == ["data", "tool"]
