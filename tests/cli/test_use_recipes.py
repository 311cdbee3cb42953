"""`[use NAME] recipe`: building other recipes first, keeping them, and showing them."""
import json
import os
import re
import shutil
import zipfile

import pytest

from harness.archives import tar
from harness.libraries import built, program_using, uses, write_library
from harness.paths import STORE
from harness.project import commit, read_json, wait_until, write_files


def said(app):
    return (app.out / "said").read_text()


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_a_library_is_built_once_and_again_when_it_changes(project, tmp):
    one = write_library(tmp / "one", test="false")
    before = listing(one)
    app = project(**program_using("one"), test={"run": "/out/main", "clean": "yes"})
    assert built(app.run()) == ["one"] and said(app) == "1"
    again = app.run()
    assert not built(again) and "one for gcc13-glibc2.28 is up to date" in again
    assert not built(project("other", **program_using("one")).run())
    assert not built(app.cudabox("test").stderr)
    assert app.shell("ls /opt/cudabox/use/one; ! touch /opt/cudabox/use/one/x") == "include\nlib\n"
    assert listing(one) == before and "libone.so" in app.manifest["loads"]

    shutil.copy(app.cell / "manifest.json", tmp / "first.json")
    (one / "one.c").write_text("int one(void) { return 2; }")
    assert "a used recipe is not as it was" in app.cudabox("test").stderr
    assert "passed" in app.run() and said(app) == "2"
    changes = app.cudabox("diff", tmp / "first.json", app.cell, status=1).stdout
    assert "[use one] lib/libone.so" in changes and "~ one:" in changes


def test_cells_share_a_build_unless_it_has_their_axis(project, tmp):
    write_library(tmp / "plain", host={"compiler": "gcc 11, 12", "glibc": "2.17", "cpu": "x86-64-v4"})
    write_library(tmp / "moded", value="MODE", link="-DMODE=${mode}", matrix={"mode": "7, 8, 9"})
    app = project(**program_using("plain", "moded"), matrix={"mode": "10, 20"})
    assert sorted(built(app.run())) == ["moded", "moded", "plain"]
    assert [(app.folder(f"*mode{mode}") / "out/said").read_text() for mode in (10, 20)] == ["11", "21"]
    plain = read_json(app.folder("*mode10") / "manifest.json")["used"]["plain"]["manifest"]
    assert plain["cell"] == "gcc13-glibc2.28" and "cpu" not in plain["recipe"]["host"]

    app.edit("[matrix]\nmode = 10, 20\n", "")
    assert "as in 'mode = 7' in [matrix]" in app.run(status=2)


def test_it_has_the_users_runtime_and_processor_and_python_if_it_has_one(project, tmp):
    write_library(tmp / "plain", host={"cxx_runtime": "static"})
    write_library(tmp / "scripted", "MINOR", link="-DMINOR=$(python -V | cut -d. -f2)", host={"python": "3.9"})
    app = project(**program_using("plain", "scripted"),
                  host={"python": "3.12", "cxx_runtime": "full", "cpu": "x86-64-v2"})
    app.run()
    assert said(app) == "13"
    assert app.manifest["used"]["plain"]["manifest"]["recipe"]["host"] == {
        "compiler": "gcc 13", "glibc": "2.28", "cpu": "x86-64-v2", "cxx_runtime": "full"}


def test_a_diamond_has_one_bottom_and_verify_rebuilds_it_all(project, tmp):
    write_library(tmp / "bottom")
    write_library(tmp / "left", 10, needs=["bottom"])
    write_library(tmp / "right", 100, needs=["bottom"])
    app = project(**program_using("left", "right"))
    assert built(app.run()) == ["bottom", "left", "right"] and said(app) == "112"
    assert "with bottom, left, right" in app.cudabox("plan").stdout
    components = {part["name"]: part for part in app.json("sbom", app.cell)["components"]}
    assert components["bottom"]["hashes"][0]["content"] == app.manifest["uses"]["bottom"]["sha256"]
    assert app.manifest["uses"]["left"]["sha256"] in app.cudabox("sbom", "--slsa", app.cell).stdout

    app.own_store()
    verified = app.cudabox("verify", app.cell).stderr
    assert re.findall(r"rebuilding (\w+)", verified) == ["bottom", "left", "right"]
    (tmp / "bottom/bottom.c").write_text("int bottom(void) { return 2; }")
    result = app.json("verify", app.cell, status=1)
    assert (result["verdict"], result["source"]) == ("source differs", str(tmp / "bottom"))
    assert built(app.run()) == ["bottom", "left", "right"] and said(app) == "114"


def test_verify_finds_a_library_that_does_not_repeat(project, tmp):
    write_library(tmp / "one", link="&& head -c8 /dev/urandom >/out/noise")
    app = project(**program_using("one"))
    app.run()
    result = app.json("verify", app.cell, status=1)
    assert result["verdict"] == "outputs differ"
    assert [difference["name"] for difference in result["differences"]] == ["[use one] noise"]


