"""The store and the work folder may hold the user's own files. cudabox removes only what it made."""
import json
import os
import shutil
import time

import pytest

from harness.archives import sha256
from harness.light import contents
from harness.project import Project, write_files

MARK = "cudabox made this folder, and may replace it.\n"
CELL = "0123456789abcdef0123-gcc13-glibc2.28"
HASH, OTHER = sha256(b"mine"), sha256(b"other")
LONG_AGO = time.time() - 400 * 24 * 3600

# Each is one thing in an area. Many are named as cudabox names its own.
USERS_STORE = {
    "archives/2019/tax": "", f"archives/{HASH}": "mine", f"archives/{OTHER}": "mine",
    "trees/phylo/oak": "", f"trees/{HASH}/leaf": "", f"layers/base-{HASH}/cake": "",
    f"partial/{HASH}": "mi", "caches/conda/cache/0123abcd.json": "{}", f"caches/survey-{HASH}": "{}",
    f"caches/ccache-{HASH[:32]}/stats": "", "used/cars": "trees/phylo\narchives/2019\n",
    f"used/{HASH[:32]}": "mine", f"used/{OTHER[:32]}": f"archives/{HASH}\n",
    "records/vinyl": "", f"records/run-{HASH}": HASH + "\n", f"records/base-{HASH}": "notes\n",
    "staging/play/act": "", "staging/.cudabox-scratch-notes/todo": "",
}
USERS_WORK = {
    "failed/job17/log": "", f"failed/{CELL}/build/log": "", "failed/copy/.cudabox": MARK,
    f"built/{CELL}/house": "", "shell/rc": "", f"sources/{HASH}-644-0": "mine",
    ".cudabox-scratch-0123abcd-AbCdEf.saved/work": "",
}


def give(app, *folders):
    """Makes them the user's, and long untouched."""
    for folder in folders:
        for path in [folder, *folder.rglob("*")]:
            os.utime(path, (LONG_AGO, LONG_AGO), follow_symlinks=False)
            if app.user:
                os.lchown(path, app.user, app.user)


def entries(app):
    return {entry["entry"] for entry in app.json("store", "info")["entries"]}


def assert_intact(folder, files):
    assert {name: (folder / name).read_text() for name in files} == files


def clean_up_thoroughly(app):
    assert not app.json("store", "check")["damaged"]
    app.cudabox("store", "gc")
    app.cudabox("store", "gc", "--max-size", "0")


@pytest.fixture
def bare(project, tmp):
    """An ordinary user whose store and work folder are two folders of their own."""
    app = project(seed=False)
    home = app.as_ordinary_user()
    app.store, app.work = home / "data", home / "jobs"
    app.env.update(CUDABOX_STORE=app.store, CUDABOX_WORK=app.work)
    return app


def test_a_folder_in_use_loses_nothing_and_is_not_counted(bare):
    write_files(bare.store, USERS_STORE)
    write_files(bare.work, USERS_WORK)
    give(bare, bare.store, bare.work)
    clean_up_thoroughly(bare)
    assert_intact(bare.store, USERS_STORE)
    assert_intact(bare.work, USERS_WORK)
    assert bare.json("store", "info")["bytes"] == 0 and bare.json("store", "check")["checked"] == 0
    expected = {str(top.joinpath(*name.split("/")[:2]))
                for top, files in ((bare.store, USERS_STORE), (bare.work, USERS_WORK))
                for name in files if ".cudabox-scratch" not in name}
    for command in ("info", "check", "gc"):
        assert set(bare.json("store", command)["foreign"]) == expected
        said = bare.cudabox("store", command)
        assert f"left alone and not counted:\n  {bare.store}/archives/" in said.stdout + said.stderr