@pytest.mark.parametrize("extra, message", [
    (uses(a="../a"), "in a cycle: recipe.ini -> ../a/recipe.ini -> ../b/recipe.ini -> ../a/recipe.ini"),
    (uses(me="."), "in a cycle: recipe.ini -> recipe.ini"),
    (uses(x="../absent"), "recipe.ini:6: there is no recipe ../absent"),
    (uses(x="https://host.invalid/x.git"), "not a URL"),
    (uses(wheel="../wheel"), "a recipe with [wheel] cannot be used"),
    (uses(gpu="../gpu"), "Add [cuda] with a 'version' to recipe.ini"),
    (uses(leaf="../other", mid="../mid"), "[use leaf] stands for both ../other/recipe.ini and ../leaf/recipe.ini"),
    ("[use x]\n", "[use x] needs a 'recipe' or a 'path'"),
    ("[use]\nrecipe = ../leaf\n", "[use] needs a name"),
    ("[use x]\nrecipe = ../leaf\npath = /opt/x\n", "not both"),
])
def test_what_cannot_be_used_is_refused(project, tmp, extra, message):
    for name, needs in {"a": ["b"], "b": ["a"], "leaf": [], "other": [], "mid": ["leaf"]}.items():
        write_library(tmp / name, needs=needs)
    write_library(tmp / "wheel", extra="[wheel]\n")
    write_library(tmp / "gpu", cuda="12.6")
    assert message in project(extra=extra, seed=False).cudabox("plan", status=2).stderr


def test_a_failure_names_the_used_recipe_and_fix_changes_neither(project, tmp):
    one = write_library(tmp / "one", build={"build": "echo '#include <zlib.h>' | gcc -c -xc -"})
    app = project(**program_using("one"))
    recipes = [app.recipe.read_text(), (one / "recipe.ini").read_text()]
    output = app.run("--fix", status=1)
    assert "[use one]: ../one/recipe.ini: build:" in output and "packages = zlib" in output
    assert "zlib.h" in open(re.search(r"Its log is (\S+),", output)[1]).read()
    assert recipes == [app.recipe.read_text(), (one / "recipe.ini").read_text()]
    assert "[use one]" in app.cudabox("shell", "--", "true", status=1).stderr


def test_its_packages_reach_the_user_at_the_same_version(project, tmp):
    one = write_library(tmp / "one", link="-lz", host={"packages": "zlib"})
    (one / "one.c").write_text("#include <zlib.h>\nint one(void) { return zlibVersion() ? ZLIB_VERNUM >> 8 : 0; }")
    app = project(**program_using("one"), test={"run": "/out/main", "clean": "yes"})
    app.run()
    assert "zlib" in app.pins("packages") and int(said(app)) >= 0x13
    newest = read_json(app.lock)["pins"]["packages; glibc 2.28; zlib"]
    app.edit("gcc 13", "gcc 13\npackages = bzip2, zlib 1.2")
    assert built(app.run()) == ["one"] and said(app) == str(0x12)

    # The user keeps its pin, and the library's set must follow it.
    app.edit("zlib 1.2", "zlib")
    app.cudabox("lock")
    lock = read_json(app.lock)
    lock["pins"]["packages; glibc 2.28; zlib"] = newest
    app.lock.write_text(json.dumps(lock))
    assert "[use one] has zlib 1.3" in app.cudabox("lock", "--check", status=1).stderr
    app.run()
    assert said(app) == str(0x12)
    app.cudabox("lock", "--upgrade")
    app.run("--locked")
    assert int(said(app)) >= 0x13


def test_one_lock_and_its_mirror_serve_an_empty_store(project, tmp):
    """Both recipes fetch `word.tar` and prefetch with one script, and each must get its own."""
    def parts(word):
        return {"prefetch": "cp mine /deps", "configure": f"cat ../word/word /deps/mine >/out/{word}"}
    fetch = "[fetch word]\nsource = word.tar\n"
    one = write_library(tmp / "one", build=parts("one"), extra=fetch)
    write_files(one, {"word.tar": tar({"top/word": "lib"}, ""), "mine": "LIB"})
    app = project(build={**parts("app"), "build": "cp /opt/cudabox/use/one/one /out"},
                  files={"word.tar": tar({"top/word": "app"}, ""), "mine": "APP"}, extra=fetch + uses(one="../one"))
    assert "source ../one/word.tar" in app.cudabox("lock", "--check", status=1).stderr
    app.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror")
    app.cudabox("lock", "--check")
    assert not (one / "recipe.lock").exists()

    app.own_store()
    app.as_ordinary_user()
    app.run("--locked", "--offline", env={"CUDABOX_MIRROR": tmp / "mirror"})
    assert [(app.out / name).read_text() for name in ("one", "app")] == ["libLIB", "appAPP"]
    app.edit(uses(one="../one"), "")
    assert "not used:    source ../one/word.tar" in app.cudabox("lock", "--check", status=1).stderr