@pytest.mark.parametrize("linked", [False, True], ids=["folders", "links"])
def test_only_what_runs_made_goes_from_a_folder_in_use(light, tmp, linked):
    work = light.env["CUDABOX_WORK"] = light.store.parent / "jobs"
    real = light.store.parent / "elsewhere" if linked else light.store
    write_files(real, USERS_STORE)
    write_files(work, USERS_WORK)
    if linked:
        light.store.mkdir()
        for area in real.iterdir():
            (light.store / area.name).symlink_to(area)
    give(light, light.store.parent)
    light.run()
    light.edit("touch begun;", "false;")
    light.run(status=1)
    assert {"archives", "trees", "layers", "failed"} <= {name.split("/")[0] for name in entries(light)}
    clean_up_thoroughly(light)
    assert not entries(light)
    assert_intact(real, USERS_STORE)
    assert_intact(work, USERS_WORK)
    for area in ("archives", "trees", "layers"):
        assert set(os.listdir(real / area)) == {
            name.split("/")[1] for name in USERS_STORE if name.startswith(area)}


def test_a_users_files_under_the_very_names_of_pins_stay_and_are_not_built_from(light, site):
    light.run()
    expected, pins = contents(light.out), light.pins("cuda")
    nvcc, cudart, cccl = (pins[name]["sha256"] for name in ("cuda_nvcc", "cuda_cudart", "cuda_cccl"))
    same_bytes = (light.store / "archives" / cudart).read_bytes()
    light.forget()
    files = {f"archives/{nvcc}": "mine", f"partial/{nvcc}": "mine", f"partial/{cccl}": "mine",
             f"trees/{nvcc}/top/bin/nvcc": "#!/bin/sh\necho mine\n"}
    write_files(light.store, {**files, f"archives/{cudart}": same_bytes})
    (light.store / "trees" / cccl).mkdir()
    give(light, light.store)
    light.server.misbehave("*cuda_cccl*.tar.xz", "cut", 404)
    light.run(status=3)
    light.run()
    assert contents(light.out) == expected
    assert {f"archives/{nvcc}", f"trees/{nvcc}"} <= entries(light)
    clean_up_thoroughly(light)
    assert not entries(light)
    assert_intact(light.store, files)
    assert (light.store / "archives" / cudart).read_bytes() == same_bytes
    assert sorted(os.listdir(light.store / "trees")) == sorted([nvcc, cccl])


def test_the_solver_leaves_a_users_conda_cache_alone(tmp):
    app = Project.create(tmp / "app", seed=False)
    store = app.env["CUDABOX_STORE"] = tmp / "store"
    write_files(store, {"caches/conda/mine": "mine"})
    app.cudabox("lock")
    assert "caches/conda" in entries(app)
    clean_up_thoroughly(app)
    assert os.listdir(store / "caches") == ["conda"] and os.listdir(store / "caches/conda") == ["mine"]


def write_old_note(store, text):
    write_files(store, {f"used/{sha256(text.encode())[:32]}": text})


def make_old(app):
    """Lays the store out as 0.1.0 does: no receipts, marks or headings. Returns what it adds."""
    shutil.rmtree(app.store / ".cudabox-receipts", ignore_errors=True)
    for note in list(app.store.glob("used/*")):
        lines = [line for line in note.read_text().splitlines(keepends=True)
                 if line.startswith(("archives/", "trees/", "layers/"))]
        note.unlink()
        if lines:
            write_old_note(app.store, "".join(lines))
    for folder in [app.store / "work", *app.store.glob("caches/compiles-*")]:
        shutil.rmtree(folder)
    added = {f"work/failed/{CELL}/{folder}/file": "" for folder in ("build", "home", "root", "tmp")}
    added.update({"caches/conda/cache/0123abcd.json": "{}", "caches/conda/urls.txt": "",
                  f"caches/ccache-{HASH[:32]}/stats": "", f"partial/{HASH}": "half",
                  f"caches/survey-{HASH}": json.dumps({"backend": "setuptools", "requires": []})})
    write_files(app.store, added)
    for text in ("caches/conda\n", f"caches/ccache-{HASH[:32]}\n", f"archives/{HASH} a 1\n"):
        write_old_note(app.store, text)
    give(app, app.store)
    return {"/".join(name.removeprefix("work/").split("/")[:2]) for name in added}


def test_a_store_of_the_first_release_is_used_checked_and_cleaned(light):
    light.run()
    expected = contents(light.out)
    made = {name for name in entries(light) if name.startswith(("archives", "trees", "layers"))}
    added = make_old(light)
    info = light.json("store", "info")
    assert entries(light) == made | added and not info["foreign"]
    assert not light.json("store", "check")["damaged"]
    light.server.requests.clear()
    shutil.rmtree(next(light.store.glob("layers/cuda-*")))
    light.run("--force")
    assert contents(light.out) == expected and not light.server.requests

    archive = light.store / "archives" / light.pins("cuda")["cuda_nvcc"]["sha256"]
    archive.write_bytes(b"rot")
    assert light.json("store", "check", status=1)["damaged"] and not archive.exists()
    light.cudabox("store", "gc", "--max-size", "0")
    for area in ("archives", "trees", "layers", "caches", "partial", "work/failed"):
        assert not os.listdir(light.store / area)


def test_gc_keeps_work_done_by_hand_and_says_where_it_is(bare):
    precious = {f"failed/{CELL}-2/.cudabox-edited": "", f"failed/{CELL}-2/.cudabox": MARK,
                f"shell/{CELL}/a.out": "by hand"}
    write_files(bare.work, {**precious, f"failed/{CELL}/.cudabox": MARK,
                            f"built/{CELL}/.cudabox": MARK})
    give(bare, bare.work)
    report = bare.json("store", "gc", "--max-size", "0")
    assert {entry["entry"] for entry in report["entries"]} == {f"failed/{CELL}", f"built/{CELL}"}
    kept = {str(bare.work / name) for name in (f"failed/{CELL}-2", f"shell/{CELL}")}
    assert {entry["path"] for entry in report["kept"] if entry["bytes"]} == kept
    said = bare.cudabox("store", "gc").stderr
    assert all(f"kB  {path}" in said for path in kept)
    assert_intact(bare.work, precious)
    assert not os.listdir(bare.work / "built")


def test_a_pooled_source_goes_with_the_last_tree_that_holds_it(bare):
    held, spare = (bare.work / f"sources/{name}-644-946684800" for name in (HASH, OTHER))
    write_files(bare.work, {"sources/.cudabox": MARK, f"built/{CELL}/.cudabox": MARK,
                            "sources/.gitignore": "*", "sources/notes": "mine",
                            held: os.urandom(1000000), spare: "spare"})
    os.link(held, bare.work / f"built/{CELL}/source")
    give(bare, bare.work)
    bare.cudabox("store", "gc", "--dry-run")
    assert spare.exists()
    bare.cudabox("store", "gc")
    assert held.exists() and not spare.exists()
    assert 1000000 < bare.json("store", "gc", "--max-size", "0")["bytes"] < 1100000
    assert sorted(os.listdir(bare.work / "sources")) == [".cudabox", ".gitignore", "notes"]
    assert bare.json("store", "info")["foreign"] == [str(bare.work / "sources/notes")]


def test_all_that_real_builds_keep_is_known_as_cudaboxs(light):
    light.recipe.write_text(light.recipe.read_text() + "[test]\nrun = true\n")
    light.run()
    failing = light.twin("failing")
    failing.edit("touch begun;", "false;")
    failing.run(status=1)
    assert {"built", "failed"} <= {name.split("/")[0] for name in entries(light)}
    assert list(light.store.glob("work/sources/*-*")) and not light.json("store", "info")["foreign"]
    clean_up_thoroughly(light)
    for kept in ("built/*", "failed/*", "sources/*-*"):
        assert not list(light.store.glob(f"work/{kept}"))