def test_gc_and_check_know_a_build(project, tmp):
    write_library(tmp / "one")
    app = project(**program_using("one"))
    store = app.own_store()
    app.run()
    tree = store / "trees" / app.manifest["uses"]["one"]["sha256"]
    assert not app.json("store", "check")["damaged"]
    (tree / "include/one.h").write_text("damaged")
    assert "[use one]" in app.cudabox("store", "check", status=None).stderr
    output = app.run()
    assert built(output) == ["one"] and "up to date" not in output
    app.cudabox("store", "gc", "--max-size", "0")
    assert not tree.exists() and not list(store.glob("caches/use-*"))


def test_racing_runs_build_it_once(project, tmp):
    gate = tmp / "gate"
    write_files(gate, {"lib/.keep": ""})
    # The build cannot end before the second run waits for it.
    write_library(tmp / "one", build={"configure": f"echo begun; until [ -e {gate}/open ]; do sleep 0.1; done"},
                  extra=f"[use gate]\npath = {gate}\n")
    first, second = (project(name, **program_using("one")) for name in ("first", "second"))
    with first.start("run", "--verbose") as building:
        wait_until(lambda: "begun" in building.stderr.readline(), "the first run's build")
        with second.start("run") as waiting:
            wait_until(lambda: "waiting for another run" in waiting.stderr.readline(), "the second run")
            (gate / "open").touch()
            assert "configure" not in waiting.stderr.read() and waiting.wait() == 0
        building.stderr.read()
    assert said(first) == said(second) == "1"


def test_what_is_not_hermetic_is_built_in_each_run(project, tmp):
    write_library(tmp / "one", build={"network": "yes"})
    app = project(**program_using("one"))
    assert built(app.run()) == built(app.run()) == ["one"] and not app.manifest["hermetic"]
    assert not built(app.cudabox("shell", "--", "true").stderr)


def test_a_step_with_the_network_sees_no_use_from_outside_the_checkout(project, tmp):
    write_library(tmp / "one")
    app = project(build={"prefetch": "test ! -e /opt/cudabox/use", "build": "true", "network": "yes"},
                  extra=uses(one="../one"))
    assert f"{tmp}/one ([use one])" in app.run(status=2)
    app.run("--allow", tmp / "one")
    assert f"--allow {tmp}/one" in app.cudabox("verify", app.cell, status=2).stderr
    commit(tmp)
    app.run()


def test_the_compile_cache_sees_a_changed_header(project, tmp):
    one = write_library(tmp / "one")
    app = project(extra=uses(one="../one"), files={"a.c": "#include <one.h>\nint main(void) { return VALUE; }"},
                  build={"cache": "yes", "build": "gcc -c a.c; gcc a.o; ./a.out || echo $? >/out/said"})
    for value in (3, 4):
        (one / "one.h").write_text(f"#define VALUE {value}\n")
        app.run()
        assert said(app) == f"{value}\n"


def test_paths_mode(project, tmp):
    write_library(tmp / "bottom")
    write_library(tmp / "top", 10, needs=["bottom"])
    app = project(**program_using("top"), test="test -e /opt/cudabox/use/bottom/include/bottom.h")
    app.run("--isolation", "paths")
    assert said(app) == "11" and {"libtop.so", "libbottom.so"} <= set(app.manifest["loads"])
    assert str(STORE) not in str(app.manifest["uses"]) + str(app.manifest["variables"])


def test_a_wheel_takes_in_the_used_library_and_its_licence(project, tmp):
    write_library(tmp / "one", build={"configure": "echo Free >/out/LICENSE"})
    app = project(extra="[wheel]\n" + uses(one="../one"), files={
        "setup.py": "from setuptools import Extension, setup\nsetup(name='own', version='1', ext_modules=["
                    "Extension('own', ['own.c'], libraries=['one'])])\n",
        "own.c": """#include <Python.h>
#include <one.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "own"};
PyMODINIT_FUNC PyInit_own(void) { return one() ? PyModule_Create(&module) : NULL; }
"""})
    app.run()
    [wheel] = app.out.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = [os.path.basename(name) for name in archive.namelist()]
    assert "LICENSE" in names and any(name.startswith("libone") for name in names)


def test_a_damaged_record_of_a_use_is_refused(project, tmp):
    write_library(tmp / "one")
    app = project(**program_using("one"))
    app.run()
    manifest = app.cell / "manifest.json"
    manifest.write_text(manifest.read_text().replace(app.manifest["uses"]["one"]["sha256"], "../.."))
    assert "is damaged: [use one]" in app.cudabox("verify", manifest, status=2).stderr
